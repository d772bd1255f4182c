"""Resizing by the short side, with a cap on the long one, as torchvision and Detectron2 do."""

from collections.abc import Sequence

from anchor_adapters.values import MAX_VALUE
from anchor_core import Pair, Resize
from anchor_core.sizing.resize import Scale, Step

MAX_ASPECT = 8  # a cap beyond this stands for none, and is no size to advise on
KEPT_SIDE_PX = 0.01  # these trainers drop only empty boxes


def short_side_scale(short_sides_px: Sequence[float], cap_px: float) -> Scale:
    return Scale("keep-ratio", tuple((cap_px, min(side_px, cap_px)) for side_px in short_sides_px))


def resize_by(scale: Scale, steps: Sequence[Step]) -> Resize:
    """Without augmentation, images are taken to get the largest of the scale's sizes."""
    w, h = max(scale.sizes_px)
    wh_px = (min(w, MAX_ASPECT * h), h) if scale.mode == "keep-ratio" else (w, h)
    return Resize(scale.mode, wh_px, tuple(steps), KEPT_SIDE_PX, sized_steps=tuple(steps) != (scale,))


def describe(scale: Scale) -> str:
    low, high = min(scale.sizes_px), max(scale.sizes_px)
    if scale.mode != "keep-ratio":
        return f"{'stretched to' if scale.mode == 'stretch' else 'fitted into'} {high[0]:g}x{high[1]:g}"
    sides = f"{high[1]:g}" if low == high else f"{low[1]:g} to {high[1]:g}"
    cap = f", and a long side of at most {high[0]:g}" if high[0] < MAX_VALUE else ""
    return f"resized to a short side of {sides}{cap}"


def sides_at(scale: Scale, wh_px: Pair) -> tuple[tuple[int, ...], int]:
    """The short sides and the cap that give this input size, with the scale's own spread."""
    zoom = min(wh_px) / max(scale.sizes_px)[1]
    return tuple(round(short_px * zoom) for _, short_px in scale.sizes_px), round(max(wh_px))
