"""Darknet's rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchor_core.anchors.levels import Level, flatten
from anchor_core.geometry import Array, Pair, as_wh, iou_table, leaders, shape_iou
from anchor_core.matching.rule import Match, Miss, Rule


@dataclass(frozen=True)
class BestShape(Rule):
    """Darknet: a box trains the anchor with the best centred IoU, and any other above `extra_iou`."""

    extra_iou: float = 1.0
    reach: float = np.inf  # the largest box side that the head can decode, in anchor sides
    headless_px: tuple[Pair, ...] = ()  # anchors that compete for boxes but belong to no head

    @property
    def kind(self) -> str:
        return "one best anchor" if self.rival_weight else "every close anchor"

    @property
    def rival_weight(self) -> float:
        # Near-twins split like boxes between outputs that cannot tell them apart, unless both are trained.
        return 0.5 if self.extra_iou >= 0.5 else 0.0

    def closeness(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        return shape_iou(anchors_wh_px, boxes_wh_px)

    def scores(self, levels: Sequence[Level], boxes_wh_px: Array) -> Array:
        anchors_wh_px = flatten(levels)[0]
        iou = iou_table(anchors_wh_px, boxes_wh_px)
        # An anchor that two heads share is trained in both, so it is not its own rival.
        iou[np.tril((anchors_wh_px[:, :, None] == anchors_wh_px[:, None]).all(axis=0), -1).any(axis=1)] = 0
        (best, winner), (rival, _) = leaders(iou, 2)
        is_missed = np.any(list(self._misses(anchors_wh_px, boxes_wh_px, best, winner).values()), axis=0)
        scores: Array = (best - self.rival_weight * rival) * ~is_missed * self.stride_fitness(levels)[winner]
        return scores

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        anchors_wh_px, _, level_index = flatten(levels)
        best, winner = self.closest(levels, boxes_wh_px)
        misses = self._misses(anchors_wh_px, boxes_wh_px, best, winner)
        if not self.rival_weight:
            misses[Miss.POOR] = np.any([best < 0.5, *misses.values()], axis=0)
        return Match(level_index[winner], misses)

    def for_new_anchors(self) -> Rule:
        return replace(self, headless_px=())

    def _misses(self, anchors_px: Array, boxes_px: Array, best: Array, winner: Array) -> dict[Miss, Array]:
        headless = iou_table(as_wh(self.headless_px), boxes_px).max(axis=0, initial=0)
        misses = {Miss.UNMATCHED: (headless > best) & (best <= self.extra_iou)}
        if self.reach < np.inf:
            misses[Miss.OUT_OF_REACH] = (boxes_px >= self.reach * anchors_px[:, winner]).any(axis=0)
        return misses
