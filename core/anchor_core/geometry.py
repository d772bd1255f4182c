"""Comparisons of box shapes. A `wh` array has widths in row 0 and heights in row 1, and broadcasts."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Pair = tuple[float, float]

MIN_SIDE_PX = 2.0


def as_wh(pairs: Any) -> Array:
    """Turn n (w, h) pairs into a (2, n) array."""
    return np.ascontiguousarray(np.asarray(pairs, np.float32).reshape(-1, 2).T)


def as_pairs(wh: Array, decimals: int) -> tuple[Pair, ...]:
    """Turn a (2, n) array into rounded (w, h) pairs, smallest area first."""
    return by_area((round(w, decimals), round(h, decimals)) for w, h in wh.T.tolist())


def by_area(pairs: Any) -> tuple[Pair, ...]:
    return tuple(sorted(pairs, key=lambda pair: (pair[0] * pair[1], pair[0])))


def root_area(wh: Array) -> Array:
    size: Array = np.sqrt(wh[0] * wh[1])
    return size


def shape_iou(a_wh: Array, b_wh: Array) -> Array:
    """IoU of boxes that share a centre."""
    overlap: Array = np.minimum(a_wh[0], b_wh[0])
    overlap *= np.minimum(a_wh[1], b_wh[1])
    union = a_wh[0] * a_wh[1] + b_wh[0] * b_wh[1]
    union -= overlap
    overlap /= union
    return overlap


def side_ratio(a_wh: Array, b_wh: Array) -> Array:
    """Smaller side over larger side, for the worse of width and height."""
    ratio: Array = a_wh[0] / b_wh[0]
    heights = a_wh[1] / b_wh[1]
    largest = np.maximum(ratio, heights)
    np.minimum(ratio, heights, out=ratio)
    np.minimum(ratio, np.reciprocal(largest, out=largest), out=ratio)
    return ratio


def iou_table(anchors_wh: Array, boxes_wh: Array) -> Array:
    """Shape IoU of every anchor (rows) with every box (columns)."""
    return shape_iou(anchors_wh[:, :, None], boxes_wh[:, None, :])


def leaders(quality: Array, count: int) -> list[tuple[Array, Array]]:
    """The (value, index) of the `count` best along axis 0 of a non-negative table. The first wins a tie.

    The index rides in the last bits of each float, as `argmax` across rows is many times slower than `max`.
    """
    mask = (1 << (len(quality) - 1).bit_length()) - 1
    packed = quality.astype(np.float32, copy=False).view(np.int32) | mask
    packed -= np.arange(len(quality), dtype=np.int32).reshape(-1, *[1] * (quality.ndim - 1))
    tops = [packed.max(axis=0)]
    for _ in range(count - 1):
        packed *= packed != tops[-1]
        tops.append(packed.max(axis=0))
    return [(top.view(np.float32), np.minimum(mask - (top & mask), len(quality) - 1)) for top in tops]


def median(values: Array) -> float:
    """The upper one. NumPy's own imports its masked arrays, which takes a tenth of a small run."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
