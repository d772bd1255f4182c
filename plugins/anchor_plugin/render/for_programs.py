"""Results for other programs: unified diffs for `git apply`, and anchors as decoders take them."""

import difflib
import json
import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from anchor_adapters.files import relative
from anchor_core import AnchorError, Level, anchor_counts, same_anchors
from anchor_core.anchors.scales import ScalesRatios
from anchor_plugin.render.as_json import levels_dict

NO_NEWLINE = "\n\\ No newline at end of file\n"


def unified_diff(path: Path, old: str, new: str) -> str:
    name = relative(path.resolve()).as_posix()
    tab = "\t" if " " in name else ""  # `patch` ends a name at a space unless a tab follows
    lines = difflib.unified_diff(_lines(old), _lines(new), f"a/{name}{tab}", f"b/{name}{tab}", n=2)
    return "".join(line if line.endswith("\n") else line + NO_NEWLINE for line in lines)


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line for those tools, unlike for `str.splitlines`."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def decoder_text(levels: Sequence[Level], form: str) -> str:
    if form == "torchvision":
        sizes, ratios = zip(*map(_sizes_and_ratios, levels))
        return f"AnchorGenerator(sizes={sizes}, aspect_ratios={ratios})"
    rows = levels_dict(levels)["levels"]
    starts = list(accumulate(anchor_counts(levels), initial=0))
    masks = [list(range(start, end)) for start, end in zip(starts, starts[1:])]
    anchors, strides = [pair for row in rows for pair in row["anchors"]], [row["stride"] for row in rows]
    if form == "json":
        return json.dumps({"anchors": anchors, "masks": masks, "strides": strides})
    lines = {"anchors": anchors, "masks": masks, "strides": [[stride] for stride in strides]}
    values = {key: [",".join(map(str, part)) for part in parts] for key, parts in lines.items()}
    return "\n".join(f"{key} = {',  '.join(parts)}" for key, parts in values.items())


def _sizes_and_ratios(level: Level) -> tuple[tuple[float, ...], tuple[float, ...]]:
    w, h = np.transpose(level.anchors_px)
    for count in (count for count in range(1, len(w) + 1) if len(w) % count == 0):
        sizes = tuple(float(f"{size:.7g}") for size in np.sqrt(w * h)[:count])
        ratios = tuple(float(f"{ratio:.7g}") for ratio in (h / w)[::count])
        if same_anchors(ScalesRatios((level.stride_px,), (1,), sizes, ratios).levels, [level]):
            return sizes, ratios
    raise AnchorError(
        f"torchvision takes every size at every ratio, unlike the anchors of stride {level.stride_px:g}: "
        "use --as list, or `fit --family scales-ratios`"
    )
