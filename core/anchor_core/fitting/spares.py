"""Anchors that the boxes do not need: finding them, and giving their slots something sensible."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from anchor_core.anchors.levels import BAND_GRACE, Level, band_size_px, misfit, typical_px
from anchor_core.fitting.search import Bins
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair, as_wh, iou_table, leaders

COMPETING_IOU = 0.45  # neighbours in the stock YOLO sets overlap by a little less
MIN_IOU_GAIN = 0.25  # for the fewest boxes that earn an anchor; more boxes may gain less each
SMALLEST_SPARE_PX = 8
SPARE_ASPECTS = (1, 1 / 2, 2, 1 / 3, 3)


def busy_anchors(anchors_wh_px: Array, bins: Bins, min_share: float, twin_iou: float) -> list[int]:
    """Drop, least useful first, near-twins and those that improve on the rest for too few boxes."""
    iou = iou_table(anchors_wh_px, bins.wh_px)
    overlap = iou_table(anchors_wh_px, anchors_wh_px) * (1 - np.eye(len(iou)))
    kept = list(range(len(iou)))
    while len(kept) > 1:
        (best, winner), (rival, _) = leaders(iou[kept], 2)
        shares = np.bincount(winner, bins.weights, len(kept))
        worth = np.bincount(winner, bins.weights * (best - rival), len(kept))
        is_twin = overlap[np.ix_(kept, kept)].max(axis=0) > twin_iou
        spare = is_twin | (shares <= min_share) | (worth < min_share * MIN_IOU_GAIN)
        if not spare.any():
            break
        del kept[np.where(spare, worth, np.inf).argmin()]
    return kept


def with_spares(
    busy: Sequence[Sequence[Pair]],
    present: Sequence[Level],
    counts: Sequence[int],
    bands_px: Sequence[Pair],
    input_wh_px: Pair,
    twin_iou: float,
) -> list[list[Pair]]:
    """Each level's busy anchors, then present ones that may stay, then plain shapes."""
    rows, all_busy = [list(own) for own in busy], list(chain(*busy))
    bands_px = [_between(band, busy[:number], busy[number + 1 :]) for number, band in enumerate(bands_px)]
    for level, own, count, band_px in zip(present, rows, counts, bands_px):
        for pair in level.anchors_px:
            is_new = overlap_with(list(chain(*rows)), pair) <= twin_iou
            if len(own) < count and is_new and can_stay(pair, all_busy, band_px, input_wh_px):
                own.append(pair)
    for own, count, band_px in zip(rows, counts, bands_px):
        while len(own) < count:
            own.append(plain_spare(list(chain(*rows)), band_px, input_wh_px))
    return rows


def _between(band_px: Pair, finer: Sequence[Sequence[Pair]], coarser: Sequence[Sequence[Pair]]) -> Pair:
    """The part of a band in which spares keep the levels in order."""
    finer_px, coarser_px = (
        [typical_px(band_size_px, row) for row in rows if row] for rows in (finer, coarser)
    )
    low_px = min(max([band_px[0], *finer_px]), band_px[1])
    return low_px, max(min([band_px[1], *coarser_px]), low_px)


def can_stay(anchor: Pair, busy: Sequence[Pair], band_px: Pair, input_wh_px: Pair) -> bool:
    """Whether a present anchor may keep a slot that the boxes do not need."""
    w, h = anchor
    fits_input = MIN_SIDE_PX <= w <= input_wh_px[0] and MIN_SIDE_PX <= h <= input_wh_px[1]
    suits_head = bool(misfit(as_wh(anchor), *band_px) <= BAND_GRACE)
    return fits_input and suits_head and overlap_with(busy, anchor) <= COMPETING_IOU


def overlap_with(others: Sequence[Pair], anchor: Pair) -> float:
    return float(iou_table(as_wh(others), as_wh(anchor)).max())


def plain_spare(taken: Sequence[Pair], band_px: Pair, input_wh_px: Pair) -> Pair:
    """The squarest, then smallest, shape in the band that competes least with `taken`."""
    low_px, high_px = band_px
    sizes_px = np.geomspace(max(low_px, min(high_px / 4, SMALLEST_SPARE_PX)), high_px, 24)
    shapes = [(size * aspect**0.5, size / aspect**0.5) for aspect in SPARE_ASPECTS for size in sizes_px]
    shapes_px = np.clip(np.round(shapes), MIN_SIDE_PX, input_wh_px)
    overlap = iou_table(as_wh(taken), as_wh(shapes_px)).max(axis=0)
    overlap += misfit(as_wh(shapes_px), low_px, high_px) > BAND_GRACE
    w, h = shapes_px[np.maximum(overlap, COMPETING_IOU).argmin()].tolist()
    return w, h
