"""What the search and the policy need to know of a detector's label assignment."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Callable, ClassVar

import numpy as np

from anchor_core.anchors.levels import BAND_GRACE, BAND_LOW_STRIDES, Level, bands_px, flatten, misfit
from anchor_core.geometry import Array, as_wh, leaders

Quality = Callable[[Array, Array, Array], Array]  # of anchor sizes, box sizes and the anchors' strides


class Miss(Enum):
    """A way in which training fails a box."""

    UNMATCHED = auto()
    OUT_OF_REACH = auto()  # the head cannot decode a box so much larger than its anchor
    POOR = auto()  # its best anchor is under IoU 0.5
    LOW_QUALITY = auto()  # it is matched only as a fallback


@dataclass(frozen=True)
class Match:
    """Per box: the level of its best anchor, and how often it is missed in each way."""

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

    @property
    def floor(self) -> float:
        """A box trains no anchor unless one is closer than this. Zero if its best always serves."""
        return 0.0

    @property
    def anchor_cells(self) -> float:
        """How many cells wide an anchor must be, for a box anywhere on the grid to reach it."""
        return math.inf

    @abstractmethod
    def closeness(self, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
        """What the trainer compares, from 0 to 1, for each anchor and box. It broadcasts."""

    def quality(self, levels: Sequence[Level]) -> Quality:
        """What the fitter climbs on these levels: a smooth stand-in for `scores`."""
        return self.closeness

    @abstractmethod
    def scores(self, levels: Sequence[Level], boxes_wh_px: Array) -> Array:
        """Each box's match score, from 0 to 1."""

    @abstractmethod
    def match(self, levels: Sequence[Level], boxes_wh_px: Array) -> Match:
        """What training would do with these boxes."""

    def closest(self, levels: Sequence[Level], boxes_wh_px: Array) -> tuple[Array, Array]:
        """Each box's closeness to its best anchor, and that anchor's number."""
        anchors_wh_px, strides_px, _ = flatten(levels)
        return leaders(self.closeness(anchors_wh_px[..., None], boxes_wh_px, strides_px[:, None]), 1)[0]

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
