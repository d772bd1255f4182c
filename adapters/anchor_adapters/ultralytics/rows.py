"""The `anchors` rows of a model YAML: reading them, and splicing new ones in."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import yaml

from anchor_adapters.editing import spliced
from anchor_adapters.editing.yaml_document import Document
from anchor_core import Array, Level, Pair
from anchor_core.anchors.levels import MAX_ANCHORS

PLACEHOLDER_PX = 0.01  # for the zero among YOLOv5's placeholders
MAX_SIDE_PX = 1e5
# A model YAML has no key for its input size. Patched files hold this line, so it must always be read.
SIZE_COMMENT = "# anchor-plugin: fitted for imgsz {}"
SIZE_PATTERN = re.compile(r"#[ \t]*anchor-plugin:[ \t]*fitted for imgsz[ \t=:]*([^\s#]*)", re.IGNORECASE)


def read_levels(model: Document, strides_px: Sequence[float]) -> tuple[Level, ...]:
    pairs = _read_pairs(model, strides_px)[:: -1 if are_turned(model, strides_px) else 1]
    return tuple(sorted(map(Level, strides_px, pairs), key=lambda level: level.stride_px))


def are_turned(model: Document, strides_px: Sequence[float]) -> bool:
    """YOLOv5 turns the rows round when their sizes run against the strides."""
    pairs = _read_pairs(model, strides_px)
    growth = sum(map(math.prod, pairs[-1])) - sum(map(math.prod, pairs[0]))
    return growth * (strides_px[-1] - strides_px[0]) < 0


def _read_pairs(model: Document, strides_px: Sequence[float]) -> list[tuple[Pair, ...]]:
    rows = model.values.get("anchors")
    if isinstance(rows, int) and 0 < rows <= MAX_ANCHORS:
        rows = [[PLACEHOLDER_PX, *range(1, 2 * rows)]] * len(strides_px)
    if not isinstance(rows, list) or len(rows) != len(strides_px):
        problem = f"the head has {len(strides_px)} inputs, so `anchors` needs as many rows"
        raise model.error("anchors", problem)
    for row in rows:
        if not isinstance(row, list) or not all(
            isinstance(v, (int, float)) and 0 < v < MAX_SIDE_PX for v in row
        ):
            raise model.error("anchors", f"each row must be positive numbers, w,h, w,h, ..., not {row!s:.60}")
        if len(row) != len(rows[0]) or len(row) % 2 or not 0 < len(row) * len(rows) <= 2 * MAX_ANCHORS:
            raise model.error(
                "anchors", f"every row needs the same number of w,h pairs, and {MAX_ANCHORS} in all at most"
            )
    return [tuple(zip(row[::2], row[1::2])) for row in rows]


def buffer_levels(cells: Array, strides_px: Sequence[float]) -> tuple[Level, ...]:
    """From a head's buffer, which counts in strides."""
    rows_px = (cells.astype(float) * np.reshape(strides_px, (-1, 1, 1))).round(2).clip(PLACEHOLDER_PX)
    levels = [Level(stride, tuple(map(tuple, row))) for stride, row in zip(strides_px, rows_px.tolist())]
    return tuple(sorted(levels, key=lambda level: level.stride_px))


def in_head_order(levels: Sequence[Level], strides_px: Sequence[float]) -> list[Level]:
    return [levels[rank] for rank in np.argsort(np.argsort(strides_px, kind="stable"))]


def rewrites(model: Document, strides_px: Sequence[float], levels: Sequence[Level]) -> Iterator[str]:
    """New texts, smallest edit first."""
    rows = [[f"{side:g}" for side in chain(*level.anchors_px)] for level in in_head_order(levels, strides_px)]
    key, value = model.entries["anchors"]
    if isinstance(value, yaml.SequenceNode):
        splices = []
        for node, row in dict(zip(value.value, rows)).items():
            spans = [(item.start_mark.index, item.end_mark.index) for item in node.value]
            if len(spans) != len(row):
                spans, row = [(spans[0][0], spans[-1][1])], [_joined(row)]
            splices += [(*span, word) for span, word in zip(spans, row)]
        yield spliced(model.text, splices)

    # A count, or rows that aliases share: the whole value gives way to new rows.
    starts = [other.start_mark.index for other, _ in model.entries.values()]
    ends = [start for start in starts if start > key.start_mark.index]
    tokens: Any = yaml.scan(model.clean_text)
    start, stop = key.end_mark.index, min(ends, default=len(model.text))
    end = max(t.end_mark.index for t in tokens if t.start_mark.index < t.end_mark.index <= stop)
    line_end, indent = _line_end(model), " " * (key.start_mark.column + 2)
    lines = [
        f"{line_end}{indent}- [{_joined(row)}]  # P{math.log2(stride):.0f}/{stride:g}"
        for row, stride in zip(rows, strides_px)
    ]
    comment = re.split(r"[\r\n]", model.text[end:], maxsplit=1)[0]
    yield model.text[:start] + ":" + comment + "".join(lines) + model.text[end + len(comment) :]


def read_fitted_px(model: Document) -> int | None:
    sizes = {found[1] for found in SIZE_PATTERN.finditer(model.text)}
    if len(sizes) > 1 or not all(re.fullmatch(r"[1-9][0-9]{1,4}|[89]", size) for size in sizes):
        raise model.error("anchors", f"keep one comment of the form `{SIZE_COMMENT.format(640)}`, or none")
    return int(sizes.pop()) if sizes else None


def with_fitted_px(model: Document, imgsz: int) -> str:
    """The text with the size comment, on a line of its own above `anchors` if it had none."""
    splices = [(*found.span(1), str(imgsz)) for found in SIZE_PATTERN.finditer(model.text)]
    mark = model.entries["anchors"][0].start_mark
    comment = SIZE_COMMENT.format(imgsz) + _line_end(model) + " " * mark.column
    return spliced(model.text, splices or [(mark.index, mark.index, comment)])


def _line_end(model: Document) -> str:
    return "\r\n" if "\r\n" in model.text else "\n"


def _joined(words: Sequence[str]) -> str:
    return ", ".join(f"{w},{h}" for w, h in zip(words[::2], words[1::2]))
