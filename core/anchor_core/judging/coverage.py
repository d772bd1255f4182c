"""For anchor-free heads: which boxes the grid cannot serve, and what would clear them. Geometry only."""

import math
from dataclasses import replace

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array
from anchor_core.judging.decision import Coverage, Grid, Setting
from anchor_core.judging.policy import POLICY
from anchor_core.sizing.resize import Resize

FINEST_STRIDE_PX, COARSEST_STRIDE_PX = 4, 64  # P2 and P6
ROUNDING_PX = 0.02  # labels are rounded, and a box of exactly one stride is not under it


def cover(grid: Grid, boxes: Boxes, max_input_px: int = POLICY.max_input_px) -> Coverage:
    unit_wh = Resize("letterbox", (1, 1)).plain_px(boxes)
    short, long = np.minimum(*unit_wh), np.maximum(*unit_wh)

    def misses(grid: Grid) -> tuple[Array, Array]:
        is_small = short * grid.input_px < min(grid.strides_px) - ROUNDING_PX
        return is_small, long * grid.input_px > grid.reach_px + ROUNDING_PX

    def setting(grid: Grid) -> Setting:
        small, large = misses(grid)
        return Setting(grid, int(small.sum()), int((large & ~small).sum()))

    present, finest_px, step_px = setting(grid), min(grid.strides_px), max(grid.strides_px)
    heads = [grid.strides_px]
    if present.too_small and finest_px > FINEST_STRIDE_PX:
        heads.append((finest_px / 2, *grid.strides_px))
    if present.too_large and step_px < COARSEST_STRIDE_PX:
        heads.append((*grid.strides_px, step_px * 2))
    grids = [replace(grid, strides_px=strides_px) for strides_px in heads]
    for each in list(grids):
        if present.too_small >= present.too_large:
            wanted = math.ceil(min(each.strides_px) / np.quantile(short, POLICY.cleared_share / 2) / step_px)
            wanted_px = max(grid.input_px, min(wanted, max_input_px // step_px) * step_px)
        else:
            reached_px = each.reach_px / np.quantile(long, 1 - POLICY.cleared_share / 2)
            wanted_px = min(grid.input_px, reached_px // step_px * step_px)
        grids.append(replace(each, input_px=int(wanted_px)))
    options = [option for option in map(setting, dict.fromkeys(grids)) if option.missed < present.missed]

    totals = np.bincount(boxes.class_index)
    missed = np.bincount(boxes.class_index, np.logical_or(*misses(grid))).astype(int)
    ranked = [number for number in np.argsort(-missed, kind="stable") if missed[number]]
    by_class = {boxes.class_names[number]: (int(missed[number]), int(totals[number])) for number in ranked}
    options.sort(key=lambda option: option.grid.input_px)
    return Coverage(len(boxes), present, by_class, tuple(options))
