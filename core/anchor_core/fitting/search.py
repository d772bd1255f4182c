"""The one fitter: climbs a matching rule's score inside a family's parameters, from many starts at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Callable, Literal

import numpy as np

from anchor_core.geometry import Array, leaders, root_area
from anchor_core.matching.rule import Quality

FINEST_CELLS_PER_SIDE = 512
Algorithm = Literal["search", "kmeans"]
Objective = Literal["iou", "ratio"]
Assign = Literal["stride", "size", "area"]

COARSE_BINS, MEDIUM_BINS, FINE_BINS = 400, 1500, 6000
STARTS, SURVIVORS = 24, 4
MAX_ASPECT = 100


@dataclass(frozen=True)
class Bins:
    """Many boxes as a few weighted points, so that fitting costs the same at any dataset size."""

    wh_px: Array  # (2, n): the geometric mean of each bin's boxes
    weights: Array  # sums to 1
    log_width: float

    @classmethod
    def of(cls, boxes_wh_px: Array, weights: Array | None = None) -> Bins:
        log_wh = np.log(boxes_wh_px, dtype=np.float32)
        span = float((log_wh.max(axis=1) - log_wh.min(axis=1)).max())
        return cls._gather(log_wh, weights, max(span, 0.1) / FINEST_CELLS_PER_SIDE)

    def coarser(self, most: int) -> Bins:
        """At most `most` bins. Their width follows the spread, so narrow datasets keep their detail."""
        bins, log_wh = self, np.log(self.wh_px)
        while len(bins.weights) > most:
            growth = max(1.15, (len(bins.weights) / most) ** 0.5)
            bins = self._gather(log_wh, self.weights, bins.log_width * growth)
        return bins

    def size_px(self, share: float) -> float:
        """The root of area that this share of the boxes is under."""
        sizes_px = root_area(self.wh_px)
        order = sizes_px.argsort()
        return float(np.interp(share, self.weights[order].cumsum(), sizes_px[order]))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Random sizes, (2, *shape). Rare sizes come up more than their share: they need anchors too."""
        odds = np.sqrt(self.weights.astype(float))
        return self.wh_px[:, rng.choice(len(odds), shape, p=odds / odds.sum())]

    @classmethod
    def _gather(cls, log_wh: Array, weights: Array | None, log_width: float) -> Bins:
        column, row = ((log_wh - log_wh.min(axis=1, keepdims=True)) / log_width).astype(np.intp)
        cell = column * (row.max() + 1) + row
        totals = np.bincount(cell, weights)
        used = np.flatnonzero(totals)
        sums = [np.bincount(cell, side if weights is None else side * weights)[used] for side in log_wh]
        wh_px = np.exp(np.array(sums) / totals[used])
        return cls(wh_px.astype(np.float32), (totals[used] / totals.sum()).astype(np.float32), log_width)


@dataclass(frozen=True)
class Aim:
    """One term of what the search climbs: the mean quality of some boxes' anchors."""

    quality: Quality
    bins: Bins
    weight: float = 1
    rival_weight: float = 0  # how much of the second-best anchor's quality counts against a box


def all_boxes(aims: Sequence[Aim]) -> Bins:
    """Every aim's boxes, by how much they count."""
    weights = np.hstack([aim.weight * aim.bins.weights for aim in aims])
    return Bins(np.hstack([aim.bins.wh_px for aim in aims]), weights / weights.sum(), aims[0].bins.log_width)


Draw = Callable[[Bins, int, "np.random.Generator"], Array]  # random starts, (params, count)


@dataclass(frozen=True)
class Space:
    """A family's parameters. Every family is linear in logs: log(wh) = matrix @ params + offset."""

    matrix: Array  # (2, anchors, params)
    offset: Array  # (2, anchors)
    strides_px: Array  # (anchors,)
    low: Array  # (params,)
    high: Array
    groups: Array  # (params,): parameters with one number are re-drawn together
    draw: Draw
    side_range_px: tuple[Array | float, Array | float] = (0.0, np.inf)
    shift: Callable[[Array], Array] = np.zeros_like  # moves the bounds, where they depend on other parameters

    @classmethod
    def probe(
        cls,
        sizes_px: Callable[[Array], Sequence[Array]],
        strides_px: Sequence[float],
        low: Array,
        high: Array,
        draw: Draw,
    ) -> Space:
        """The space of a function from parameters to each level's (2, n) anchor sizes."""
        origin = sizes_px(np.zeros(len(low)))
        offset = np.log(np.hstack(origin))
        matrix = np.stack([np.log(np.hstack(sizes_px(unit))) - offset for unit in np.eye(len(low))], axis=-1)
        anchor_strides_px = np.repeat(np.array(strides_px, np.float32), [level.shape[1] for level in origin])
        return cls(matrix.round(9), offset, anchor_strides_px, low, high, np.arange(len(low)), draw)

    def anchors_wh_px(self, params: Array) -> Array:
        """(params, starts) -> (2, anchors, starts)."""
        wh_px: Array = np.exp(self.matrix @ params + self.offset[:, :, None])
        return wh_px.clip(*self.side_range_px).astype(np.float32)

    def clip(self, params: Array) -> Array:
        shift = self.shift(params)
        return np.clip(params, self.low[:, None] + shift, self.high[:, None] + shift)


