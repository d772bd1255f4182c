"""Plain clustering, with no detector in mind, and dealing its anchors out to heads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from anchor_core.anchors.levels import Level, bands_px
from anchor_core.fitting.search import Aim, Algorithm, Bins, Objective, pair_space, search
from anchor_core.fitting.spares import busy_anchors, plain_spare
from anchor_core.geometry import Array, Pair, as_pairs, as_wh, by_area, iou_table, leaders, root_area
from anchor_core.matching.best_shape import BestShape
from anchor_core.matching.side_ratio import SideRatio

OBJECTIVES = {"iou": BestShape().quality(()), "ratio": SideRatio().quality(())}
KMEANS_MAX_ROUNDS = 300


def cluster(
    boxes_wh_px: Array,
    k: int,
    input_wh_px: Pair,
    *,
    algorithm: Algorithm = "search",
    objective: Objective = "iou",
    decimals: int = 2,
    seed: int = 0,
) -> tuple[Pair, ...]:
    """`k` distinct anchors, smallest first. Plain shapes make up the number when the boxes need fewer."""
    bins = Bins.of(boxes_wh_px)
    if algorithm == "kmeans":
        wh_px = _kmeans(bins, k, np.random.default_rng(seed))
    else:
        space = pair_space(as_wh([(bins.wh_px.min(), bins.wh_px.max())] * k))
        found = search(space, [Aim(OBJECTIVES[objective], bins)], seed=seed, rounds=12)
        wh_px = space.anchors_wh_px(found)[:, :, 0]
    wh_px = np.maximum(wh_px.round(decimals), 10.0**-decimals)
    anchors = list(as_pairs(wh_px[:, busy_anchors(wh_px, bins, 0, 0.999)], decimals))
    while len(anchors) < k:
        anchors.append(plain_spare(anchors, (0, min(input_wh_px)), input_wh_px))
    return by_area(anchors)


def best_quality(anchors: Sequence[Pair], boxes_wh_px: Array, objective: Objective) -> Array:
    """Each box's best IoU or ratio fitness."""
    best = np.zeros(boxes_wh_px.shape[1], np.float32)
    for anchor_wh_px in np.array(anchors, np.float32):
        np.maximum(best, OBJECTIVES[objective](anchor_wh_px, boxes_wh_px, np.zeros(1)), out=best)
    return best


def mean_quality(anchors: Sequence[Pair], boxes_wh_px: Array, objective: Objective) -> float:
    return float(best_quality(anchors, boxes_wh_px, objective).mean(dtype=float))


def _kmeans(bins: Bins, k: int, rng: np.random.Generator) -> Array:
    """The textbook recipe: random boxes as seeds, distance 1 - IoU, median centres."""
    odds = bins.weights.astype(float)
    seeds = rng.choice(len(odds), min(k, len(odds)), replace=False, p=odds / odds.sum())
    centres_wh_px = bins.wh_px[:, seeds]
    ascending = bins.wh_px.argsort(axis=1, kind="stable")
    for _ in range(KMEANS_MAX_ROUNDS):
        previous_wh_px = centres_wh_px.copy()
        [(_, nearest)] = leaders(iou_table(centres_wh_px, bins.wh_px), 1)
        for side, order in enumerate(ascending):
            nearest_in_order = nearest[order]
            for centre in np.unique(nearest):
                members = order[nearest_in_order == centre]
                running = odds[members].cumsum()
                centres_wh_px[side, centre] = bins.wh_px[side, members[running.searchsorted(running[-1] / 2)]]
        if np.array_equal(centres_wh_px, previous_wh_px):
            break
    return centres_wh_px


def equal_counts(k: int, heads: int) -> list[int]:
    """The finest heads take what does not divide."""
    return [k // heads + (head < k % heads) for head in range(heads)]


def counts_by_size(anchors: Sequence[Pair], strides_px: Sequence[float]) -> list[int]:
    """Each head takes the anchors nearest its band, and at least one."""
    bands = bands_px(strides_px)
    borders_px = [(finer[1] * coarser[0]) ** 0.5 for finer, coarser in zip(bands, bands[1:])]
    nearest = np.searchsorted(np.sort(borders_px), root_area(as_wh(anchors)))
    counts: list[int] = np.bincount(nearest, minlength=len(strides_px)).tolist()
    while 0 in counts:
        counts[counts.index(max(counts))] -= 1
        counts[counts.index(0)] += 1
    return counts


def deal(anchors: Sequence[Pair], strides_px: Sequence[float], counts: Sequence[int]) -> tuple[Level, ...]:
    """The smallest anchors go to the finest head."""
    queue = iter(by_area(anchors))
    return tuple(Level(stride, tuple(islice(queue, count))) for stride, count in zip(strides_px, counts))
