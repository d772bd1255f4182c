"""YOLOv5's hyperparameters: the matching threshold, and the augmentation that changes box sizes."""

from __future__ import annotations

from collections.abc import Callable

from anchor_core.augment import Affine, Mosaic, OneOf
from anchor_core.resize import Resize, Scale
from anchor_core.rules import SideRatio

# Each with its stock value and its range.
SETTINGS = {
    "anchor_t": (4.0, 1.1, 100),
    "scale": (0.5, 0, 0.99),
    "translate": (0.1, 0, 1),
    "degrees": (0.0, 0, 180),
    "shear": (0.0, 0, 60),
    "mosaic": (1.0, 0, 1),
}
CANDIDATE_FILTERS = (2, 0.1, 100)  # least side in pixels, least share left by a cut, largest aspect


def training_rules(imgsz: int, read: Callable[[str, float, float, float], float]) -> tuple[SideRatio, Resize]:
    """`read` takes a key, its stock value and its range."""
    anchor_t, scale, translate, degrees, shear, mosaic = (read(key, *spec) for key, spec in SETTINGS.items())
    size_px = (imgsz, imgsz)

    def affine(border_px: float) -> Affine:
        return Affine(
            (1 - scale, 1 + scale), translate, degrees, shear, (border_px, border_px), *CANDIDATE_FILTERS
        )

    branches = ((Mosaic(size_px), affine(-imgsz / 2)), (Scale("letterbox", (size_px,)), affine(0)))
    steps = branches[0] if mosaic == 1 else (OneOf(branches, (mosaic, 1 - mosaic)),)
    return SideRatio(anchor_t), Resize("letterbox", size_px, steps)
