"""How Darknet's loader sizes boxes. The forks differ in that, and a cfg does not name its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anchor_adapters.darknet.syntax import Section
from anchor_adapters.labels.lists import around
from anchor_core import Mode, Pair, Resize
from anchor_core.sizing.resize import Scale, Step, View

SIZE_STEP_PX = 32
ORIGINAL_RANDOM_PX: list[Pair] = [(side, side) for side in range(320, 609, SIZE_STEP_PX)]  # for any cfg
DEFAULT_RANDOM_ZOOM = 1.4
MAX_JITTER = 0.49
# Only the maintained forks (AlexeyAB, Hank.ai) know these.
MAINTAINED_WORDS = {
    *("letter_box", "mosaic", "iou_loss", "iou_thresh", "scale_x_y", "new_coords", "nms_kind", "group_id"),
    *("Gaussian_yolo", "scale_channels", "sam", "reorg3d", "local_avgpool"),
}
ORIGINAL_SOURCE = "examples/detector.c"  # they keep it elsewhere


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
        sizes_px = ORIGINAL_RANDOM_PX if original else _random_sizes_px(width, height, random)
    jitter_step: Step = AspectJitter(jitter) if original else EdgeJitter(jitter, zoom)
    steps = jitter_step, Scale(mode, tuple(sizes_px))
    verb = "stretched" if mode == "stretch" else "letterboxed"
    return Resize(mode, (width, height), steps), f"{verb} to {width}x{height}, {why}"


def _random_sizes_px(width: int, height: int, random: float) -> list[Pair]:
    """A zoom from 1 to the limit, inverted half the time, plus one step."""
    zooms = np.linspace(1, DEFAULT_RANDOM_ZOOM if random == 1 else max(random, 1 / max(random, 0.01)), 16)
    sizes_px = (np.outer([*zooms, *(1 / zooms)], [width, height]) / SIZE_STEP_PX + 1).round() * SIZE_STEP_PX
    return [(w, h) for w, h in sizes_px.tolist()]


def read_fork(net: Section, layers: Sequence[Section], asked: Mode | None) -> tuple[Mode, bool, str]:
    """How images are resized, whether the fork is pjreddie's original, and how we know."""
    shown = MAINTAINED_WORDS & {word for part in (net, *layers) for word in (part.name, *part.options)}
    own: Mode = "letterbox" if net.integer("letter_box", 0) else "stretch"
    if asked:
        original = asked != own and not shown
        return asked, original, "as --resize asks" + (", with pjreddie's augmentation" if original else "")
    if shown:
        word = "letter_box" if own == "letterbox" else min(shown)
        return own, False, f"as AlexeyAB and Hank.ai do (only they have `{word}`)"
    for folder in (Path(), *around(net.path)):
        if os.path.isfile(source := folder / ORIGINAL_SOURCE):
            return "letterbox", True, f"as pjreddie's fork does (only it has {source})"
    return own, False, "as AlexeyAB and Hank.ai do (for pjreddie's fork, give --resize letterbox)"
