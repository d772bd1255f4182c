"""Matching by IoU at real grid positions. Centred IoU overstates anchors that are small for their stride."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchor_core.anchors.levels import Level, band_size_px, flatten
from anchor_core.geometry import Array, as_wh
from anchor_core.matching.rule import Match, Miss, Quality, Rule

MIN_PLACEMENTS = 20_000  # few boxes are each tried at several places, so that shares are steady
FIELD_PX = 4096


@dataclass(frozen=True)
class GridIou(Rule):
    """MaxIoU: anchors at `positive_iou` are positive, and a box's best one is at `fallback_iou`."""

    positive_iou: float = 0.5
    fallback_iou: float = 0.0
    adaptive: str = ""  # names an assigner that picks its own threshold for each box

    @property
    def kind(self) -> str:
        return "adaptive" if self.adaptive else "grid iou"

    @property
    def floor(self) -> float:
        return 0.0 if self.adaptive else min(self.fallback_iou, self.positive_iou)

    @property
    def anchor_cells(self) -> float:
        """As in stock generators: RetinaNet's 4 at IoU 0.5, and 8 for Faster R-CNN's 0.7 and for ATSS."""
        return 8.0 if self.adaptive else float(np.interp(self.positive_iou, (0.5, 0.7), (4, 8)))

    def closeness(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        """IoU of the mean overlap, for a box that lies anywhere within half a stride of the anchor."""
        sides = []
        for anchor_px, box_px in zip(anchors_wh_px, boxes_wh_px):
            # Overlap is full until the smaller one pokes out, and then falls to nothing.
            poke_px = np.maximum((strides_px - np.abs(anchor_px - box_px)) / 2, 0)
            apart_px = np.maximum((strides_px - anchor_px - box_px) / 2, 0)
            sides.append(np.minimum(anchor_px, box_px) - (poke_px**2 - apart_px**2) / strides_px)
        overlap: Array = np.maximum(sides[0] * sides[1], 0)
        overlap /= anchors_wh_px[0] * anchors_wh_px[1] + boxes_wh_px[0] * boxes_wh_px[1] - overlap
        return overlap

    def quality(self, levels: Sequence[Level]) -> Quality:
        def on_suited_grid(anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
            credited_px = np.maximum(strides_px, self._suited_stride_px(levels, boxes_wh_px))
            return self.closeness(anchors_wh_px, boxes_wh_px, credited_px)

        return on_suited_grid

    def scores(self, levels: Sequence[Level], boxes_wh_px: Array) -> Array:
        xy_px, wh_px = _placements(boxes_wh_px)
        best = _best_iou(levels, xy_px, wh_px, self._suited_stride_px(levels, wh_px))
        return _by_box(best, boxes_wh_px)

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        xy_px, wh_px = _placements(boxes_wh_px)
        best = _best_iou(levels, xy_px, wh_px)
        misses = {Miss.UNMATCHED: self._unmatched(levels, xy_px, wh_px, best)}
        if not self.adaptive:
            misses[Miss.LOW_QUALITY] = (best < self.positive_iou) & ~misses[Miss.UNMATCHED]
        level_index = flatten(levels)[2][self.closest(levels, boxes_wh_px)[1]]
        return Match(level_index, {name: _by_box(hit, boxes_wh_px) for name, hit in misses.items()})

    def _suited_stride_px(self, levels: Sequence[Level], boxes_wh_px: Array) -> Array:
        """A finer grid than this earns a box nothing: that level's features see too little of it."""
        stride_px: Array = np.minimum(band_size_px(boxes_wh_px) / self.anchor_cells, levels[-1].stride_px)
        return stride_px

    def _unmatched(self, levels: Sequence[Level], xy_px: Array, wh_px: Array, best_iou: Array) -> Array:
        return best_iou < min(self.fallback_iou, self.positive_iou)


@dataclass(frozen=True)
class Atss(GridIou):
    """Of each level's `top_k` nearest anchors, those above mean + deviation and centred in the box."""

    adaptive: str = "ATSS"
    top_k: int = 9

    def _unmatched(self, levels: Sequence[Level], xy_px: Array, wh_px: Array, best_iou: Array) -> Array:
        ious, inside = [], []
        for level in levels:
            anchors_wh_px = as_wh(level.anchors_px)
            # From the box's corner of its cell, the order of the nearest centres hardly varies.
            steps = sorted(np.ndindex(7, 7), key=lambda step: np.hypot(step[0] - 3.25, step[1] - 3.2))
            near_px = _offset_px(xy_px, level.stride_px)
            for number in range(min(self.top_k, len(steps))):
                cell, anchor = divmod(number, len(level.anchors_px))
                offset_px = np.abs((as_wh(steps[cell]) - 3) * level.stride_px - near_px)
                ious.append(placed_iou(anchors_wh_px[:, anchor], offset_px, wh_px))
                inside.append((2 * offset_px < wh_px).all(axis=0))
        iou = np.array(ious)
        positive = (iou >= iou.mean(axis=0) + iou.std(axis=0, ddof=int(len(iou) > 1)) - 1e-6) & inside
        return ~np.asarray(positive.any(axis=0))


def placed_iou(anchor_wh_px: Array, offset_px: Array, boxes_wh_px: Array) -> Array:
    """IoU of one anchor with boxes whose centres lie `offset_px` from its own."""
    sides = anchor_wh_px[:, None]
    w, h = np.clip((sides + boxes_wh_px) / 2 - offset_px, 0, np.minimum(sides, boxes_wh_px))
    iou: Array = w * h / (sides.prod() + boxes_wh_px[0] * boxes_wh_px[1] - w * h)
    return iou


def _placements(boxes_wh_px: Array) -> tuple[Array, Array]:
    """Centres and sizes, with the boxes repeated as often as needed."""
    wh_px = np.tile(boxes_wh_px, -(-MIN_PLACEMENTS // boxes_wh_px.shape[1]))
    return np.random.default_rng(0).random(wh_px.shape, np.float32) * FIELD_PX, wh_px


def _by_box(values: Array, boxes_wh_px: Array) -> Array:
    means: Array = values.reshape(-1, boxes_wh_px.shape[1]).mean(axis=0)
    return means


def _best_iou(levels: Sequence[Level], xy_px: Array, wh_px: Array, least_stride_px: Array | int = 0) -> Array:
    best = np.zeros(wh_px.shape[1], np.float32)
    for level in levels:
        offset_px = _offset_px(xy_px, level.stride_px)
        offset_px *= np.maximum(least_stride_px / level.stride_px, 1)
        for anchor_wh_px in as_wh(level.anchors_px).T:
            np.maximum(best, placed_iou(anchor_wh_px, offset_px, wh_px), out=best)
    return best


def _offset_px(xy_px: Array, stride_px: float) -> Array:
    """The distance along each axis to the nearest anchor centre."""
    offset_px: Array = np.abs(xy_px - np.rint(xy_px / stride_px) * stride_px)
    return offset_px
