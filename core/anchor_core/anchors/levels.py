"""A detector's output levels, and the anchor sizes that suit each stride."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anchor_core.geometry import Array, Pair, as_wh, by_area, root_area

# An anchor suits a head from two of its cells across up to three cells of the next coarser head.
BAND_LOW_STRIDES, BAND_HIGH_NEXT_STRIDES = 2, 3
# Size is the root of area, but length beyond about 2:1 does not count: on a coarse head, thin boxes
# would share cells and be placed badly.
SHORT_SIDE_OF_SIZE = 0.7
BAND_GRACE = 1.5  # stock anchors stray this far from our bands and train well
SMALL_ANCHOR_CELLS = 3  # stock sets have one this small on their finest head, and so do ours
MAX_ANCHORS = 100


@dataclass(frozen=True)
class Level:
    stride_px: float
    anchors_px: tuple[Pair, ...]


def flatten(levels: Sequence[Level]) -> tuple[Array, Array, Array]:
    """Every anchor's size (2, n), stride and level number."""
    number = np.repeat(np.arange(len(levels)), anchor_counts(levels))
    strides_px = np.array([level.stride_px for level in levels], np.float32)[number]
    return as_wh([pair for level in levels for pair in level.anchors_px]), strides_px, number


def all_anchors(levels: Sequence[Level]) -> tuple[Pair, ...]:
    return by_area(pair for level in levels for pair in level.anchors_px)


def bands_px(strides_px: Sequence[float], low_strides: float = BAND_LOW_STRIDES) -> list[Pair]:
    """The range of sizes that suits each stride. The finest and the coarsest are open-ended."""
    finest_px, bands = min(strides_px), []
    for stride in strides_px:
        next_px = min((other for other in strides_px if other > stride), default=math.inf)
        bands.append((low_strides * stride if stride > finest_px else 0.0, BAND_HIGH_NEXT_STRIDES * next_px))
    return bands


def band_size_px(wh_px: Array) -> Array:
    size_px: Array = np.minimum(root_area(wh_px), np.minimum(*wh_px) / SHORT_SIDE_OF_SIZE)
    return size_px


def typical_px(size_px: Callable[[Array], Array], anchors_px: Sequence[Pair]) -> float:
    """The geometric mean of one measure of size."""
    return float(np.exp(np.log(size_px(as_wh(anchors_px))).mean()))


def misfit(wh_px: Array, low_px: Array | float, high_px: Array | float) -> Array:
    """How many times too small or too large each anchor is for its band: 1 or less if it suits."""
    size_px = band_size_px(wh_px)
    factor: Array = np.maximum(low_px / size_px, size_px / high_px)
    return factor


def same_anchors(levels: Sequence[Level], others: Sequence[Level], slack_share: float = 1e-6) -> bool:
    """To a hundredth of a pixel, plus `slack_share` of each value."""
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=slack_share, atol=0.01)
        for ours, theirs in zip(flatten(levels), flatten(others))
    )


def tile(level: Level, cells_wh: tuple[int, int], first_centre_px: float | None = None) -> Array:
    """A level's anchors over a feature map: (rows, columns, anchors, 4), as x1, y1, x2, y2."""
    first_px = level.stride_px / 2 if first_centre_px is None else first_centre_px
    x, y = np.meshgrid(*(first_px + level.stride_px * np.arange(cells) for cells in cells_wh))
    half_px = np.array(level.anchors_px) / 2
    corners: Array = np.stack([x, y, x, y], axis=-1)[:, :, None] + np.hstack([-half_px, half_px])
    return corners


def anchor_counts(levels: Sequence[Level]) -> list[int]:
    return [len(level.anchors_px) for level in levels]
