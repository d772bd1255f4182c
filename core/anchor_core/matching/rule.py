"""What the search and the policy need to know of a detector's label assignment."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

import numpy as np

from anchor_core.anchors.levels import BAND_GRACE, BAND_LOW_STRIDES, Level, bands_px, flatten, misfit
from anchor_core.geometry import Array, as_wh


class Miss(Enum):
    """A way in which training fails a box."""

    UNMATCHED = auto()
    OUT_OF_REACH = auto()  # the head cannot decode a box so much larger than its anchor
    POOR = auto()  # its best anchor is under IoU 0.5
    LOW_QUALITY = auto()  # it is matched only as a fallback


@dataclass(frozen=True)
class Match:
    """Per box: its score, the level of its best anchor, and how often it is missed in each way."""

    scores: Array
    level_index: Array
    misses: dict[Miss, Array]


class Rule(ABC):
    band_low_strides: ClassVar[float] = BAND_LOW_STRIDES
    counts_cuts: ClassVar[bool] = True  # whether boxes are sized as crops cut them

    @property
    @abstractmethod
    def kind(self) -> str:
        """The key to this rule's thresholds in the policy, and to its words in the renderer."""

    @property
    def rival_weight(self) -> float:
        """How much of the second-best anchor's quality counts against a box."""
        return 0.0

    @abstractmethod
    def quality(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        """From 0 to 1 for each anchor and box, broadcasting. The fitter climbs this."""

    @abstractmethod
    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        """What training would do with these boxes."""

    def for_new_anchors(self) -> Rule:
        """This rule without the flaws that writing new anchors repairs."""
        return self

    def stride_fitness(self, levels: Sequence[Level]) -> Array:
        """Per anchor: 1 where it suits its head's stride, falling in proportion as it leaves the band."""
        anchors_wh_px, _, level_index = flatten(levels)
        bands = bands_px([level.stride_px for level in levels], self.band_low_strides)
        low_px, high_px = as_wh(bands)[:, level_index]
        fitness: Array = 1 / np.maximum(1, misfit(anchors_wh_px, low_px, high_px) / BAND_GRACE)
        return fitness
