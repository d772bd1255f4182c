"""Free (width, height) pairs, as in YOLO."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

import numpy as np

from anchor_core.anchors.family import Recipe, Task, nearest_order
from anchor_core.anchors.levels import SHORT_SIDE_OF_SIZE, Level, anchor_counts, band_size_px, bands_px
from anchor_core.fitting.cluster import cluster, counts_by_size, deal, equal_counts
from anchor_core.fitting.search import MAX_ASPECT, pair_space, search
from anchor_core.fitting.spares import busy_anchors, can_stay, overlap_with, plain_spare
from anchor_core.geometry import MIN_SIDE_PX, Array, as_wh, by_area

# Two anchors that overlap by more than this are one anchor, by whether a box trains one of them or both.
TWIN_IOU_ONE_TRAINED, TWIN_IOU_BOTH_TRAINED = 0.6, 0.9


@dataclass(frozen=True)
class FreePairs:
    levels: tuple[Level, ...]

    takes: ClassVar[tuple[str, ...]] = ("k", "algorithm", "assign", "seed")

    def is_recounted(self, recipe: Recipe) -> bool:
        return recipe.k not in (None, sum(anchor_counts(self.levels)))

    def paired_with(self, old: FreePairs) -> FreePairs:
        pairs = zip(self.levels, old.levels)
        return FreePairs(
            tuple(replace(a, anchors_px=nearest_order(a.anchors_px, b.anchors_px)) for a, b in pairs)
        )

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
                return FreePairs(deal(anchors, strides_px, counts))
        return self._searched(task, counts)

    def _searched(self, task: Task, counts: Sequence[int]) -> FreePairs:
        """Each level's anchors stay in its band. Slots that the boxes do not need keep their present ones."""
        rule, bins, input_wh_px = task.rule, task.bins, task.input_wh_px
        largest_px = (input_wh_px[0] * input_wh_px[1]) ** 0.5
        open_bands = bands_px([level.stride_px for level in self.levels], rule.band_low_strides)
        bands = [
            (min(max(low, MIN_SIDE_PX), largest_px / 2), min(high, largest_px)) for low, high in open_bands
        ]
        level_index = np.repeat(np.arange(len(counts)), counts)
        strides_px = np.array([level.stride_px for level in self.levels], np.float32)[level_index]
        space = replace(
            pair_space(as_wh(bands)[:, level_index]),
            strides_px=strides_px,
            side_range_px=(MIN_SIDE_PX, np.reshape(input_wh_px, (2, 1, 1))),
            shift=_uncounted_length,
        )
        # The bands leave few optima: further rounds raise no held-out score.
        wh_px = space.anchors_wh_px(search(space, rule, bins, seed=task.recipe.seed, rounds=1))[:, :, 0]
        if rule.band_low_strides < 1:  # such bands overlap too far to order the levels
            wh_px = wh_px[:, np.argsort(wh_px[0] * wh_px[1], kind="stable")]
            wh_px *= band_size_px(wh_px).clip(*as_wh(bands)[:, level_index]) / band_size_px(wh_px)
        wh_px = wh_px.round().clip(MIN_SIDE_PX, as_wh(input_wh_px))

        twin_iou = TWIN_IOU_ONE_TRAINED if rule.rival_weight else TWIN_IOU_BOTH_TRAINED
        kept = busy_anchors(wh_px, bins, task.min_share, twin_iou)
        busy = {(float(wh_px[0, index]), float(wh_px[1, index])): level_index[index] for index in kept}
        placed = [[pair for pair in busy if busy[pair] == number] for number in range(len(counts))]
        if all(
            len(level.anchors_px) == count and set(own) <= set(level.anchors_px)
            for level, own, count in zip(self.levels, placed, counts)
        ):
            return self  # already fitted: choosing the spares again could only shuffle them
        for level, own, count, band_px in zip(self.levels, placed, counts, bands):
            for pair in level.anchors_px:
                is_new = overlap_with(list(chain(*placed)), pair) <= twin_iou
                if len(own) < count and is_new and can_stay(pair, list(busy), band_px, input_wh_px):
                    own.append(pair)
        for own, count, band_px in zip(placed, counts, bands):
            while len(own) < count:
                own.append(plain_spare(list(chain(*placed)), band_px, input_wh_px))
        return FreePairs(tuple(Level(old.stride_px, by_area(new)) for old, new in zip(self.levels, placed)))


def _uncounted_length(params: Array) -> Array:
    """How far a thin anchor's root of area lies above the size that its band goes by."""
    aspects = params[len(params) // 2 :]
    thinness = np.minimum(np.abs(aspects), np.log(MAX_ASPECT) / 2) + np.log(SHORT_SIDE_OF_SIZE)
    return np.vstack([np.maximum(thinness, 0), np.zeros_like(aspects)])
