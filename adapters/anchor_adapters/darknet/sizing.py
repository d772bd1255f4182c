"""How each fork's loader sizes boxes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchor_adapters.darknet.forks import Fork
from anchor_adapters.darknet.syntax import Section
from anchor_core import Mode, Pair, Resize
from anchor_core.geometry import as_wh
from anchor_core.sizing.augment import OneOf
from anchor_core.sizing.resize import Scale, Step, View

SIZE_STEP_PX = 32
ORIGINAL_RANDOM_PX = tuple((side, side) for side in range(320, 609, SIZE_STEP_PX))  # for any cfg
DEFAULT_RANDOM_ZOOM = 1.4
MAX_JITTER, MIN_ZOOM = 0.49, 0.01
MOSAIC_CUT_SHARES = (0.2, 0.8)
MOSAIC_ODDS = (1, 4)  # every other batch is of mosaics, and takes four times the images


@dataclass(frozen=True)
class EdgeJitter:
    """The maintained forks: each edge of the image moves in or out by up to `share` of it.

    The slivers that this cuts from objects are left whole, or anchors would be spent on them.
    """

    share: float
    zoom: float  # the head's `resize`; under 1, it only shrinks
    padded_like_wh: Pair | None  # `letter_box` adds what the image lacked of this shape before the jitter

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        near, far = (view.uniform(rng, -self.share, self.share, rows=2) for _ in range(2))
        widest, narrowest = max(self.zoom, 1 / self.zoom), min(1 / self.zoom, 1)
        near_inset, far_inset = view.uniform(rng, 1 - widest, 1 - narrowest, rows=2) / 2
        near, far, pad_wh = near + near_inset, far + far_inset, np.zeros(1, np.float32)
        if self.padded_like_wh:
            shape_wh = as_wh(self.padded_like_wh)
            pad_wh = shape_wh * np.maximum(*(view.image_wh / shape_wh)) - view.image_wh
        window_wh = np.maximum(1 - near - far, 0.1) * view.image_wh + pad_wh
        xy = view.xy - near * view.image_wh + pad_wh / 2
        return replace(view, xy=xy, wh=np.minimum(view.wh, window_wh), image_wh=window_wh)


@dataclass(frozen=True)
class AspectJitter:
    """pjreddie: each side stretches by up to `share`, before letterboxing."""

    share: float

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        return view.scaled(view.uniform(rng, 1 - self.share, 1 + self.share, rows=2))


def mosaic_tile(view: View, rng: np.random.Generator) -> View:
    """A mosaic shows one corner of each of four images, at their usual scale: boxes are cut, not shrunk."""
    tile_wh = view.uniform(rng, *MOSAIC_CUT_SHARES, rows=2) * view.image_wh
    return view.cropped((view.uniform(rng, rows=2) < 0.5) * (view.image_wh - tile_wh), tile_wh)


def read_resize(net: Section, loader: Section, fork: Fork, asked: Mode | None) -> Resize:
    """`loader` is the last head, whose settings the loader takes."""
    size_px = net.integer("width", 0), net.integer("height", 0)
    if min(size_px) < SIZE_STEP_PX:
        raise net.error("width", f"[net] needs a `width` and a `height` of {SIZE_STEP_PX} or more")
    is_padded = fork is not Fork.MAINTAINED or net.integer("letter_box", 0)
    mode: Mode = asked or ("letterbox" if is_padded else "stretch")
    if fork is Fork.PORT:  # whose augmentation is set outside the cfg
        return Resize(mode, size_px)
    jitter, random = float(np.clip(loader.number("jitter", 0.2), 0, MAX_JITTER)), loader.number("random", 0)
    if fork is Fork.ORIGINAL:
        scale = Scale(mode, ORIGINAL_RANDOM_PX if random > 0 else (size_px,))
        return Resize(mode, size_px, (AspectJitter(jitter), scale))
    zoom = max(loader.number("resize", 1), MIN_ZOOM)
    steps: list[Step] = [
        EdgeJitter(jitter, zoom, size_px if mode == "letterbox" else None),
        Scale("stretch", _random_sizes_px(size_px, random) if random > 0 else (size_px,)),
    ]
    if net.integer("mosaic", 0):
        steps.append(OneOf(((), (mosaic_tile,)), MOSAIC_ODDS))
    return Resize(mode, size_px, tuple(steps))


def describe(resize: Resize, fork: Fork, evidence: str, asked: Mode | None) -> str:
    if asked:
        why = "as --resize asks" + (", with pjreddie's augmentation" if fork is Fork.ORIGINAL else "")
    else:
        evidence = evidence or "for pjreddie's fork, give --resize letterbox"
        why = f"as {fork.value} {'does' if fork is Fork.ORIGINAL else 'do'} ({evidence})"
    verb = "stretched" if resize.mode == "stretch" else "letterboxed"
    unread = "; their own size option and augmentation are not read" if fork is Fork.PORT else ""
    return f"{verb} to {resize.input_wh_px[0]}x{resize.input_wh_px[1]}, {why}{unread}"


def _random_sizes_px(size_px: Pair, random: float) -> tuple[Pair, ...]:
    """A zoom from 1 to the limit, inverted half the time, plus one step."""
    zooms = np.linspace(1, DEFAULT_RANDOM_ZOOM if random == 1 else max(random, 1 / max(random, MIN_ZOOM)), 16)
    sizes_px = (np.outer([*zooms, *(1 / zooms)], size_px) / SIZE_STEP_PX + 1).round() * SIZE_STEP_PX
    return tuple((w, h) for w, h in sizes_px.tolist())
