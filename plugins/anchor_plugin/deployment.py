"""Anchors in the forms that decoders and other toolkits take."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from anchor_core.errors import AnchorError
from anchor_core.levels import Level, same_anchors
from anchor_core.scales import ScalesRatios
from anchor_plugin.choices import require_choices
from anchor_plugin.verdict import levels_dict


def export(levels: Sequence[Level], form: str) -> str:
    """`form` is json, list or torchvision. Sizes are in input pixels, and masks count from the finest."""
    require_choices(form=form)
    if form == "torchvision":
        sizes, ratios = zip(*map(_sizes_and_ratios, levels))
        return f"AnchorGenerator(sizes={sizes}, aspect_ratios={ratios})"
    rows = levels_dict(levels)["levels"]
    starts = list(accumulate((len(level.anchors_px) for level in levels), initial=0))
    masks = [list(range(start, end)) for start, end in zip(starts, starts[1:])]
    anchors, strides = [pair for row in rows for pair in row["anchors"]], [row["stride"] for row in rows]
    if form == "json":
        return json.dumps({"anchors": anchors, "masks": masks, "strides": strides})
    lines = {"anchors": anchors, "masks": masks, "strides": [[stride] for stride in strides]}
    return "\n".join(
        f"{key} = {',  '.join(','.join(map(str, part)) for part in parts)}" for key, parts in lines.items()
    )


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
