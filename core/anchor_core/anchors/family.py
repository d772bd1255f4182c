"""What every way of generating anchors offers, and the detector that uses one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Protocol

import numpy as np

from anchor_core.anchors.levels import Level
from anchor_core.fitting.search import Aim, Algorithm, Assign, Bins, all_boxes
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair
from anchor_core.matching.rule import Rule
from anchor_core.sizing.resize import Resize

MAX_PER_AXIS = 9


@dataclass(frozen=True)
class Recipe:
    """How the user wants new anchors made. By default: as many as now, for the detector's own rule."""

    k: int | None = None
    algorithm: Algorithm = "search"
    assign: Assign = "stride"
    num_scales: int | None = None
    num_ratios: int | None = None
    seed: int = 0

    @property
    def is_textbook(self) -> bool:
        return self.algorithm == "kmeans" or self.assign == "area"


@dataclass(frozen=True)
class Task:
    """What anchors are fitted to."""

    recipe: Recipe
    rule: Rule
    aims: tuple[Aim, ...]  # first the score, on sizes as training draws them
    plain_px: Array  # sizes without augmentation, for plain clustering
    input_wh_px: Pair
    min_share: float = 0  # an anchor that would serve fewer of the boxes is not spent on them
    min_size_px: float = MIN_SIDE_PX  # nothing smaller can be learnt

    @property
    def bins(self) -> Bins:
        return all_boxes(self.aims)


class Family(Protocol):
    """A set of anchors, held as the parameters that its config has."""

    takes: ClassVar[tuple[str, ...]]  # the recipe's fields that apply

    @property
    def levels(self) -> tuple[Level, ...]: ...

    def is_recounted(self, recipe: Recipe) -> bool:
        """Whether the recipe asks for another number of anchors."""

    def fitted(self, task: Task) -> Family:
        """The best values, rounded as they will be written."""

    def paired_with(self, old: Any) -> Family:
        """Reordered within each level, so that outputs trained with `old` have least to unlearn."""


@dataclass(frozen=True)
class Detector:
    """A detector with anchors. It knows nothing of where it came from."""

    anchors: Family
    rule: Rule
    resize: Resize


def nearest_order(new: Sequence[Any], old: Sequence[Any]) -> tuple[Any, ...]:
    """`new` in the slots of `old`. Two are swapped while the squared moves, in logs, add up to less."""
    cost = [[np.square(np.log(np.divide(value, slot))).sum() for value in new] for slot in old]
    order, improved = list(range(len(new))), True
    while improved:
        improved = False
        for a, b in combinations(range(len(order)), 2):
            if cost[a][order[b]] + cost[b][order[a]] < cost[a][order[a]] + cost[b][order[b]] - 1e-9:
                order[a], order[b], improved = order[b], order[a], True
    return tuple(new[index] for index in order)
