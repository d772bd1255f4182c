"""SSD's anchors: per level, two squares, and a wide and a tall box for each ratio."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from anchor_core.anchors.family import Recipe, Task, nearest_order
from anchor_core.anchors.levels import Level
from anchor_core.anchors.scales import MAX_RATIO, MIN_RATIO_STEP, Cell, recount, spaced
from anchor_core.fitting.search import Bins, Space, search
from anchor_core.geometry import Array, Pair

MAX_OVER_MIN = (1.3, 4)
# A level's smallest anchor runs from this many cells of the finer level to as many of its own, so that the
# levels stay in order. Stock sets reach 3.1.
BORDER_CELLS = 3.2


@dataclass(frozen=True)
class SsdSizes:
    strides_px: tuple[float, ...]
    min_sizes_px: tuple[float, ...]
    max_sizes_px: tuple[float, ...]
    ratios: tuple[tuple[float, ...], ...]
    has_free_sizes: bool = True
    cell: Cell = Cell(ratios_outermost=False)
    is_chained: bool = False  # each level's maximum is the next one's minimum

    takes: ClassVar[tuple[str, ...]] = ("num_ratios", "seed")

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.cell.levels(self.strides_px, self._sizes_px())

    def is_recounted(self, recipe: Recipe) -> bool:
        return self._recounted(recipe) != self

    def paired_with(self, old: SsdSizes) -> SsdSizes:
        return replace(self, ratios=tuple(map(nearest_order, self.ratios, old.ratios)))

    def fitted(self, task: Task) -> SsdSizes:
        return self._recounted(task.recipe)._searched(task)

    def _recounted(self, recipe: Recipe) -> SsdSizes:
        return replace(self, ratios=tuple(recount(own, recipe.num_ratios) for own in self.ratios))

    def _searched(self, task: Task) -> SsdSizes:
        """Levels that the boxes do not need keep their present values."""
        rule, bins, input_wh_px = task.rule, task.bins, task.input_wh_px
        ranges: list[Pair] = []
        for number, (stride_px, ratios) in enumerate(zip(self.strides_px, self.ratios)):
            low_px = BORDER_CELLS * self.strides_px[number - 1] if number else stride_px
            sizes = (min(low_px, 0.7 * min(input_wh_px)), min(BORDER_CELLS * stride_px, *input_wh_px))
            if self.has_free_sizes:
                ranges += [sizes, MAX_OVER_MIN]
            ranges += [(MIN_RATIO_STEP, MAX_RATIO)] * len(ratios)
        if not ranges:
            return self
        low, high = np.log(ranges).T

        def draw(bins: Bins, starts: int, rng: np.random.Generator) -> Array:
            # Skewed low, so that a ratio which no box pulls on stays ordinary.
            return np.asarray(low[:, None] + (high - low)[:, None] * rng.beta(1.5, 4, (len(low), starts)))

        space = Space.probe(lambda params: self._with(params)._sizes_px(), self.strides_px, low, high, draw)
        exact = self._with(search(space, task.aims, seed=task.recipe.seed, rounds=2)[:, 0])
        shares = np.bincount(rule.match(exact.levels, bins.wh_px).level_index, bins.weights, len(self.ratios))
        rows = list(zip(self.min_sizes_px, self.max_sizes_px, self.ratios))
        for number in np.flatnonzero((shares > task.min_share) | (shares == shares.max())).tolist():
            min_px, max_px = round(exact.min_sizes_px[number]), round(exact.max_sizes_px[number])
            rows[number] = min_px, max_px, spaced(exact.ratios[number], MIN_RATIO_STEP)
        return self._of(rows)

    def _sizes_px(self) -> list[Array]:
        sizes_px = []
        for min_px, max_px, own in zip(self.min_sizes_px, self.max_sizes_px, self.ratios):
            ratios = [1, *(side for ratio in own for side in (1 / ratio, ratio))]
            wh_px = self.cell.sizes_px(min_px, [1, (max_px / min_px) ** 0.5], ratios)
            sizes_px.append(wh_px[:, [0, len(ratios), *range(1, len(ratios))]])
        return sizes_px

    def _with(self, params: Array) -> SsdSizes:
        """Per level, the logs of the minimum size, of maximum over minimum, and of the ratios."""
        values = iter(np.exp(params).tolist())
        rows = []
        for min_px, max_px, own in zip(self.min_sizes_px, self.max_sizes_px, self.ratios):
            if self.has_free_sizes:
                min_px = next(values)
                max_px = min_px * next(values)
            rows.append((min_px, max_px, tuple(next(values) for _ in own)))
        return self._of(rows)

    def _of(self, rows: list[tuple[float, float, tuple[float, ...]]]) -> SsdSizes:
        min_sizes_px, max_sizes_px, ratios = zip(*rows)
        if self.is_chained:
            max_sizes_px = (*min_sizes_px[1:], max_sizes_px[-1])
        return replace(self, min_sizes_px=min_sizes_px, max_sizes_px=max_sizes_px, ratios=ratios)