def search(space: Space, aims: Sequence[Aim], *, seed: int, rounds: int) -> Array:
    """The best parameters found. Each round moves one group of the best starts elsewhere and climbs again."""
    rng = np.random.default_rng(seed)
    fine = _coarser(aims, FINE_BINS)
    medium = _coarser(fine, MEDIUM_BINS)
    coarse = _coarser(medium, COARSE_BINS)

    starts = space.draw(all_boxes(coarse), STARTS, rng)
    best = starts[:, :0]
    for _ in range(rounds):
        climbed = _best(space, medium, _climb(space, coarse, starts, 0.15, 20), SURVIVORS)
        climbed = _climb(space, medium, climbed, 0.03, 12)
        best = _best(space, fine, np.hstack([best, climbed]), SURVIVORS)
        moved = space.groups[:, None] == rng.choice(space.groups, STARTS)
        fresh = space.draw(all_boxes(coarse), STARTS, rng)
        starts = np.where(moved, fresh, best[:, np.arange(STARTS) % SURVIVORS])
    finalists = best[:, : min(rounds, 2)]
    return _best(space, fine, _climb(space, fine, finalists, 0.01, 20), 1)


def _coarser(aims: Sequence[Aim], most: int) -> list[Aim]:
    return [replace(aim, bins=aim.bins.coarser(most)) for aim in aims]


def _best(space: Space, aims: Sequence[Aim], params: Array, count: int) -> Array:
    anchors_wh_px, scores = space.anchors_wh_px(params), np.zeros(params.shape[1])
    for aim in aims:
        for weight, quality, _ in _terms(space, aim, anchors_wh_px):
            scores += weight * (quality * aim.bins.weights).sum(axis=1)
    return params[:, np.argsort(-scores, kind="stable")[:count]]


def _climb(space: Space, aims: Sequence[Aim], params: Array, first_step: float, steps: int) -> Array:
    """Resilient propagation: only the slope's sign is used, which suits a score that is full of kinks."""
    params = space.clip(params)
    step, heading = np.full_like(params, first_step), np.zeros_like(params)
    for _ in range(steps):
        anchors_wh_px = space.anchors_wh_px(params)
        slope = sum(_slope(space, aim, anchors_wh_px) for aim in aims)
        wanted = np.sign(np.einsum("sap,san->pn", space.matrix, slope))
        agreement = wanted * heading
        step = np.minimum(step * np.where(agreement < 0, 0.6, 1 + 0.25 * agreement), 2 * first_step)
        heading = wanted
        params = space.clip(params + heading * step)
    return params


def _terms(space: Space, aim: Aim, anchors_wh_px: Array) -> list[tuple[float, Array, Array]]:
    """(weight, quality, anchor index) for each box's best anchor, and for its rival if that counts."""
    quality = aim.quality(anchors_wh_px[..., None], aim.bins.wh_px, space.strides_px[:, None, None])
    weights = [1.0, -aim.rival_weight] if aim.rival_weight and len(quality) > 1 else [1.0]
    return [(aim.weight * weight, *top) for weight, top in zip(weights, leaders(quality, len(weights)))]


def _slope(space: Space, aim: Aim, anchors_wh_px: Array) -> Array:
    """How the score changes with each anchor side. Nudges as wide as a bin smooth the bins away."""
    (_, anchors, starts), bins = anchors_wh_px.shape, aim.bins
    nudges = np.exp(0.5 * bins.log_width * np.array([[1, -1, 0, 0], [0, 0, 1, -1]], np.float32))
    slope = np.zeros((2, anchors * starts))
    for weight, _, index in _terms(space, aim, anchors_wh_px):
        slot = index * starts + np.arange(starts)[:, None]
        chosen_wh_px = anchors_wh_px.reshape(2, -1).take(slot, axis=1)
        nudged_wh_px = chosen_wh_px[:, None] * nudges[:, :, None, None]
        quality = aim.quality(nudged_wh_px, bins.wh_px, space.strides_px.take(index))
        for side, gain in enumerate((quality[::2] - quality[1::2]) * bins.weights):
            slope[side] += weight * np.bincount(slot.ravel(), gain.ravel(), anchors * starts)
    return slope.reshape(anchors_wh_px.shape) / bins.log_width


def pair_space(bands_px: Array, max_aspect: float = MAX_ASPECT) -> Space:
    """Parameters are each anchor's log size, held to its column of `bands_px`, then its log root aspect."""
    count = bands_px.shape[1]
    eye, aspect = np.eye(count), np.full(count, np.log(max_aspect) / 2)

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
