"""Free (width, height) pairs, as in YOLO."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from anchor_core.anchors.family import Recipe, Task, nearest_order
from anchor_core.anchors.levels import (
    SHORT_SIDE_OF_SIZE,
    SMALL_ANCHOR_CELLS,
    Level,
    anchor_counts,
    band_size_px,
    bands_px,
)
from anchor_core.fitting.cluster import cluster, counts_by_size, deal, equal_counts
from anchor_core.fitting.search import MAX_ASPECT, pair_space, search
from anchor_core.fitting.spares import busy_anchors, with_spares
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair, as_wh, by_area

# Two anchors that overlap by more than this are one anchor, by whether a box trains one of them or both.
TWIN_IOU_ONE_TRAINED, TWIN_IOU_BOTH_TRAINED = 0.6, 0.9
ORDER_MARGIN = 1.01  # trainers may hold anchors in half precision

Rows = list[list[Pair]]


@dataclass(frozen=True)
class Limits:
    """What a trainer asks of pairs."""

    max_aspect: float = MAX_ASPECT
    # 1 or -1 if it turns the levels round unless their anchors grow: as it lists the finest first, or last.
    order: int = 0


@dataclass(frozen=True)
class FreePairs:
    levels: tuple[Level, ...]
    limits: Limits = field(default=Limits(), compare=False)

    takes: ClassVar[tuple[str, ...]] = ("k", "algorithm", "assign", "seed")

    @property
    def is_in_order(self) -> bool:
        """Whether a trainer that checks their order leaves them as they are."""
        rows = [list(level.anchors_px[:: self.limits.order or 1]) for level in self.levels]
        return math.prod(rows[-1][-1]) >= self._least_last_area(rows[0], rows[-1][:-1])

    def is_recounted(self, recipe: Recipe) -> bool:
        return recipe.k not in (None, sum(anchor_counts(self.levels)))

    def paired_with(self, old: FreePairs) -> FreePairs:
        pairs = zip(self.levels, old.levels)
        levels = tuple(replace(a, anchors_px=nearest_order(a.anchors_px, b.anchors_px)) for a, b in pairs)
        paired = replace(self, levels=levels)
        return paired if paired.is_in_order else self

    def fitted(self, task: Task) -> FreePairs:
        recipe, counts = task.recipe, anchor_counts(self.levels)
        k, strides_px = recipe.k or sum(counts), [level.stride_px for level in self.levels]
        if k != sum(counts) or recipe.assign == "area":
            counts = equal_counts(k, len(counts))
        if recipe.is_textbook or recipe.assign == "size":
            method = recipe.algorithm
            anchors = cluster(
                task.plain_px, k, task.input_wh_px, algorithm=method, decimals=0, seed=recipe.seed
            )
            if recipe.assign == "size":
                counts = counts_by_size(anchors, strides_px)
            if recipe.is_textbook:
                return self._with([list(level.anchors_px) for level in deal(anchors, strides_px, counts)])
        return self._searched(task, counts)

    def _searched(self, task: Task, counts: Sequence[int]) -> FreePairs:
        """Each level's anchors stay in its band. Slots that the boxes do not need keep their present ones."""
        largest_px = math.sqrt(math.prod(task.input_wh_px))
        open_bands = bands_px([level.stride_px for level in self.levels], task.rule.band_low_strides)
        bands = [
            (min(max(low, task.min_size_px), largest_px / 2), min(high, largest_px))
            for low, high in open_bands
        ]
        # Where the order check fails, the last slot is given up to pass it.
        for usable in (counts, [*counts[:-1], counts[-1] - 1]):
            busy = self._busy(task, usable, bands)
            is_held = all(set(own) <= set(level.anchors_px) for level, own in zip(self.levels, busy))
            if is_held and anchor_counts(self.levels) == list(counts) and self.is_in_order:
                return self  # already fitted: choosing the spares again could only shuffle them
            rows = with_spares(busy, self.levels, counts, bands, task.input_wh_px, _twin_iou(task))
            if self._with(rows).is_in_order or len(busy[-1]) < counts[-1]:
                break
        if not self._with(rows).is_in_order:
            side_px = math.ceil(math.sqrt(self._least_last_area(list(by_area(rows[0])), rows[-1][:-1])))
            rows[-1][-1] = (float(side_px), float(side_px))
        return self._with(rows)

    def _busy(self, task: Task, counts: Sequence[int], bands: Sequence[Pair]) -> Rows:
        """Each level's anchors that the boxes need."""
        level_index = np.repeat(np.arange(len(counts)), counts)
        strides_px = np.array([level.stride_px for level in self.levels], np.float32)[level_index]
        slot_bands_px, max_aspect = as_wh(bands)[:, level_index], self.limits.max_aspect
        if len(counts) > 1 and counts[0] > 1:
            small_px = SMALL_ANCHOR_CELLS * strides_px[0] - 1  # rounding may add up to a pixel
            slot_bands_px[1, 0] = np.clip(small_px, *slot_bands_px[:, 0])
        space = replace(
            pair_space(slot_bands_px, max_aspect),
            strides_px=strides_px,
            side_range_px=(MIN_SIDE_PX, np.reshape(task.input_wh_px, (2, 1, 1))),
            shift=lambda params: _uncounted_length(params, max_aspect),
        )
        # The bands leave few optima: further rounds raise no held-out score.
        wh_px = space.anchors_wh_px(search(space, task.aims, seed=task.recipe.seed, rounds=1))[:, :, 0]
        if task.rule.band_low_strides < 1:  # such bands overlap too far to order the levels
            wh_px = wh_px[:, np.argsort(wh_px[0] * wh_px[1], kind="stable")]
            wh_px *= band_size_px(wh_px).clip(*slot_bands_px) / band_size_px(wh_px)
        least_px = task.min_size_px * strides_px / strides_px[0]
        wh_px = np.maximum(wh_px.round(), np.ceil(wh_px[::-1].round() / max_aspect))
        wh_px += wh_px[0] * wh_px[1] < least_px**2  # as rounding may have made it
        wh_px = wh_px.clip(MIN_SIDE_PX, as_wh(task.input_wh_px))

        rows: Rows = [[] for _ in counts]
        for index in busy_anchors(wh_px, task.bins, task.min_share, _twin_iou(task)):
            rows[level_index[index]].append((float(wh_px[0, index]), float(wh_px[1, index])))
        return rows

    def _least_last_area(self, finest: list[Pair], coarsest_others: list[Pair]) -> float:
        """What the coarsest level's last anchor needs for every order check.

        One compares it with the very first anchor, both in cells. Another compares the two rows, in pixels.
        """
        growth = self.levels[-1].stride_px / self.levels[0].stride_px
        if not self.limits.order or growth == 1:
            return 0
        by_rows = ORDER_MARGIN * sum(map(math.prod, finest)) - sum(map(math.prod, coarsest_others))
        return max(ORDER_MARGIN * math.prod(finest[0]) * growth**2, by_rows)

    def _with(self, rows: Rows) -> FreePairs:
        in_order = (by_area(row)[:: self.limits.order or 1] for row in rows)
        return replace(self, levels=tuple(map(Level, (old.stride_px for old in self.levels), in_order)))


def _twin_iou(task: Task) -> float:
    return TWIN_IOU_ONE_TRAINED if task.rule.rival_weight else TWIN_IOU_BOTH_TRAINED


def _uncounted_length(params: Array, max_aspect: float) -> Array:
    """How far a thin anchor's root of area lies above the size that its band goes by."""
    aspects = params[len(params) // 2 :]
    thinness = np.minimum(np.abs(aspects), np.log(max_aspect) / 2) + np.log(SHORT_SIDE_OF_SIZE)
    return np.vstack([np.maximum(thinness, 0), np.zeros_like(aspects)])
