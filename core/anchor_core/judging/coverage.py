"""Input advice: what another size, shape, head or tiling would do for the boxes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchor_core.anchors.levels import band_size_px
from anchor_core.geometry import Array, Pair, as_wh
from anchor_core.judging.decision import Coverage, Grid, Move, Option, Setting
from anchor_core.judging.policy import POLICY
from anchor_core.judging.sample import Sample
from anchor_core.sizing.resize import Resize

SMALLER_ZOOM, LISTED_ZOOMS, FURTHER_ZOOMS = 0.7, (1.5, 2), (3, 4, 6, 8, 12, 16)
FINEST_STRIDE_PX, COARSEST_STRIDE_PX = 4, 64  # P2 and P6
FINER_HEAD_COST, COARSER_HEAD_COST = 1.5, 1.1  # roughly: it depends on the model
TILE_OVERLAP_SHARE = 0.2
ROUNDING_PX = 0.02  # labels are rounded, and a box of exactly one stride is not under it


@dataclass(frozen=True)
class Network:
    """What input advice needs to know of a model."""

    grid: Grid
    resize: Resize
    step_px: float  # input sides are multiples of this
    takes_any_shape: bool = False


def cover(network: Network, sample: Sample, image_wh_px: Callable[[], Pair | None]) -> Coverage:
    """`image_wh_px` gives a typical image's size. It may open files, so it is asked only if that matters."""
    stay = Option(Move.STAY, network.resize.input_wh_px, network.grid.strides_px, 1)
    now = _Seen(network, sample, stay)
    present = now.setting(now)
    is_short = POLICY.needs_pixels(present)
    typical_px = image_wh_px() if is_short else None
    listed = [*_sizes(network, (SMALLER_ZOOM, *LISTED_ZOOMS)), *_heads(stay, present)]
    further = list(_sizes(network, FURTHER_ZOOMS)) if is_short else []
    if typical_px:
        listed += _sizes(network, (1,), typical_px)
        further += [*_sizes(network, LISTED_ZOOMS + FURTHER_ZOOMS, typical_px), *_tiles(stay, typical_px)]
    settings = [
        _Seen(network, sample, option, typical_px).setting(now)
        for option in sorted(dict.fromkeys([*listed, *further]), key=lambda option: option.cost)
    ]
    recommended = POLICY.recommend(present, settings)
    shown = [each for each in settings if each.option in listed or each is recommended]
    totals = now.by_class(np.ones(len(sample.boxes), bool))
    missed = {name: (count, totals[name]) for name, count in now.by_class(now.is_thin | now.is_large).items()}
    return Coverage(present, missed, tuple(shown), recommended)


def _sizes(network: Network, zooms: tuple[float, ...], shape: Pair | None = None) -> Iterator[Option]:
    """Inputs with `zooms` squared times the pixels, up to the most that is sensible."""
    now_px, step_px = np.array(network.resize.input_wh_px), network.step_px
    stretch = math.sqrt(shape[0] / shape[1] * now_px[1] / now_px[0]) if shape else 1
    is_misshapen = network.takes_any_shape and max(stretch, 1 / stretch) ** 2 >= POLICY.min_shape_change
    if network.resize.mode == "native" or (shape and not is_misshapen):
        return
    most = max(1, POLICY.max_input_px / math.sqrt(now_px.prod()))
    for zoom in zooms:
        wanted_px = now_px * (stretch, 1 / stretch) * min(zoom, most)
        w, h = (np.maximum(np.floor(wanted_px / step_px + 0.25), 1) * step_px).astype(int).tolist()
        move = Move.SMALLER if zoom < 1 else Move.LARGER if zoom > 1 else Move.SHAPE
        if (w, h) != tuple(now_px) and (move != Move.LARGER or w * h > now_px.prod()):
            yield Option(move, (w, h), network.grid.strides_px, float(w * h / now_px.prod()))


