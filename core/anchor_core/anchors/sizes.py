"""Sizes in pixels times ratios, with a list of each for every level, as in torchvision and Detectron2."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from anchor_core.anchors.family import Recipe, Task, nearest_order
from anchor_core.anchors.levels import Level
from anchor_core.anchors.scales import Cell, ScalesRatios
from anchor_core.geometry import Array

Rows = tuple[tuple[float, ...], ...]

# The last anchor's centre can lie a whole cell from the image's edge. On coarse levels it can lie half a
# cell more, where strides are worked out from the maps and rounded down.
FINEST_COVER_CELLS, COARSER_COVER_CELLS = 2, 3
MIN_SHORT_SIDE_PX = 1.05  # thinner anchors round to nothing
SIZE_DECIMALS = 1


@dataclass(frozen=True)
class SizesRatios:
    """A size is the root of area, and a ratio height over width. All levels have equal counts."""

    strides_px: tuple[float, ...]
    sizes_px: Rows
    ratios: Rows
    cell: Cell = Cell()
    has_even_sides: bool = False  # half-sides are rounded

    takes: ClassVar[tuple[str, ...]] = ScalesRatios.takes

    @property
    def levels(self) -> tuple[Level, ...]:
        shapes = _even_px if self.has_even_sides else lambda *rows: self.cell.sizes_px(1, *rows)
        return self.cell.levels(self.strides_px, list(map(shapes, self.sizes_px, self.ratios)))

    def is_recounted(self, recipe: Recipe) -> bool:
        return self._in_strides().is_recounted(recipe)

    def paired_with(self, old: SizesRatios) -> SizesRatios:
        def paired(new: Rows, earlier: Rows) -> Rows:
            return tuple(nearest_order(a, b) if len(a) == len(b) else a for a, b in zip(new, earlier))

        sizes_px, ratios = paired(self.sizes_px, old.sizes_px), paired(self.ratios, old.ratios)
        return replace(self, sizes_px=sizes_px, ratios=ratios)

    def fitted(self, task: Task) -> SizesRatios:
        """One head serves every level, so all get the same ratios, and sizes that follow their strides."""
        best = self._in_strides().fitted(task)
        short_shares = np.sqrt(np.minimum(best.ratios, np.reciprocal(best.ratios)))
        sizes_px = np.outer(self.strides_px, best.scales)
        sizes_px[0] *= max(1, MIN_SHORT_SIDE_PX / short_shares.min() / sizes_px[0, 0])
        fitted = self._with(sizes_px, best.ratios)
        if fitted.covers_every_pixel:
            return fitted
        # One more pixel on each side outlasts the rounding.
        sizes_px[-1, -1] = (fitted._cover_px()[-1] + 2) / short_shares.max()
        return self._with(sizes_px, best.ratios)

    @property
    def covers_every_pixel(self) -> bool:
        """A box that overlaps no anchor ties with them all, and these trainers then make all positive."""
        widest_px = [max(map(min, level.anchors_px)) for level in self.levels]
        return any(own_px >= needed_px for own_px, needed_px in zip(widest_px, self._cover_px()))

    def _cover_px(self) -> list[float]:
        finest_px = self.strides_px[0]
        return [
            px * (FINEST_COVER_CELLS if px == finest_px else COARSER_COVER_CELLS) for px in self.strides_px
        ]

    def _in_strides(self) -> ScalesRatios:
        scales = tuple(size_px / self.strides_px[0] for size_px in self.sizes_px[0])
        return ScalesRatios(self.strides_px, self.strides_px, scales, self.ratios[0], cell=self.cell)

    def _with(self, sizes_px: Array, ratios: tuple[float, ...]) -> SizesRatios:
        rows = tuple(map(tuple, sizes_px.round(SIZE_DECIMALS).tolist()))
        return replace(self, sizes_px=rows, ratios=(ratios,) * len(rows))


def _even_px(sizes_px: tuple[float, ...], ratios: tuple[float, ...]) -> Array:
    """In single precision and in torchvision's order of operations, which decide the halves."""
    root = np.sqrt(np.array(ratios, np.float32))
    wh_px = np.array([1 / root, root])[:, :, None] * np.array(sizes_px, np.float32)
    return np.asarray(2 * (wh_px / 2).round().reshape(2, -1))
