"""`fit`: anchors for a dataset, with no config."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_core.assign import Assign, counts_by_size, deal, equal_counts
from anchor_core.bins import Bins
from anchor_core.cluster import MAX_ANCHORS, Algorithm, Objective, cluster, mean_quality
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array, as_wh
from anchor_core.grid import GridIou
from anchor_core.levels import Level, all_anchors
from anchor_core.presets import PRESETS
from anchor_core.recipe import Recipe
from anchor_core.resize import Mode, Resize
from anchor_core.scales import ScalesRatios
from anchor_plugin.choices import DEFAULT_IMGSZ, require_choices, require_sizes
from anchor_plugin.fits import Fit, Sweep
from anchor_plugin.progress import Progress
from anchor_plugin.sources import Paths, file_errors, read_datasets
from anchor_plugin.verdict import DataSummary

DEFAULT_K = 9
DEFAULT_STRIDES_PX = {"pairs": (8, 16, 32), "scales-ratios": (4, 8, 16, 32, 64)}


@dataclass(frozen=True)
class FitOptions:
    """The keywords of `fit` and `sweep`. They are the command's flags."""

    family: str = "pairs"
    num_scales: int | None = None
    num_ratios: int | None = None
    imgsz: int | tuple[int, int] = DEFAULT_IMGSZ
    resize: Mode = "letterbox"
    objective: Objective = "iou"
    algorithm: Algorithm = "search"
    assign: Assign | None = None
    strides: Sequence[int] = ()
    compare: str | None = None
    include_ignored: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        chosen = {
            name: getattr(self, name) for name in ("family", "resize", "objective", "algorithm", "assign")
        }
        require_choices(seed=self.seed, preset=self.compare, **chosen)
        require_sizes(self.input_wh_px, self.strides)
        if self.algorithm == "kmeans" and self.objective != "iou":
            raise AnchorError("k-means has its own distance, 1 - IoU: leave out --objective or --algorithm")
        if self.family == "pairs" and (self.num_scales or self.num_ratios):
            raise AnchorError("--num-scales and --num-ratios need --family scales-ratios")

    @property
    def input_wh_px(self) -> tuple[int, int]:
        return (self.imgsz, self.imgsz) if isinstance(self.imgsz, int) else self.imgsz


def fit(data: Paths | Array, *, k: int | None = None, **options: Any) -> Fit:
    """Cluster datasets, or an (n, 2) array of widths and heights that are already in input pixels."""
    chosen = FitOptions(**options)
    return _fit(*_read(data, chosen), k, chosen)


def sweep(data: Paths | Array, ks: Sequence[int], **options: Any) -> Sweep:
    """`fit` for each of `ks`, reading the data once."""
    if not ks or max(ks) > MAX_ANCHORS:
        raise AnchorError(f"give a rising range of k, such as 3-12, up to {MAX_ANCHORS}")
    chosen = FitOptions(**options)
    wh_px, summary = _read(data, chosen)
    return Sweep({k: _fit(wh_px, summary, k, chosen) for k in sorted(ks)})


def _fit(wh_px: Array, summary: DataSummary | None, k: int | None, o: FitOptions) -> Fit:
    strides_px = tuple(sorted(o.strides or DEFAULT_STRIDES_PX[o.family]))
    settings: dict[str, tuple[float, ...]] = {}
    levels: tuple[Level, ...] = ()
    if o.family == "scales-ratios":
        recipe = Recipe(k, o.algorithm, o.assign or "stride", o.seed, o.num_scales, o.num_ratios)
        form = recipe.form(ScalesRatios(strides_px, strides_px, (8,), (0.5, 1, 2)))
        fitted = form.fitted(GridIou(), Bins.of(wh_px), o.input_wh_px, min_share=0, seed=o.seed)
        assert isinstance(fitted, ScalesRatios)
        settings = {"scales": fitted.scales, "ratios": fitted.ratios, "strides": strides_px}
        levels = fitted.levels
        anchors = all_anchors(levels)
    else:
        k = DEFAULT_K if k is None else k
        anchors = cluster(wh_px, k, o.input_wh_px, algorithm=o.algorithm, objective=o.objective, seed=o.seed)
        if o.assign:
            counts = (
                counts_by_size(anchors, strides_px)
                if o.assign == "size"
                else equal_counts(k, len(strides_px))
            )
            levels = deal(anchors, strides_px, counts)
    compared = {name: mean_quality(all_anchors(PRESETS[name]), wh_px, "iou") for name in [o.compare] if name}
    iou, ratio = mean_quality(anchors, wh_px, "iou"), mean_quality(anchors, wh_px, "ratio")
    return Fit(anchors, iou, ratio, levels, settings, compared, summary, wh_px)


@file_errors()
def _read(data: Paths | Array, options: FitOptions) -> tuple[Array, DataSummary | None]:
    if isinstance(data, (list, tuple)) and not all(isinstance(each, (str, os.PathLike)) for each in data):
        raise AnchorError("give paths, or sizes as an (n, 2) NumPy array")
    if not isinstance(data, np.ndarray):
        resize = Resize(options.resize, options.input_wh_px)
        datasets = read_datasets(
            data, ReadOptions(resize.needs_image_sizes, options.include_ignored, Progress())
        )
        return resize.plain_px(sound_boxes(datasets)), DataSummary.of(datasets)
    if data.shape[1:] != (2,):
        raise AnchorError(f"expected an (n, 2) array of widths and heights, not one of shape {data.shape}")
    wh_px = as_wh(data)
    usable = (np.minimum(*wh_px) > 0) & (np.maximum(*wh_px) < np.inf)
    if not usable.any():
        raise AnchorError("no box has a positive width and height")
    return wh_px.compress(usable, axis=1), None
