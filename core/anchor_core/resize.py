"""Box sizes as the network sees them: the plain resize, and the spread that augmentation adds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Literal

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array, Pair, as_wh

Mode = Literal["stretch", "letterbox", "either-way"]  # the last letterboxes with long side to long side

MIN_DRAWS = 30_000


@dataclass(frozen=True)
class View:
    """One box per column, on its image as augmentation has left it so far. All (2, n), in pixels."""

    xy: Array
    wh: Array
    image_wh: Array

    def scaled(self, factor: Array) -> View:
        return View(self.xy * factor, self.wh * factor, self.image_wh * factor)

    def cropped(self, origin_xy: Array, image_wh: Array) -> View:
        """Cut out a window. It may reach past the image, which pads."""
        start = np.clip(self.xy - origin_xy, 0, image_wh)
        end = np.clip(self.xy + self.wh - origin_xy, 0, image_wh)
        return View(start, end - start, np.broadcast_to(image_wh, self.wh.shape))

    def where(self, chosen: Array, other: View) -> View:
        return View(
            np.where(chosen, self.xy, other.xy),
            np.where(chosen, self.wh, other.wh),
            np.where(chosen, self.image_wh, other.image_wh),
        )


Step = Callable[[View, np.random.Generator], View]


def scale_factor(mode: Mode, image_wh_px: Array, target_wh_px: Array) -> Array:
    if mode == "either-way":
        long_px, short_px = np.maximum(*image_wh_px), np.minimum(*image_wh_px)
        factor: Array = np.minimum(np.maximum(*target_wh_px) / long_px, np.minimum(*target_wh_px) / short_px)
        return factor
    factor = target_wh_px / image_wh_px
    return factor if mode == "stretch" else np.minimum(*factor)


@dataclass(frozen=True)
class Scale:
    """Resize to one of `sizes_px`, chosen at random."""

    mode: Mode
    sizes_px: tuple[Pair, ...]

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        choice = rng.integers(len(self.sizes_px), size=view.wh.shape[1])
        return view.scaled(scale_factor(self.mode, view.image_wh, as_wh(self.sizes_px)[:, choice]))


@dataclass(frozen=True)
class Resize:
    mode: Mode
    input_wh_px: Pair
    training: tuple[Step, ...] = ()  # from the original image to the network; empty means the plain resize
    min_side_px: float = 1.0  # training drops thinner boxes

    @property
    def needs_image_sizes(self) -> bool:
        return self.mode != "stretch"

    @property
    def largest_wh_px(self) -> Pair:
        return (max(self.input_wh_px),) * 2 if self.mode == "either-way" else self.input_wh_px

    def plain_px(self, boxes: Boxes) -> Array:
        """Sizes without augmentation, (2, n)."""
        target_wh_px = as_wh(self.input_wh_px)
        if self.needs_image_sizes:
            target_wh_px = boxes.image_wh_px * scale_factor(self.mode, boxes.image_wh_px, target_wh_px)
        wh_px: Array = boxes.wh_share * target_wh_px
        return wh_px

    def training_px(self, boxes: Boxes, seed: int) -> tuple[Array, Array]:
        """Sizes drawn as training would see them, and the box that each came from."""
        rng = np.random.default_rng(seed)
        source = np.tile(np.arange(len(boxes)), -(-MIN_DRAWS // len(boxes)))
        # Unit images make the draws the same whether or not the label format gave image sizes.
        image_wh = boxes.image_wh_px if self.needs_image_sizes else np.ones_like(boxes.image_wh_px)
        image_wh = image_wh.take(source, axis=1)
        wh = boxes.wh_share.take(source, axis=1) * image_wh
        view = View(rng.random(wh.shape, np.float32) * (image_wh - wh), wh, image_wh)
        for step in self.training or [Scale(self.mode, (self.input_wh_px,))]:
            view = step(view, rng)
        kept = np.flatnonzero(np.minimum(*view.wh) >= self.min_side_px)
        return view.wh.take(kept, axis=1).astype(np.float32), source[kept]
