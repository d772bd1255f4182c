"""Many boxes as a few weighted points, so that fitting costs the same at any dataset size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchor_core.geometry import Array

FINEST_CELLS_PER_SIDE = 512


@dataclass(frozen=True)
class Bins:
    wh_px: Array  # (2, n): the geometric mean of each bin's boxes
    weights: Array  # sums to 1
    log_width: float

    @classmethod
    def of(cls, boxes_wh_px: Array) -> Bins:
        log_wh = np.log(boxes_wh_px, dtype=np.float32)
        span = float((log_wh.max(axis=1) - log_wh.min(axis=1)).max())
        return cls._gather(log_wh, None, max(span, 0.1) / FINEST_CELLS_PER_SIDE)

    def coarser(self, most: int) -> Bins:
        """At most `most` bins. Their width follows the spread, so narrow datasets keep their detail."""
        bins, log_wh = self, np.log(self.wh_px)
        while len(bins.weights) > most:
            growth = max(1.15, (len(bins.weights) / most) ** 0.5)
            bins = self._gather(log_wh, self.weights, bins.log_width * growth)
        return bins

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
