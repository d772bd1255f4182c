"""Dealing free pairs out to heads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Literal

import numpy as np

from anchor_core.errors import AnchorError
from anchor_core.geometry import Pair, as_wh, by_area, root_area
from anchor_core.levels import Level, bands_px

Assign = Literal["stride", "size", "area"]


def equal_counts(k: int, heads: int) -> list[int]:
    """The finest heads take what does not divide."""
    if k < heads:
        raise AnchorError(f"{k} anchors cannot serve {heads} heads: give -k {heads} or more")
    return [k // heads + (head < k % heads) for head in range(heads)]


def counts_by_size(anchors: Sequence[Pair], strides_px: Sequence[float]) -> list[int]:
    """Each head takes the anchors nearest its band, and at least one."""
    heads = len(equal_counts(len(anchors), len(strides_px)))
    bands = bands_px(strides_px)
    borders_px = [(finer[1] * coarser[0]) ** 0.5 for finer, coarser in zip(bands, bands[1:])]
    nearest = np.searchsorted(np.sort(borders_px), root_area(as_wh(anchors)))
    counts: list[int] = np.bincount(nearest, minlength=heads).tolist()
    while 0 in counts:
        counts[counts.index(max(counts))] -= 1
        counts[counts.index(0)] += 1
    return counts


def deal(anchors: Sequence[Pair], strides_px: Sequence[float], counts: Sequence[int]) -> tuple[Level, ...]:
    """The smallest anchors go to the finest head."""
    queue = iter(by_area(anchors))
    return tuple(Level(stride, tuple(islice(queue, count))) for stride, count in zip(strides_px, counts))
