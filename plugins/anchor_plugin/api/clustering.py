"""Anchors for a dataset, with no config."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anchor_adapters.files import Paths, as_paths
from anchor_adapters.framework import DEFAULT_IMGSZ
from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_adapters.registry import read_datasets
from anchor_core import AnchorError, Array, FreePairs, Level, Mode, Pair, Recipe, Resize
from anchor_core.anchors.family import Task
from anchor_core.anchors.levels import all_anchors
from anchor_core.anchors.presets import PRESETS
from anchor_core.anchors.scales import ScalesRatios
from anchor_core.errors import BadOption
from anchor_core.fitting.cluster import cluster, counts_by_size, deal, equal_counts, mean_quality
from anchor_core.fitting.search import Aim, Algorithm, Assign, Bins, Objective
from anchor_core.geometry import as_wh
from anchor_core.matching.grid_iou import GridIou
from anchor_plugin.options import EXPECTED_BY_FIT, checked, file_errors, refuse_idle, require_recipe
from anchor_plugin.render.progress import Progress
from anchor_plugin.results import DataSummary, Fit, Sweep

DEFAULT_K = 9
RPN_POSITIVE_IOU = 0.7
PAIR_STRIDES_PX, PYRAMID_STRIDES_PX = (8, 16, 32), (4, 8, 16, 32, 64)


@partial(checked, expected=EXPECTED_BY_FIT)
def fit(
    data: Paths | Array,
    *,
    k: int | None = None,
    family: str = "pairs",
    num_scales: int | None = None,
    num_ratios: int | None = None,
    imgsz: int | tuple[int, int] = DEFAULT_IMGSZ,
    resize: Mode = "letterbox",
    objective: Objective = "iou",
    algorithm: Algorithm = "search",
    assign: Assign | None = None,
    strides: Sequence[int] = (),
    compare: str | None = None,
    include_ignored: bool = False,
    seed: int = 0,
) -> Fit:
    """Cluster boxes for the best score, with no detector in mind.

    Args:
        data: Datasets to pool, or an (n, 2) array of widths and heights in input pixels.
        k: How many pairs. The default is 9.
        family: YOLO's "pairs", or Faster R-CNN's "scales-ratios".
        num_scales: For scales and ratios: how many scales. The default is 1.
        num_ratios: How many ratios. The default is 3.
        imgsz: The network's input size, as one side or as (width, height).
        resize: How images reach that size: "letterbox", "stretch" or "keep-ratio".
        objective: For pairs: mean "iou", or YOLOv5's "ratio" fitness.
        algorithm: For pairs: "kmeans" is the textbook recipe.
        assign: Also deal the pairs out to heads: in counts by "size", or in equal shares by "area".
        strides: Of those heads, or of the scales and ratios' levels.
        compare: A preset to score on the same boxes.
        include_ignored: Count difficult, crowd and ignored boxes.
        seed: For the search.
    """
    recipe = Recipe(k, algorithm, assign or "stride", num_scales, num_ratios, seed)
    if family == "pairs":
        refuse_idle(recipe, FreePairs.takes, "pairs, without --family scales-ratios")
        [result] = _fit_pairs([k or DEFAULT_K], locals())
        return result
    strides_px = tuple(sorted(strides or PYRAMID_STRIDES_PX))
    stock = ScalesRatios(strides_px, strides_px, (8,), (0.5, 1, 2))
    require_recipe(recipe, stock)
    if assign or objective != "iou":
        raise BadOption("--assign and --objective do not apply to scales and ratios: leave them out")
    wh_px, summary = _read(data, Resize(resize, _size_px(imgsz)), include_ignored)
    rule = GridIou(RPN_POSITIVE_IOU)
    aim = Aim(rule.quality(stock.levels), Bins.of(wh_px))
    fitted = stock.fitted(Task(recipe, rule, (aim,), wh_px, _size_px(imgsz)))
    settings = {"scales": fitted.scales, "ratios": fitted.ratios, "strides": strides_px}
    result = _scored(all_anchors(fitted.levels), wh_px, summary, compare)
    return replace(result, levels=fitted.levels, settings=settings)


@partial(checked, expected=EXPECTED_BY_FIT)
def sweep(
    data: Paths | Array,
    ks: Sequence[int],
    *,
    imgsz: int | tuple[int, int] = DEFAULT_IMGSZ,
    resize: Mode = "letterbox",
    objective: Objective = "iou",
    algorithm: Algorithm = "search",
    assign: Assign | None = None,
    strides: Sequence[int] = (),
    compare: str | None = None,
    include_ignored: bool = False,
    seed: int = 0,
) -> Sweep:
    """Pairs for each of `ks`, reading the data once. The keywords are those of `fit`."""
    if not ks:
        raise BadOption("give a rising range of k, such as 3-12")
    return Sweep({len(each.anchors): each for each in _fit_pairs(sorted(ks), locals())})


def _fit_pairs(ks: Sequence[int], keywords: Mapping[str, Any]) -> list[Fit]:
    method = {name: keywords[name] for name in ("algorithm", "objective", "seed")}
    assign, strides_px = keywords["assign"], sorted(keywords["strides"] or PAIR_STRIDES_PX)
    if method["algorithm"] == "kmeans" and method["objective"] != "iou":
        raise BadOption("k-means has its own distance, 1 - IoU: leave out --objective or --algorithm")
    if keywords["strides"] and not assign:
        raise BadOption("--strides does not apply to pairs without --assign: give both, or neither")
    if assign:
        require_recipe(Recipe(ks[0]), FreePairs(tuple(Level(stride_px, ()) for stride_px in strides_px)))
    resize = Resize(keywords["resize"], _size_px(keywords["imgsz"]))
    wh_px, summary = _read(keywords["data"], resize, keywords["include_ignored"])
    fits = []
    for k in ks:
        anchors = cluster(wh_px, k, resize.input_wh_px, **method)
        counts = counts_by_size(anchors, strides_px) if assign == "size" else equal_counts(k, len(strides_px))
        levels = deal(anchors, strides_px, counts) if assign else ()
        fits.append(replace(_scored(anchors, wh_px, summary, keywords["compare"]), levels=levels))
    return fits


def _scored(anchors: tuple[Pair, ...], wh_px: Array, summary: DataSummary | None, preset: str | None) -> Fit:
    compared = {preset: mean_quality(all_anchors(PRESETS[preset]), wh_px, "iou")} if preset else {}
    iou, ratio = mean_quality(anchors, wh_px, "iou"), mean_quality(anchors, wh_px, "ratio")
    return Fit(anchors, iou, ratio, (), {}, compared, summary, wh_px)


def _size_px(imgsz: int | tuple[int, int]) -> Pair:
    width, height = np.broadcast_to(imgsz, 2).tolist()
    return width, height


@file_errors()
def _read(data: Paths | Array, resize: Resize, include_ignored: bool) -> tuple[Array, DataSummary | None]:
    if not isinstance(data, np.ndarray):
        options = ReadOptions(resize.needs_image_sizes, include_ignored, Progress())
        datasets = read_datasets(as_paths(data), options)
        return resize.plain_px(sound_boxes(datasets)), DataSummary.of(datasets)
    if include_ignored or resize.mode != "letterbox":
        raise BadOption("resize and include_ignored do not apply to sizes in input pixels: leave them out")
    if data.shape[1:] != (2,) or data.dtype.kind not in "iuf":
        raise BadOption(f"expected an (n, 2) array of widths and heights, not {data.dtype} {data.shape}")
    wh_px = as_wh(data)
    usable = (np.minimum(*wh_px) > 0) & (np.maximum(*wh_px) < np.inf)
    if not usable.any():
        raise AnchorError("no box has a positive width and height")
    wh_px = wh_px.compress(usable, axis=1)
    if np.median(np.maximum(*wh_px)) <= 1:
        raise BadOption(
            "these sizes look like shares of the image: multiply them by its size in input pixels"
        )
    return wh_px, None
