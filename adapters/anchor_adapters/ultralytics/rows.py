"""The `anchors` rows of a model YAML: reading them, and splicing new ones in."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from anchor_adapters.ultralytics.document import Document
from anchor_core.cluster import MAX_ANCHORS
from anchor_core.levels import Level

PLACEHOLDER_PX = 0.01  # for the zero among YOLOv5's placeholders
MAX_SIDE_PX = 1e5


def read_levels(model: Document, strides_px: Sequence[float]) -> tuple[Level, ...]:
    rows = model.values.get("anchors")
    if isinstance(rows, int) and 0 < rows <= MAX_ANCHORS:
        rows = [[PLACEHOLDER_PX, *range(1, 2 * rows)]] * len(strides_px)
    if not isinstance(rows, list) or len(rows) != len(strides_px):
        raise model.error(
            "anchors", f"the head has {len(strides_px)} inputs, so `anchors` needs as many rows"
        )
    for row in rows:
        if not isinstance(row, list) or not all(
            isinstance(v, (int, float)) and 0 < v < MAX_SIDE_PX for v in row
        ):
            raise model.error("anchors", f"each row must be positive numbers, w,h, w,h, ..., not {row!s:.60}")
        if len(row) != len(rows[0]) or len(row) % 2 or not 0 < len(row) * len(rows) <= 2 * MAX_ANCHORS:
            raise model.error(
                "anchors", f"every row needs the same number of w,h pairs, and {MAX_ANCHORS} in all at most"
            )
    pairs = [tuple(zip(row[::2], row[1::2])) for row in rows]
    # YOLOv5 turns the rows round when their sizes run against the strides.
    growth = sum(map(math.prod, pairs[-1])) - sum(map(math.prod, pairs[0]))
    if growth * (strides_px[-1] - strides_px[0]) < 0:
        pairs.reverse()
    return tuple(sorted(map(Level, strides_px, pairs), key=lambda level: level.stride_px))


def rewrites(model: Document, strides_px: Sequence[float], levels: Sequence[Level]) -> Iterator[str]:
    """New texts, smallest edit first."""
    by_input = dict(zip(sorted(range(len(levels)), key=strides_px.__getitem__), levels))
    rows = [
        [f"{side:g}" for pair in by_input[number].anchors_px for side in pair]
        for number in range(len(levels))
    ]
    key, value = model.entries["anchors"]
    if isinstance(value, yaml.SequenceNode):
        text = model.text
        places = {node.start_mark.index: (node, row) for node, row in zip(value.value, rows)}
        for _, (node, row) in sorted(places.items(), reverse=True):
            spans = [(item.start_mark.index, item.end_mark.index) for item in node.value]
            if len(spans) != len(row):
                spans, row = [(spans[0][0], spans[-1][1])], [_joined(row)]
            for (start, end), word in reversed(list(zip(spans, row))):
                text = text[:start] + word + text[end:]
        yield text

    # A count, or rows that aliases share: the whole value gives way to new rows.
    ends = [
        other.start_mark.index
        for other, _ in model.entries.values()
        if other.start_mark.index > key.start_mark.index
    ]
    tokens: Any = yaml.scan(model.clean_text)
    start, stop = key.end_mark.index, min(ends, default=len(model.text))
    end = max(t.end_mark.index for t in tokens if t.start_mark.index < t.end_mark.index <= stop)
    line_end = "\r\n" if "\r\n" in model.text else "\n"
    indent = " " * (key.start_mark.column + 2)
    lines = [
        f"{line_end}{indent}- [{_joined(row)}]  # P{math.log2(stride):.0f}/{stride:g}"
        for row, stride in zip(rows, strides_px)
    ]
    comment = re.split(r"[\r\n]", model.text[end:], maxsplit=1)[0]
    yield model.text[:start] + ":" + comment + "".join(lines) + model.text[end + len(comment) :]


def _joined(words: Sequence[str]) -> str:
    return ", ".join(f"{w},{h}" for w, h in zip(words[::2], words[1::2]))
