"""Box sizes as the network sees them: the plain resize, and the spread that augmentation adds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Literal

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array, Pair, as_wh

# `keep-ratio` letterboxes with long side to long side, and `native` leaves the image as it is.
Mode = Literal["stretch", "letterbox", "keep-ratio", "native"]

MIN_DRAWS = 30_000


@dataclass(frozen=True)
class View:
    """One box per column, on its image as augmentation has left it so far. A dropped box has no size."""

    xy: Array  # (2, n), in pixels, like the next two
    wh: Array
    image_wh: Array
    image_index: Array  # ascending
    cuts: bool = True  # or else a box that crosses a window's edge stays whole

    def uniform(self, rng: np.random.Generator, low: float = 0, high: float = 1, rows: int = 0) -> Array:
        """A random number for each image, or `rows` of them, repeated for each of its boxes."""
        images = self.image_index[-1] + 1
        draws = rng.random((rows, images) if rows else (images,), np.float32)
        return (low + (high - low) * draws).take(self.image_index, axis=-1)

    def scaled(self, factor: Array) -> View:
        return replace(self, xy=self.xy * factor, wh=self.wh * factor, image_wh=self.image_wh * factor)

    def cropped(self, origin_xy: Array, image_wh: Array) -> View:
        """Cut out a window. It may reach past the image, which pads."""
        start = np.clip(self.xy - origin_xy, 0, image_wh)
        wh = np.clip(self.xy + self.wh - origin_xy, 0, image_wh) - start
        cut = replace(self, xy=start, wh=wh, image_wh=np.broadcast_to(image_wh, wh.shape))
        if not self.cuts:
            cut = cut.resized_boxes(np.minimum(self.wh, image_wh))
        return cut.keeping(np.minimum(*wh) > 0)

    def resized_boxes(self, wh: Array) -> View:
        return replace(self, xy=self.xy + (self.wh - wh) / 2, wh=wh)

    def keeping(self, kept: Array) -> View:
        return replace(self, wh=self.wh * kept)

    def where(self, chosen: Array, other: View) -> View:
        xy, wh = np.where(chosen, self.xy, other.xy), np.where(chosen, self.wh, other.wh)
        image_wh = np.where(chosen, self.image_wh, other.image_wh)
        return replace(self, xy=xy, wh=wh, image_wh=image_wh)


Step = Callable[[View, np.random.Generator], View]


def scale_factor(mode: Mode, image_wh_px: Array, target_wh_px: Array) -> Array:
    if mode == "native":
        return np.ones(1, np.float32)
    if mode == "keep-ratio":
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
    enlarges: bool = True  # or else smaller images stay as they are

    def factor(self, image_wh_px: Array, target_wh_px: Array) -> Array:
        factor = scale_factor(self.mode, image_wh_px, target_wh_px)
        return factor if self.enlarges else np.minimum(factor, 1)

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        choice = view.uniform(rng, 0, len(self.sizes_px)).astype(np.intp) % len(self.sizes_px)
        return view.scaled(self.factor(view.image_wh, as_wh(self.sizes_px)[:, choice]))


@dataclass(frozen=True)
class Rescale:
    """From what training makes at one input size to what it would make at another."""

    old: Scale
    new_wh_px: Pair

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        sizes_px = as_wh(self.old.sizes_px[0]), as_wh(self.new_wh_px)
        old, new = (scale_factor(self.old.mode, view.image_wh, size_px) for size_px in sizes_px)
        return view.scaled(new / old)


@dataclass(frozen=True)
class Resize:
    mode: Mode
    input_wh_px: Pair
    training: tuple[Step, ...] = ()  # from the original image to the network; empty means the plain resize
    min_side_px: float = 1.0  # training drops thinner boxes
    sized_steps: bool = False  # the steps depend on image sizes although the resize stretches
    shrinks_after: tuple[Scale, ...] | None = None  # if the plain resize never enlarges, those before it
    by_dataset: tuple[Resize, ...] = ()  # where pooled datasets have their own; any others take this one

    @property
    def needs_image_sizes(self) -> bool:
        return self.mode != "stretch" or self.sized_steps or any(r.needs_image_sizes for r in self.by_dataset)

    @property
    def largest_wh_px(self) -> Pair:
        own = (max(self.input_wh_px),) * 2 if self.mode == "keep-ratio" else self.input_wh_px
        widths, heights = zip(own, *(resize.largest_wh_px for resize in self.by_dataset))
        return max(widths), max(heights)

    def at(self, wh_px: Pair) -> Resize:
        """At another input size, with every crop and zoom in proportion."""
        if self.mode == "native":
            steps: tuple[Step, ...] = (*self.training, Scale("keep-ratio", (wh_px,)))
            return Resize("keep-ratio", wh_px, steps, self.min_side_px)

        def zoomed(size_px: Pair) -> Pair:
            (w, h), (new_w, new_h), (old_w, old_h) = size_px, wh_px, self.input_wh_px
            return w * new_w / old_w, h * new_h / old_h

        rescale = Rescale(Scale(self.mode, (self.input_wh_px,)), wh_px)
        return replace(
            self,
            input_wh_px=wh_px,
            training=self.training and (*self.training, rescale),
            shrinks_after=self.shrinks_after
            and tuple(replace(each, sizes_px=(zoomed(each.sizes_px[0]),)) for each in self.shrinks_after),
            by_dataset=tuple(each.at(zoomed(each.input_wh_px)) for each in self.by_dataset),
        )

    def plain_px(self, boxes: Boxes) -> Array:
        """Sizes without augmentation, (2, n)."""
        if self.by_dataset:
            wh_px = np.empty_like(boxes.wh_share)
            for resize, index in self._parts(boxes):
                wh_px[:, index] = resize.plain_px(boxes.take(index))
            return wh_px
        image_wh_px = as_wh(self.input_wh_px)
        if self.mode != "stretch":
            image_wh_px = boxes.image_wh_px
            last = Scale(self.mode, (self.input_wh_px,), enlarges=self.shrinks_after is None)
            for scale in (*(self.shrinks_after or ()), last):
                image_wh_px = image_wh_px * scale.factor(image_wh_px, as_wh(scale.sizes_px[0]))
        return np.asarray(boxes.wh_share * image_wh_px)

    def training_px(self, boxes: Boxes, seed: int, *, cuts: bool = True) -> tuple[Array, Array]:
        """Sizes drawn as training would see them, and the box that each came from."""
        rng, passes = np.random.default_rng(seed), -(-MIN_DRAWS // len(boxes))
        parts = [resize._drawn(boxes, index, passes, rng, cuts) for resize, index in self._parts(boxes)]
        return np.hstack([wh_px for wh_px, _ in parts]), np.hstack([source for _, source in parts])

    def _parts(self, boxes: Boxes) -> list[tuple[Resize, Array]]:
        """Each resize that has boxes, with their numbers."""
        resizes = (*self.by_dataset, replace(self, by_dataset=()))
        if not self.by_dataset or boxes.dataset_index is None:
            return [(resizes[-1], np.arange(len(boxes)))]
        choice = np.minimum(boxes.dataset_index, len(self.by_dataset))
        return [(resizes[number], np.flatnonzero(choice == number)) for number in np.unique(choice)]

    def _drawn(
        self, boxes: Boxes, index: Array, passes: int, rng: np.random.Generator, cuts: bool
    ) -> tuple[Array, Array]:
        source = np.tile(index, passes)
        # Unit images make the draws the same whether or not the label format gave image sizes.
        image_wh = boxes.image_wh_px if self.needs_image_sizes else np.ones_like(boxes.image_wh_px)
        image_wh = image_wh.take(source, axis=1)
        wh = boxes.wh_share.take(source, axis=1) * image_wh
        new_image = (np.diff(boxes.image_index[source], prepend=-1) != 0) | (source == index[0])
        xy = boxes.centre_share.take(source, axis=1) * image_wh - wh / 2
        view = View(xy, wh, image_wh, new_image.cumsum() - 1, cuts)
        for step in self.training or [Scale(self.mode, (self.input_wh_px,))]:
            view = step(view, rng)
        kept = np.flatnonzero(np.minimum(*view.wh) >= self.min_side_px)
        return view.wh.take(kept, axis=1).astype(np.float32), source[kept]
