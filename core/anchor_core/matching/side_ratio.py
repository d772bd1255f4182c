"""YOLOv5's rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from anchor_core.anchors.levels import Level, flatten
from anchor_core.geometry import Array, leaders, side_ratio
from anchor_core.matching.rule import Match, Miss, Rule


@dataclass(frozen=True)
class SideRatio(Rule):
    """YOLOv5: a box trains every anchor whose width and height are both within `limit` times its own."""

    limit: float = 4.0

    kind = "side ratio"
    # A box trains on every head that matches it, so coarse heads help even with small boxes.
    band_low_strides: ClassVar[float] = 0.5
    # Nearly every mosaic cuts some boxes, and anchors would be spent on the slivers.
    counts_cuts: ClassVar[bool] = False

    def quality(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        ratio = side_ratio(anchors_wh_px, boxes_wh_px)
        ratio *= ratio > 1 / self.limit
        return ratio

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        anchors_wh_px, strides_px, level_index = flatten(levels)
        [(best, winner)] = leaders(self.quality(anchors_wh_px[..., None], boxes_wh_px, strides_px), 1)
        scores = best * self.stride_fitness(levels)[winner]
        return Match(scores, level_index[winner], {Miss.UNMATCHED: best < 1 / self.limit})
