"""Matching rules: how well a detector's training serves each box with given anchors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from anchor_core.geometry import Array, Pair, as_wh, iou_table, leaders, shape_iou, side_ratio
from anchor_core.levels import BAND_LOW_STRIDES, Level, bands_px, flatten, misfit

UNMATCHED = "no positive anchor"
BAND_GRACE = 1.5  # stock anchors stray this far from our bands and train well


@dataclass(frozen=True)
class Match:
    """Per box: its score, the level of its best anchor, and the ways in which training fails it."""

    scores: Array
    level_index: Array
    faults: dict[str, Array]


class Rule(ABC):
    """What the fitter and the verdict need to know of a detector's label assignment."""

    band_low_strides: ClassVar[float] = BAND_LOW_STRIDES
    counts_cuts: ClassVar[bool] = True  # whether boxes are sized as crops cut them

    @property
    @abstractmethod
    def summary(self) -> str:
        """The rule, in a few words for the user."""

    @property
    def rival_weight(self) -> float:
        """How much of the second-best anchor's quality counts against a box."""
        return 0.0

    @property
    @abstractmethod
    def min_gain(self) -> float:
        """The smallest rise in score that is worth a change."""

    @abstractmethod
    def quality(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        """From 0 to 1 for each anchor and box, broadcasting. The fitter climbs this."""

    @abstractmethod
    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        """What training would do with these boxes."""

    def objection(self, before: dict[str, float], after: dict[str, float]) -> str | None:
        """A reason to keep whatever the score does, given the share of boxes with each fault."""
        return None

    def for_new_anchors(self) -> Rule:
        """This rule without the flaws that writing new anchors repairs."""
        return self

    def stride_fitness(self, levels: Sequence[Level]) -> Array:
        """Per anchor: 1 where it suits its head's stride, falling in proportion as it leaves the band."""
        anchors_wh_px, _, level_index = flatten(levels)
        low_px, high_px = as_wh(bands_px([level.stride_px for level in levels], self.band_low_strides))[
            :, level_index
        ]
        fitness: Array = 1 / np.maximum(1, misfit(anchors_wh_px, low_px, high_px) / BAND_GRACE)
        return fitness


@dataclass(frozen=True)
class BestShape(Rule):
    """Darknet: a box trains the anchor with the best centred IoU, and any other above `extra_iou`."""

    extra_iou: float = 1.0
    reach: float = np.inf  # the largest box side that the head can decode, in anchor sides
    headless_px: tuple[Pair, ...] = ()  # anchors that compete for boxes but belong to no head

    POOR = "no anchor at IoU 0.5"
    MIN_RESCUED_SHARE = 0.1

    @property
    def summary(self) -> str:
        extra = f", and any other above IoU {self.extra_iou:g}" if self.extra_iou < 1 else ""
        return f"each box trains its best anchor{extra}"

    @property
    def rival_weight(self) -> float:
        # Near-twins split like boxes between outputs that cannot tell them apart, unless both are trained.
        return 0.5 if self.extra_iou >= 0.5 else 0.0

    @property
    def min_gain(self) -> float:
        return 0.04

    def quality(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        return shape_iou(anchors_wh_px, boxes_wh_px)

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        anchors_wh_px, _, level_index = flatten(levels)
        iou = iou_table(anchors_wh_px, boxes_wh_px)
        # An anchor that two heads share is trained in both, so it is not its own rival.
        iou[np.tril((anchors_wh_px[:, :, None] == anchors_wh_px[:, None]).all(axis=0), -1).any(axis=1)] = 0
        (best, winner), (rival, _) = leaders(iou, 2)
        headless = iou_table(as_wh(self.headless_px), boxes_wh_px).max(axis=0, initial=0)
        faults = {UNMATCHED: (headless > best) & (best <= self.extra_iou)}
        if self.reach < np.inf:
            too_large = boxes_wh_px >= self.reach * anchors_wh_px[:, winner]
            faults["beyond its anchor's reach"] = too_large.any(axis=0)
        trained = ~np.any(list(faults.values()), axis=0)
        scores = (best - self.rival_weight * rival) * trained * self.stride_fitness(levels)[winner]
        if not self.rival_weight:
            faults[self.POOR] = (best < 0.5) | ~trained
        return Match(scores, level_index[winner], faults)

    def objection(self, before: dict[str, float], after: dict[str, float]) -> str | None:
        if not self.rival_weight and before[self.POOR] - after[self.POOR] < self.MIN_RESCUED_SHARE:
            return (
                f"under {self.MIN_RESCUED_SHARE:.0%} more of the boxes would reach IoU 0.5, and with this "
                "iou_thresh a higher score alone is no reason to change"
            )
        return None

    def for_new_anchors(self) -> Rule:
        return replace(self, headless_px=())


@dataclass(frozen=True)
class SideRatio(Rule):
    """YOLOv5: a box trains every anchor whose width and height are both within `limit` times its own."""

    limit: float = 4.0

    # A box trains on every head that matches it, so coarse heads help even with small boxes.
    band_low_strides: ClassVar[float] = 0.5
    # Nearly every mosaic cuts some boxes, and anchors would be spent on the slivers.
    counts_cuts: ClassVar[bool] = False

    @property
    def summary(self) -> str:
        return f"each box trains every anchor within {self.limit:g}x a side"

    @property
    def min_gain(self) -> float:
        return 0.12  # a gain of 0.11 brought no AP in the training benchmark

    def quality(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        ratio = side_ratio(anchors_wh_px, boxes_wh_px)
        ratio *= ratio > 1 / self.limit
        return ratio

    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        anchors_wh_px, strides_px, level_index = flatten(levels)
        [(best, winner)] = leaders(self.quality(anchors_wh_px[..., None], boxes_wh_px, strides_px), 1)
        scores = best * self.stride_fitness(levels)[winner]
        return Match(scores, level_index[winner], {UNMATCHED: best < 1 / self.limit})
