"""Scales times ratios, as in Faster R-CNN and RetinaNet. A ratio is height over width."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from anchor_core.anchors.family import Recipe, Task, nearest_order
from anchor_core.anchors.levels import Level
from anchor_core.fitting.search import Bins, Space, search
from anchor_core.geometry import Array, Pair

MAX_RATIO = 32
MAX_BASE_SHIFT = 1.5
REACHED_SHARE = 0.95
MIN_SCALE_STEP, MIN_RATIO_STEP = 1.1, 1.2  # closer values are duplicates


@dataclass(frozen=True)
class Cell:
    """How a generator lays out one cell's anchors."""

    ratios_outermost: bool = True
    legacy_centres_px: tuple[Pair, ...] = ()  # per level, where corners are inclusive and rounded
    stretch: Pair = (1, 1)  # where sizes are shares of an input that is not square

    def sizes_px(self, base_px: float, scales: Sequence[float], ratios: Sequence[float]) -> Array:
        root = np.sqrt(ratios)
        wh_px: Array = (
            base_px
            * np.array([self.stretch[0] / root, self.stretch[1] * root])[:, :, None]
            * np.array(scales)
        )
        return (wh_px if self.ratios_outermost else wh_px.swapaxes(1, 2)).reshape(2, -1)

    def levels(self, strides_px: Sequence[float], sizes_px: Sequence[Array]) -> tuple[Level, ...]:
        if self.legacy_centres_px:
            centres = np.array(self.legacy_centres_px, np.float32)[:, :, None]
            halves = [(wh_px.astype(np.float32) - 1) / 2 for wh_px in sizes_px]
            sizes_px = [np.maximum((at + h).round() - (at - h).round(), 1) for at, h in zip(centres, halves)]
        return tuple(Level(stride, tuple(zip(*wh.tolist()))) for stride, wh in zip(strides_px, sizes_px))


@dataclass(frozen=True)
class ScalesRatios:
    strides_px: tuple[float, ...]
    base_sizes_px: tuple[float, ...]
    scales: tuple[float, ...]
    ratios: tuple[float, ...]
    is_octave: bool = False  # the scales are even steps through one doubling
    has_free_bases: bool = False
    cell: Cell = Cell()

    takes: ClassVar[tuple[str, ...]] = ("num_scales", "num_ratios", "seed")

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.cell.levels(self.strides_px, self._sizes_px())

    def is_recounted(self, recipe: Recipe) -> bool:
        return self._recounted(recipe) != self

    def paired_with(self, old: ScalesRatios) -> ScalesRatios:
        scales, ratios = nearest_order(self.scales, old.scales), nearest_order(self.ratios, old.ratios)
        return replace(self, scales=scales, ratios=ratios)

    def fitted(self, task: Task) -> ScalesRatios:
        return self._recounted(task.recipe)._searched(task)

    def _recounted(self, recipe: Recipe) -> ScalesRatios:
        scales, ratios = recount(self.scales, recipe.num_scales), recount(self.ratios, recipe.num_ratios)
        return replace(self, scales=scales, ratios=ratios)

    def _searched(self, task: Task) -> ScalesRatios:
        scales = 1 if self.is_octave else len(self.scales)
        bases = len(self.strides_px) - 1 if self.has_free_bases else 0
        ranges = self._scale_ranges(task)[:scales]
        ranges += [(1 / MAX_RATIO, MAX_RATIO)] * len(self.ratios)
        low, high = np.log(ranges + [(1 / MAX_BASE_SHIFT, MAX_BASE_SHIFT)] * bases).T
        nominal_px = self._with(np.zeros(len(low))).base_sizes_px

        def draw(bins: Bins, starts: int, rng: np.random.Generator) -> Array:
            log_w, log_h = np.log(bins.draw((scales + len(self.ratios), starts), rng))
            # Most boxes go to the finest levels, whose grids place them best.
            level = np.minimum(rng.geometric(0.5, (scales, starts)), len(self.strides_px)) - 1
            log_scales = (log_w + log_h)[:scales] / 2 - np.log(nominal_px)[level]
            if len(self.strides_px) > 1:  # half the scale gives the same anchors, one level up
                log_scales -= np.ceil((log_scales - high[:scales, None]).clip(0) / np.log(2)) * np.log(2)
            return np.vstack([log_scales, (log_h - log_w)[scales:], np.zeros((bases, starts))])

        space = Space.probe(lambda params: self._with(params)._sizes_px(), self.strides_px, low, high, draw)
        exact = self._with(search(space, task.aims, seed=task.recipe.seed, rounds=2)[:, 0])
        new_scales = spaced(exact.scales[:scales], MIN_SCALE_STEP)
        if self.is_octave:
            new_scales = octave(new_scales[0], len(self.scales))
        bases_px = self.base_sizes_px
        if bases:
            bases_px = (bases_px[0], *(round(base, 1) for base in exact.base_sizes_px[1:]))
        new_ratios = spaced(exact.ratios, MIN_RATIO_STEP)
        return replace(self, base_sizes_px=bases_px, scales=new_scales, ratios=new_ratios)

    def _scale_ranges(self, task: Task) -> list[Pair]:
        """From one cell to the octave that the rule needs, or as far as the top level has to reach.

        A larger scale would only move boxes down to levels whose features see too little of them.
        """
        cell = self.strides_px[0] / self.base_sizes_px[0]
        highest = [max(task.input_wh_px) / self.base_sizes_px[0]] * len(self.scales)
        if len(self.strides_px) > 1:
            needed = octave(cell * task.rule.anchor_cells * 2**0.5, len(self.scales))
            reach = task.bins.size_px(REACHED_SHARE) / self.base_sizes_px[-1]
            reach *= needed[0] / needed[-1] if self.is_octave else 1
            highest = [min(high, max(scale, reach)) for high, scale in zip(highest, needed)]
        return [(cell, max(cell, high)) for high in highest]

    def _sizes_px(self) -> list[Array]:
        return [self.cell.sizes_px(base_px, self.scales, self.ratios) for base_px in self.base_sizes_px]

    def _with(self, params: Array) -> ScalesRatios:
        """Parameters are the logs of scales, of ratios, and of each later base's shift from its stride."""
        count = 1 if self.is_octave else len(self.scales)
        parts = np.split(np.exp(params), [count, count + len(self.ratios)])
        scales, ratios, shifts = (part.tolist() for part in parts)
        bases_px = self.base_sizes_px
        if shifts:
            per_stride = bases_px[0] / self.strides_px[0]
            bases_px = tuple(per_stride * px * shift for px, shift in zip(self.strides_px, [1, *shifts]))
        scales = octave(scales[0], len(self.scales)) if self.is_octave else tuple(scales)
        return replace(self, base_sizes_px=bases_px, scales=scales, ratios=tuple(ratios))


def octave(first: float, count: int) -> tuple[float, ...]:
    return tuple(first * 2 ** (step / count) for step in range(count))


def recount(values: tuple[float, ...], count: int | None) -> tuple[float, ...]:
    """Placeholders, if `count` is another number of values."""
    return values if count in (None, len(values)) else octave(2, count or 0)


def spaced(values: Sequence[float], min_step: float) -> tuple[float, ...]:
    """Ascending, with near-duplicates moved apart, to three significant digits."""
    ladder = np.log(min_step) * np.arange(len(values))
    slack = np.sort(np.log(values)) - ladder
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return tuple(float(f"{value:.3g}") for value in np.exp(slack + ladder))