def _heads(stay: Option, present: Setting) -> Iterator[Option]:
    strides_px, head = stay.strides_px, replace(stay, move=Move.HEAD)
    if present.too_small and strides_px[0] > FINEST_STRIDE_PX:
        yield replace(head, strides_px=(strides_px[0] / 2, *strides_px), cost=FINER_HEAD_COST)
    if present.too_large and strides_px[-1] < COARSEST_STRIDE_PX:
        yield replace(head, strides_px=(*strides_px, strides_px[-1] * 2), cost=COARSER_HEAD_COST)


def _tiles(stay: Option, image_wh_px: Pair) -> Iterator[Option]:
    """Square tiles, each taken as an image at the present input size. None is enlarged."""
    least_px = int(min(stay.input_wh_px))
    for tile_px in (3 * least_px, 2 * least_px, 3 * least_px // 2, least_px):
        if max(image_wh_px) > POLICY.max_input_px and tile_px < max(image_wh_px):
            pitch_px = tile_px * (1 - TILE_OVERLAP_SHARE)
            count = math.prod(math.ceil(max(side - tile_px, 0) / pitch_px) + 1 for side in image_wh_px)
            yield replace(
                stay, move=Move.TILES, cost=count, tile_px=tile_px, overlap_share=TILE_OVERLAP_SHARE
            )


@dataclass(frozen=True)
class _Seen:
    """The sample's boxes under one option."""

    network: Network
    sample: Sample
    option: Option
    typical_px: Pair | None = None

    @cached_property
    def wh_px(self) -> Array:
        boxes, tile_px = self.sample.boxes, self.option.tile_px
        if tile_px:
            own_px = boxes.image_wh_px if self.network.resize.needs_image_sizes else as_wh(self.typical_px)
            tile_wh_px = np.full_like(boxes.image_wh_px, tile_px)
            boxes = replace(boxes, wh_share=boxes.wh_share * own_px / tile_px, image_wh_px=tile_wh_px)
        resize, wh_px = self.network.resize, self.option.input_wh_px
        return (resize if wh_px == resize.input_wh_px else resize.at(wh_px)).plain_px(boxes)

    @cached_property
    def size_px(self) -> Array:
        return band_size_px(self.wh_px)

    @cached_property
    def is_small(self) -> Array:
        return self.size_px < POLICY.small_px - ROUNDING_PX

    @cached_property
    def is_thin(self) -> Array:
        return np.asarray(np.minimum(*self.wh_px) < self.option.strides_px[0] - ROUNDING_PX)

    @cached_property
    def is_large(self) -> Array:
        most_px = 2 * self.network.grid.reach_strides * self.option.strides_px[-1]
        most_px = min(most_px, *self.option.input_wh_px) if self.option.tile_px else most_px
        return np.asarray(np.maximum(*self.wh_px) > most_px + ROUNDING_PX)

    def setting(self, now: _Seen) -> Setting:
        def share(is_hit: Array) -> float:
            return float(np.average(is_hit, weights=self.sample.weights))

        is_helped = (
            (now.is_small > self.is_small) | (now.is_thin > self.is_thin) | (now.is_large > self.is_large)
        )
        return Setting(
            option=self.option,
            zoom=float(self.size_px.sum() / now.size_px.sum()),
            small_share=share(self.is_small),
            unlearnable_share=share(POLICY.is_too_small(self.wh_px, self.option.strides_px[0])),
            large_share=share(self.is_large),
            too_small=sum(self.by_class(self.is_thin).values()),
            too_large=sum(self.by_class(self.is_large & ~self.is_thin).values()),
            helped_by_class=self.by_class(is_helped),
        )

    def by_class(self, is_hit: Array) -> dict[str, int]:
        """How many boxes of the whole dataset these stand for, most first."""
        boxes = self.sample.boxes
        counts = np.bincount(boxes.class_index, self.sample.stands_for * is_hit).round().astype(int)
        return {boxes.class_names[n]: int(counts[n]) for n in np.argsort(-counts, kind="stable") if counts[n]}
