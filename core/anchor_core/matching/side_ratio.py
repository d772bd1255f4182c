"""YOLOv5's rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from anchor_core.anchors.levels import Level, flatten
from anchor_core.geometry import Array, side_ratio
from anchor_core.matching.rule import Match, Miss, Quality, Rule


@dataclass(frozen=True)
class SideRatio(Rule):
    """YOLOv5: a box trains every anchor whose width and height are both within `limit` times its own."""

    limit: float = 4.0

    kind = "side ratio"
    # A box trains on every head that matches it, so coarse heads help even with small boxes.
    band_low_strides: ClassVar[float] = 0.5
    # Nearly every mosaic cuts some boxes, and anchors would be spent on the slivers.
    counts_cuts: ClassVar[bool] = False

    @property
    def floor(self) -> float:
        return 1 / self.limit

    def closeness(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        return side_ratio(anchors_wh_px, boxes_wh_px)

    def quality(self, levels: Sequence[Level]) -> Quality:
        return lambda anchors_wh_px, boxes_wh_px, _: self._matched(side_ratio(anchors_wh_px, boxes_wh_px))

    def scores(self, levels: Sequence[Level], boxes_wh_px: Array) -> Array:
        best, winner = self.closest(levels, boxes_wh_px)
        scores: Array = self._matched(best) * self.stride_fitness(levels)[winner]
        return scores

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        best, winner = self.closest(levels, boxes_wh_px)
        return Match(flatten(levels)[2][winner], {Miss.UNMATCHED: best <= self.floor})

    def _matched(self, ratio: Array) -> Array:
        ratio *= ratio > self.floor
        return ratio
