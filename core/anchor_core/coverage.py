"""For anchor-free heads: which boxes the grid cannot serve, and what would clear them. Geometry only."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array
from anchor_core.resize import Resize

WORRYING_SHARE, CLEARED_SHARE = 0.15, 0.05
MAX_INPUT_PX = 4096
FINEST_STRIDE_PX, COARSEST_STRIDE_PX = 4, 64  # P2 and P6


@dataclass(frozen=True)
class Grid:
    strides_px: tuple[float, ...]
    input_px: int
    reach_strides: float  # the farthest that an edge can lie from its point

    @property
    def reach_px(self) -> float:
        return 2 * self.reach_strides * max(self.strides_px)

    @property
    def cells(self) -> float:
        return sum((self.input_px / stride) ** 2 for stride in self.strides_px)


@dataclass(frozen=True)
class Setting:
    grid: Grid
    too_small: int  # boxes with a side under the finest stride
    too_large: int  # boxes with a side beyond reach

    @property
    def missed(self) -> int:
        return self.too_small + self.too_large


@dataclass(frozen=True)
class Coverage:
    boxes: int
    present: Setting
    missed_by_class: dict[str, tuple[int, int]]  # (missed, all), most missed first
    options: tuple[Setting, ...]  # those that miss fewer, cheapest in pixels first

    @property
    def recommended(self) -> Setting | None:
        """The cheapest option that clears the boxes, or else the best, if enough are missed to matter."""
        if self.present.missed <= WORRYING_SHARE * self.boxes:
            return None
        return min(
            self.options, key=lambda option: max(option.missed, CLEARED_SHARE * self.boxes), default=None
        )


def cover(grid: Grid, boxes: Boxes, max_input_px: int = MAX_INPUT_PX) -> Coverage:
    unit_wh = Resize("letterbox", (1, 1)).plain_px(boxes)
    short, long = np.minimum(*unit_wh), np.maximum(*unit_wh)

    def misses(grid: Grid) -> tuple[Array, Array]:
        # The slack is for labels' rounding: a box of exactly one stride is not under it.
        return short * grid.input_px < min(
            grid.strides_px
        ) - 0.02, long * grid.input_px > grid.reach_px + 0.02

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
            wanted = math.ceil(min(each.strides_px) / np.quantile(short, CLEARED_SHARE / 2) / step_px)
            wanted_px = max(grid.input_px, min(wanted, max_input_px // step_px) * step_px)
        else:
            wanted_px = min(
                grid.input_px, each.reach_px / np.quantile(long, 1 - CLEARED_SHARE / 2) // step_px * step_px
            )
        grids.append(replace(each, input_px=int(wanted_px)))
    options = [option for option in map(setting, dict.fromkeys(grids)) if option.missed < present.missed]

    totals = np.bincount(boxes.class_index)
    missed = np.bincount(boxes.class_index, np.logical_or(*misses(grid))).astype(int)
    ranked = [number for number in np.argsort(-missed, kind="stable") if missed[number]]
    by_class = {boxes.class_names[number]: (int(missed[number]), int(totals[number])) for number in ranked}
    return Coverage(
        len(boxes), present, by_class, tuple(sorted(options, key=lambda option: option.grid.input_px))
    )
