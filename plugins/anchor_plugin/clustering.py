"""`fit`: anchors for a dataset, with no config."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_core.assign import Assign, counts_by_size, deal, equal_counts
from anchor_core.bins import Bins
from anchor_core.cluster import Algorithm, Objective, cluster, mean_quality
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array, Pair, as_wh, by_area
from anchor_core.grid import GridIou
from anchor_core.levels import Level
from anchor_core.recipe import Recipe
from anchor_core.resize import Mode, Resize
from anchor_core.scales import ScalesRatios
from anchor_plugin.choices import DEFAULT_IMGSZ, require_choices, require_sizes
from anchor_plugin.progress import Progress
from anchor_plugin.sources import Paths, file_errors, read_datasets
from anchor_plugin.verdict import DataSummary, levels_dict

DEFAULT_K = 9
DEFAULT_STRIDES_PX = {"pairs": (8, 16, 32), "scales-ratios": (4, 8, 16, 32, 64)}


@dataclass(frozen=True)
class Fit:
    anchors: tuple[Pair, ...]  # smallest first
    mean_iou: float
    ratio_fitness: float
    levels: tuple[Level, ...]  # empty for pairs without `assign`
    settings: dict[str, tuple[float, ...]]  # scales, ratios (height over width) and strides; empty for pairs
    data: DataSummary | None  # None for boxes in memory

    def to_dict(self) -> dict[str, Any]:
        return {
            "anchors": self.anchors,
            "mean_iou": self.mean_iou,
            "ratio_fitness": self.ratio_fitness,
            **(levels_dict(self.levels) if self.levels else {}),
            **self.settings,
            "data": self.data and self.data.to_dict(),
        }


@file_errors()
def fit(
    data: Paths | Array,
    *,
    family: str = "pairs",
    k: int | None = None,
    num_scales: int | None = None,
    num_ratios: int | None = None,
    imgsz: int | tuple[int, int] = DEFAULT_IMGSZ,
    resize: Mode = "letterbox",
    objective: Objective = "iou",
    algorithm: Algorithm = "search",
    assign: Assign | None = None,
    strides: Sequence[int] = (),
    include_ignored: bool = False,
    seed: int = 0,
) -> Fit:
    """Cluster datasets, or an (n, 2) array of widths and heights that are already in input pixels."""
    require_choices(
        family=family, resize=resize, objective=objective, algorithm=algorithm, assign=assign, seed=seed
    )
    input_wh_px = (imgsz, imgsz) if isinstance(imgsz, int) else imgsz
    require_sizes(input_wh_px, strides)
    if algorithm == "kmeans" and objective != "iou":
        raise AnchorError("k-means has its own distance, 1 - IoU: leave out --objective or --algorithm")
    strides = sorted(strides or DEFAULT_STRIDES_PX[family])
    if isinstance(data, np.ndarray):
        wh_px, summary = _usable(data), None
    else:
        rule = Resize(resize, input_wh_px)
        datasets = read_datasets(data, ReadOptions(rule.needs_image_sizes, include_ignored, Progress()))
        wh_px, summary = rule.plain_px(sound_boxes(datasets)), DataSummary.of(datasets)

    settings: dict[str, tuple[float, ...]] = {}
    levels: tuple[Level, ...] = ()
    if family == "scales-ratios":
        recipe = Recipe(k, algorithm, assign or "stride", seed, num_scales, num_ratios)
        form = recipe.form(ScalesRatios(tuple(strides), tuple(strides), (8,), (0.5, 1, 2)))
        fitted = form.fitted(GridIou(), Bins.of(wh_px), input_wh_px, min_share=0, seed=seed)
        assert isinstance(fitted, ScalesRatios)
        settings, levels = (
            {"scales": fitted.scales, "ratios": fitted.ratios, "strides": fitted.strides_px},
            fitted.levels,
        )
        anchors = by_area(pair for level in levels for pair in level.anchors_px)
    elif num_scales or num_ratios:
        raise AnchorError("--num-scales and --num-ratios need --family scales-ratios")
    else:
        k = DEFAULT_K if k is None else k
        anchors = cluster(wh_px, k, input_wh_px, algorithm=algorithm, objective=objective, seed=seed)
        if assign:
            counts = counts_by_size(anchors, strides) if assign == "size" else equal_counts(k, len(strides))
            levels = deal(anchors, strides, counts)
    return Fit(
        anchors,
        mean_quality(anchors, wh_px, "iou"),
        mean_quality(anchors, wh_px, "ratio"),
        levels,
        settings,
        summary,
    )


def _usable(sizes_px: Array) -> Array:
    if sizes_px.shape[1:] != (2,):
        raise AnchorError(
            f"expected an (n, 2) array of widths and heights, not one of shape {sizes_px.shape}"
        )
    wh_px = as_wh(sizes_px)
    usable = (np.minimum(*wh_px) > 0) & (np.maximum(*wh_px) < np.inf)
    if not usable.any():
        raise AnchorError("no box has a positive width and height")
    return wh_px.compress(usable, axis=1)
