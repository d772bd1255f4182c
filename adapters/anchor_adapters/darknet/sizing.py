"""How Darknet's loader sizes boxes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchor_adapters.darknet.forks import read_fork
from anchor_adapters.darknet.syntax import Section
from anchor_core.geometry import Pair
from anchor_core.resize import Mode, Resize, Scale, Step, View

SIZE_STEP_PX = 32
ORIGINAL_RANDOM_PX = range(320, 609, SIZE_STEP_PX)  # whatever the cfg's own size
DEFAULT_RANDOM_ZOOM = 1.4
MAX_JITTER = 0.49


@dataclass(frozen=True)
class EdgeJitter:
    """The maintained forks: each edge of the image moves in or out by up to `share` of it.

    The slivers that this cuts from objects are left whole, or anchors would be spent on them.
    """

    share: float
    zoom: float  # the head's `resize`

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        near, far = (view.uniform(rng, -self.share, self.share, rows=2) for _ in range(2))
        inset = view.uniform(rng, 1 - self.zoom, 1 - 1 / self.zoom) / 2
        window_wh = np.maximum(1 - near - far - 2 * inset, 0.1) * view.image_wh
        return replace(view, wh=np.minimum(view.wh, window_wh), image_wh=window_wh)


@dataclass(frozen=True)
class AspectJitter:
    """pjreddie: each side stretches by up to `share`, before letterboxing."""

    share: float

    def __call__(self, view: View, rng: np.random.Generator) -> View:
        return view.scaled(view.uniform(rng, 1 - self.share, 1 + self.share, rows=2))


def read_resize(
    net: Section, layers: Sequence[Section], loader: Section, asked: Mode | None
) -> tuple[Resize, str]:
    """The resize rule and its description. `loader` is the last head, whose settings the loader takes."""
    width, height = net.integer("width", 0), net.integer("height", 0)
    if min(width, height) < SIZE_STEP_PX:
        raise net.error("width", f"[net] needs a `width` and a `height` of {SIZE_STEP_PX} or more")
    mode, original, why = read_fork(net, layers, asked)
    jitter = float(np.clip(loader.number("jitter", 0.2), 0, MAX_JITTER))
    zoom = max(loader.number("resize", 1), 1)
    random = loader.number("random", 0)
    sizes_px: list[Pair] = [(width, height)]
    if random > 0:
        sizes_px = (
            [(side, side) for side in ORIGINAL_RANDOM_PX]
            if original
            else _random_sizes_px(width, height, random)
        )
    steps: tuple[Step, ...] = (
        AspectJitter(jitter) if original else EdgeJitter(jitter, zoom),
        Scale(mode, tuple(sizes_px)),
    )
    verb = "stretched" if mode == "stretch" else "letterboxed"
    return Resize(mode, (width, height), steps), f"{verb} to {width}x{height}, {why}"


def _random_sizes_px(width: int, height: int, random: float) -> list[Pair]:
    """A zoom from 1 to the limit, inverted half the time, plus one step."""
    zooms = np.linspace(1, DEFAULT_RANDOM_ZOOM if random == 1 else max(random, 1 / max(random, 0.01)), 16)
    sizes_px = (np.outer([*zooms, *(1 / zooms)], [width, height]) / SIZE_STEP_PX + 1).round() * SIZE_STEP_PX
    return [(w, h) for w, h in sizes_px.tolist()]
