"""The results of `fit` and `sweep`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchor_core.geometry import Array, Pair
from anchor_core.levels import Level
from anchor_plugin.verdict import DataSummary, levels_dict


@dataclass(frozen=True)
class Fit:
    anchors: tuple[Pair, ...]  # smallest first
    mean_iou: float
    ratio_fitness: float
    levels: tuple[Level, ...]  # empty for pairs without `assign`
    settings: dict[str, tuple[float, ...]]  # scales, ratios (height over width) and strides; empty for pairs
    compared: dict[str, float]  # a preset's mean IoU on the same boxes
    data: DataSummary | None  # None for boxes in memory
    wh_px: Array = field(compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "anchors": self.anchors,
            "mean_iou": self.mean_iou,
            "ratio_fitness": self.ratio_fitness,
            **(levels_dict(self.levels) if self.levels else {}),
            **self.settings,
            "compared": self.compared,
            "data": self.data and self.data.to_dict(),
        }


@dataclass(frozen=True)
class Sweep:
    fits: dict[int, Fit]

    @property
    def suggested_k(self) -> int:
        """The elbow: where mean IoU stands highest above the straight line from the first k to the last."""
        ks, ious = list(self.fits), [fit.mean_iou for fit in self.fits.values()]
        return ks[int(np.argmax(ious - np.interp(ks, [ks[0], ks[-1]], [ious[0], ious[-1]])))]

    @property
    def suggested(self) -> Fit:
        return self.fits[self.suggested_k]

    def to_dict(self) -> dict[str, Any]:
        curve = [{"k": k, "mean_iou": fit.mean_iou, "anchors": fit.anchors} for k, fit in self.fits.items()]
        return {**self.suggested.to_dict(), "suggested_k": self.suggested_k, "curve": curve}
