"""SSD's anchors: per level, two squares, and a wide and a tall box for each ratio."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchor_core.bins import Bins
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array, Pair
from anchor_core.levels import Level
from anchor_core.rules import Rule
from anchor_core.scales import MAX_RATIO, MIN_RATIO_STEP, Cell, recount, spaced
from anchor_core.search import Space, search

MAX_OVER_MIN = (1.3, 4)
# A level's smallest anchor runs from three cells of the finer level to four of its own.
FINER_CELLS, OWN_CELLS = 3, 4


@dataclass(frozen=True)
class SsdSizes:
    strides_px: tuple[float, ...]
    min_sizes_px: tuple[float, ...]
    max_sizes_px: tuple[float, ...]
    ratios: tuple[tuple[float, ...], ...]
    has_free_sizes: bool = True
    cell: Cell = Cell(ratios_outermost=False)

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.cell.levels(self.strides_px, self._sizes_px())

    def with_counts(self, scales: int | None, ratios: int | None) -> SsdSizes:
        if scales not in (None, 2):
            raise AnchorError("SSD always has two scales a level: leave out --num-scales")
        return replace(self, ratios=tuple(recount(own, ratios) for own in self.ratios))

    def fitted(self, rule: Rule, bins: Bins, input_wh_px: Pair, *, min_share: float, seed: int) -> SsdSizes:
        """Levels that the boxes do not need keep their present values."""
        ranges: list[Pair] = []
        for number, (stride_px, ratios) in enumerate(zip(self.strides_px, self.ratios)):
            low_px = FINER_CELLS * self.strides_px[number - 1] if number else stride_px
            sizes = (min(low_px, 0.7 * min(input_wh_px)), min(OWN_CELLS * stride_px, *input_wh_px))
            ranges += [sizes, MAX_OVER_MIN] * self.has_free_sizes + [(MIN_RATIO_STEP, MAX_RATIO)] * len(
                ratios
            )
        if not ranges:
            return self
        low, high = np.log(ranges).T

        def draw(bins: Bins, starts: int, rng: np.random.Generator) -> Array:
            # Skewed low, so that a ratio which no box pulls on stays ordinary.
            return np.asarray(low[:, None] + (high - low)[:, None] * rng.beta(1.5, 4, (len(low), starts)))

        space = Space.probe(lambda params: self._with(params)._sizes_px(), self.strides_px, low, high, draw)
        exact = self._with(search(space, rule, bins, seed=seed, rounds=2)[:, 0])
        shares = np.bincount(rule.match(exact.levels, bins.wh_px).level_index, bins.weights, len(self.ratios))
        rows = [
            (
                round(exact.min_sizes_px[number]),
                round(exact.max_sizes_px[number]),
                spaced([*exact.ratios[number]], MIN_RATIO_STEP),
            )
            if share > min_share or share == shares.max()
            else (self.min_sizes_px[number], self.max_sizes_px[number], self.ratios[number])
            for number, share in enumerate(shares)
        ]
        min_sizes_px, max_sizes_px, new_ratios = zip(*rows)
        return replace(self, min_sizes_px=min_sizes_px, max_sizes_px=max_sizes_px, ratios=new_ratios)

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
        min_sizes_px, max_sizes_px, ratios = zip(*rows)
        return replace(self, min_sizes_px=min_sizes_px, max_sizes_px=max_sizes_px, ratios=ratios)
