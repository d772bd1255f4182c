"""Augmentations, crops and padding, as their effect on box sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchor_core.geometry import Array, Pair, as_wh
from anchor_core.sizing.resize import Step, View, scale_factor

CROP_TRIES = 50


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


@dataclass(frozen=True)
class Expand:
    ratio_range: Pair

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        canvas_wh = view.image_wh * view.uniform(rng, *self.ratio_range)
        return view.cropped(view.uniform(rng, rows=2) * (view.image_wh - canvas_wh), canvas_wh)


@dataclass(frozen=True)
class Pad:
    size_px: Pair | None  # None pads to a square

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        least_wh = as_wh(self.size_px) if self.size_px else np.maximum(*view.image_wh)
        return replace(view, image_wh=np.maximum(view.image_wh, least_wh))


@dataclass(frozen=True)
class MinSize:
    wh_px: Pair

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        return view.keeping(np.asarray((view.wh > as_wh(self.wh_px)).all(axis=0)))


@dataclass(frozen=True)
class RandomCrop:
    size: Pair
    crop_type: str
    clips_boxes: bool

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        size, draw = as_wh(self.size), view.uniform(rng, rows=2)
        if self.crop_type == "absolute_range":
            low, high = (np.minimum(view.image_wh, side) for side in self.size)
            window_wh = low + draw * (high - low)
        elif self.crop_type == "relative_range":  # the only one given as (height, width)
            window_wh = view.image_wh * (size[::-1] + draw * (1 - size[::-1]))
        else:
            wanted_wh = size * view.image_wh if self.crop_type == "relative" else size
            window_wh = np.minimum(view.image_wh, wanted_wh)
        cut = view.cropped(view.uniform(rng, rows=2) * (view.image_wh - window_wh), window_wh)
        return cut if self.clips_boxes else replace(cut, wh=view.wh * (cut.wh > 0))


@dataclass(frozen=True)
class MinIouCrop:
    """SSD's crop. Each threshold that some try meets for all of an image's boxes is as likely as no crop."""

    min_ious: tuple[float, ...]
    min_share: float

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        first = np.flatnonzero(np.diff(view.image_index, prepend=-1))
        image_wh = view.image_wh[:, None, first]
        draws = rng.random((2, CROP_TRIES, len(first)), np.float32)
        wh = image_wh * (self.min_share + (1 - self.min_share) * draws)
        xy = (image_wh - wh) * rng.random(wh.shape, np.float32)
        tries = zip(xy.swapaxes(0, 1), wh.swapaxes(0, 1))
        worst_iou = np.array([self._worst_iou(view, first, *tried) for tried in tries])
        meets = worst_iou >= np.array([0, *self.min_ious])[:, None, None]  # (threshold, try, image)
        lots = rng.random((len(meets) + 1, len(first)))
        lots[:-1] *= meets.any(axis=1)
        threshold, images = lots.argmax(axis=0), np.arange(len(first))
        chosen = meets[np.minimum(threshold, len(meets) - 1), :, images].argmax(axis=1)
        origin_xy, window_wh = (values[:, chosen, images][:, view.image_index] for values in (xy, wh))
        cut = view.cropped(origin_xy, window_wh).keeping(_centred(view, origin_xy, window_wh))
        return cut.where((threshold < len(meets))[view.image_index], view)

    @staticmethod
    def _worst_iou(view: View, first: Array, xy: Array, wh: Array) -> Array:
        """Per image, or -1 where the try is refused."""
        is_squarish = np.maximum(*wh) <= 2 * np.minimum(*wh)
        xy, wh = xy.take(view.image_index, axis=1), wh.take(view.image_index, axis=1)
        w, h = np.maximum(np.minimum(view.xy + view.wh, xy + wh) - np.maximum(view.xy, xy), 0)
        iou = w * h / (view.wh[0] * view.wh[1] + wh[0] * wh[1] - w * h)
        holds_a_box = np.logical_or.reduceat(_centred(view, xy, wh), first)
        return np.where(is_squarish & holds_a_box, np.minimum.reduceat(iou, first), -1)


def max_aspect(steps: Sequence[Step]) -> float:
    """Thinner boxes than this never pass these steps."""
    limits = [step.max_aspect for step in steps if isinstance(step, Affine)]
    limits += [max(map(max_aspect, step.branches)) for step in steps if isinstance(step, OneOf)]
    return min(limits, default=np.inf)


def _centred(view: View, xy: Array, wh: Array) -> Array:
    x, y = np.abs(view.xy + view.wh / 2 - xy - wh / 2) < wh / 2
    inside: Array = x & y
    return inside
