"""Augmentations that several frameworks share, as their effect on box sizes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchor_core.geometry import Pair, as_wh
from anchor_core.resize import Step, View, scale_factor


@dataclass(frozen=True)
class OneOf:
    """Each image takes one branch of steps, by `odds`."""

    branches: tuple[tuple[Step, ...], ...]
    odds: tuple[float, ...]

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        choice = np.searchsorted(np.cumsum(self.odds) / sum(self.odds), view.uniform(rng))
        mixed = view
        for number, steps in enumerate(self.branches):
            taken = view
            for step in steps:
                taken = step(taken, rng)
            mixed = taken.where(choice == number, mixed)
        return mixed


@dataclass(frozen=True)
class Mosaic:
    """The image is fitted to `tile_wh_px` and put at one corner of a random point, on a canvas twice that."""

    tile_wh_px: Pair
    centre_range: Pair = (0.5, 1.5)

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        tile_wh = as_wh(self.tile_wh_px)
        view = view.scaled(scale_factor("letterbox", view.image_wh, tile_wh))
        corner_xy = view.uniform(rng, *self.centre_range, rows=2) * tile_wh
        corner_xy -= (view.uniform(rng, rows=2) < 0.5) * view.image_wh
        return view.cropped(-corner_xy, 2 * tile_wh)


@dataclass(frozen=True)
class Affine:
    """Zoom, turn, shear and shift. Boxes cut to under `min_area_share`, or to slivers, are dropped."""

    zoom_range: Pair
    shift_share: float = 0.0
    turn_degrees: float = 0.0
    shear_degrees: float = 0.0
    border_wh_px: Pair = (0, 0)  # added at each edge; negative after a mosaic
    min_side_px: float = 0.0
    min_area_share: float = 0.0
    max_aspect: float = np.inf

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        view = view.scaled(zoom := view.uniform(rng, *self.zoom_range))
        turn = np.radians(view.uniform(rng, -self.turn_degrees, self.turn_degrees))
        shear = np.tan(np.radians(view.uniform(rng, -self.shear_degrees, self.shear_degrees, rows=2)))
        wh = view.wh * np.abs(np.cos(turn)) + view.wh[::-1] * np.abs(np.sin(turn) + shear)
        output_wh = view.image_wh / zoom + 2 * as_wh(self.border_wh_px)
        shift_xy = view.uniform(rng, -self.shift_share, self.shift_share, rows=2) * output_wh
        cut = view.resized_boxes(wh).cropped((view.image_wh - output_wh) / 2 + shift_xy, output_wh)
        short, long = np.minimum(*cut.wh), np.maximum(*cut.wh)
        whole = short * long > self.min_area_share * view.wh[0] * view.wh[1]
        return cut.keeping(whole & (short > self.min_side_px) & (long / self.max_aspect < short))
