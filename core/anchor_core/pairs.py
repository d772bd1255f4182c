"""Free (width, height) pairs, as in YOLO."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from anchor_core.bins import Bins
from anchor_core.errors import AnchorError
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair, as_wh, by_area
from anchor_core.levels import SHORT_SIDE_OF_SIZE, Level, band_size_px, bands_px
from anchor_core.rules import Rule
from anchor_core.search import Space, search
from anchor_core.spares import busy_anchors, can_stay, overlap_with, plain_spare

MAX_ASPECT = 100
# Two anchors that overlap by more than this are one anchor, by whether a box trains one of them or both.
TWIN_IOU_ONE_TRAINED, TWIN_IOU_BOTH_TRAINED = 0.6, 0.9


@dataclass(frozen=True)
class FreePairs:
    levels: tuple[Level, ...]

    def with_counts(self, scales: int | None, ratios: int | None) -> FreePairs:
        if scales or ratios:
            raise AnchorError("these anchors are width,height pairs, not scales and ratios: use -k")
        return self

    def fitted(
        self,
        rule: Rule,
        bins: Bins,
        input_wh_px: Pair,
        *,
        min_share: float,
        seed: int,
        counts: Sequence[int] = (),
    ) -> FreePairs:
        """Each level's anchors stay in its band. Slots that the boxes do not need keep their present ones."""
        counts = counts or [len(level.anchors_px) for level in self.levels]
        largest_px = (input_wh_px[0] * input_wh_px[1]) ** 0.5
        bands = [
            (min(max(low, MIN_SIDE_PX), largest_px / 2), min(high, largest_px))
            for low, high in bands_px([level.stride_px for level in self.levels], rule.band_low_strides)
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
        wh_px = space.anchors_wh_px(search(space, rule, bins, seed=seed, rounds=1))[:, :, 0]
        if rule.band_low_strides < 1:  # such bands overlap too far to order the levels
            wh_px = wh_px[:, np.argsort(wh_px[0] * wh_px[1], kind="stable")]
            wh_px *= band_size_px(wh_px).clip(*as_wh(bands)[:, level_index]) / band_size_px(wh_px)
        wh_px = wh_px.round().clip(MIN_SIDE_PX, as_wh(input_wh_px))

        twin_iou = TWIN_IOU_ONE_TRAINED if rule.rival_weight else TWIN_IOU_BOTH_TRAINED
        busy = {
            (float(wh_px[0, index]), float(wh_px[1, index])): level_index[index]
            for index in busy_anchors(wh_px, bins, min_share, twin_iou)
        }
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


def pair_space(bands_px: Array) -> Space:
    """Parameters are each anchor's log size, held to its column of `bands_px`, then its log root aspect."""
    count = bands_px.shape[1]
    eye, aspect = np.eye(count), np.full(count, np.log(MAX_ASPECT) / 2)

    def draw(bins: Bins, starts: int, rng: np.random.Generator) -> Array:
        log_w, log_h = np.log(bins.draw((count, starts), rng))
        params = np.array([log_w + log_h, log_w - log_h], float) / 2
        # Bands ascend, so the draws must too.
        by_size = np.take_along_axis(params, params[:1].argsort(axis=1, kind="stable"), axis=1)
        return by_size.reshape(2 * count, starts)

    return Space(
        matrix=np.array([np.hstack([eye, eye]), np.hstack([eye, -eye])]),
        offset=np.zeros((2, count)),
        strides_px=np.zeros(count, np.float32),
        low=np.concatenate([np.log(bands_px[0]), -aspect]),
        high=np.concatenate([np.log(bands_px[1]), aspect]),
        groups=np.tile(np.arange(count), 2),
        draw=draw,
    )


def _uncounted_length(params: Array) -> Array:
    """How far a thin anchor's root of area lies above the size that its band goes by."""
    aspects = params[len(params) // 2 :]
    thinness = np.minimum(np.abs(aspects), np.log(MAX_ASPECT) / 2) + np.log(SHORT_SIDE_OF_SIZE)
    return np.vstack([np.maximum(thinness, 0), np.zeros_like(aspects)])
