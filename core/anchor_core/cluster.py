"""Plain clustering: anchors for a set of boxes, with no detector in mind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from anchor_core.bins import Bins
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array, Pair, as_pairs, as_wh, by_area, iou_table, leaders
from anchor_core.pairs import pair_space
from anchor_core.rules import BestShape, Rule, SideRatio
from anchor_core.search import search
from anchor_core.spares import busy_anchors, plain_spare

Algorithm = Literal["search", "kmeans"]
Objective = Literal["iou", "ratio"]

OBJECTIVES: dict[str, Rule] = {"iou": BestShape(extra_iou=0), "ratio": SideRatio()}
MAX_ANCHORS = 100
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
    if not 1 <= k <= MAX_ANCHORS:
        raise AnchorError(f"cannot fit {k} anchors: choose 1 to {MAX_ANCHORS}")
    bins = Bins.of(boxes_wh_px)
    if algorithm == "kmeans":
        wh_px = _kmeans(bins, k, np.random.default_rng(seed))
    else:
        space = pair_space(as_wh([(bins.wh_px.min(), bins.wh_px.max())] * k))
        wh_px = space.anchors_wh_px(search(space, OBJECTIVES[objective], bins, seed=seed, rounds=12))[:, :, 0]
    wh_px = np.maximum(wh_px.round(decimals), 10.0**-decimals)
    anchors = list(as_pairs(wh_px[:, busy_anchors(wh_px, bins, 0, 0.999)], decimals))
    while len(anchors) < k:
        anchors.append(plain_spare(anchors, (0, min(input_wh_px)), input_wh_px))
    return by_area(anchors)


def best_quality(anchors: Sequence[Pair], boxes_wh_px: Array, objective: Objective) -> Array:
    """Each box's best IoU or ratio fitness."""
    best = np.zeros(boxes_wh_px.shape[1], np.float32)
    for anchor_wh_px in np.array(anchors, np.float32):
        np.maximum(best, OBJECTIVES[objective].quality(anchor_wh_px, boxes_wh_px, np.zeros(1)), out=best)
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
