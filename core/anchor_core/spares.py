"""Anchors that the boxes do not need: finding them, and giving their slots something sensible."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anchor_core.bins import Bins
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair, as_wh, iou_table, leaders
from anchor_core.rules import BAND_GRACE

COMPETING_IOU = 0.5  # neighbours in the stock YOLO sets overlap by a little less
SPARE_ASPECTS = (1, 1 / 2, 2, 1 / 3, 3)


def busy_anchors(anchors_wh_px: Array, bins: Bins, min_share: float, twin_iou: float) -> list[int]:
    """Those that are best for over `min_share` of the boxes, less the near-twins of busier ones."""
    [(_, winner)] = leaders(iou_table(anchors_wh_px, bins.wh_px), 1)
    shares = np.bincount(winner, bins.weights, anchors_wh_px.shape[1])
    overlap = iou_table(anchors_wh_px, anchors_wh_px)
    busiest, *others = np.argsort(-shares, kind="stable").tolist()
    kept = [busiest]
    for index in others:
        if shares[index] > min_share and overlap[index, kept].max() <= twin_iou:
            kept.append(index)
    return kept


def pick_spare(present: Sequence[Pair], taken: Sequence[Pair], band_px: Pair, input_wh_px: Pair) -> Pair:
    """A present anchor that competes with none of `taken`, or else a plain shape from the band."""
    low_px, high_px = band_px
    sizes_px = np.geomspace(max(low_px, min(high_px / 4, 8)), high_px, 24)
    plain = [(size * aspect**0.5, size / aspect**0.5) for aspect in SPARE_ASPECTS for size in sizes_px]
    plain_px = np.clip(np.round(plain), MIN_SIDE_PX, input_wh_px).tolist()
    candidates = [
        (w, h)
        for w, h in (*present, *plain_px)
        if MIN_SIDE_PX <= w <= input_wh_px[0]
        and MIN_SIDE_PX <= h <= input_wh_px[1]
        and low_px / BAND_GRACE <= (w * h) ** 0.5 <= high_px * BAND_GRACE
    ]
    overlap = iou_table(as_wh(taken), as_wh(candidates)).max(axis=0)
    return candidates[int(np.maximum(overlap, COMPETING_IOU).argmin())]
