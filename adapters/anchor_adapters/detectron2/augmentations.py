"""Detectron2's augmentations, as their effect on box sizes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from anchor_adapters.detectron2.lazy import is_skipped, kind
from anchor_adapters.short_side import KEPT_SIDE_PX, describe, resize_by, short_side_scale
from anchor_adapters.values import positive
from anchor_core import AnchorError, Pair, Resize
from anchor_core.sizing.augment import OneOf, Pad, RandomCrop
from anchor_core.sizing.resize import Scale, Step

SAME_SIZE = set("RandomFlip RandomBrightness RandomContrast RandomSaturation RandomLighting".split())
CROP_TYPES = ("relative_range", "relative", "absolute", "absolute_range")
USUAL_WH_PX = (1333, 800)
DRAWN_SIZES = 65  # stand for a range


class Augmentations:
    def __init__(self, listed: Sequence[Any], skipped: Collection[str]) -> None:
        self._skipped, self._others = skipped, list[str]()
        self.scale: Scale | None = None  # the last resize, without any zoom
        steps = tuple(step for each in listed for step in self._steps(each))
        native = Resize("native", USUAL_WH_PX, steps, KEPT_SIDE_PX)
        self.resize = resize_by(self.scale, steps) if self.scale else native
        plain = describe(self.scale) if self.scale else "left at their own size"
        self.summary = plain + (f", with {' and '.join(self._others)}" if self._others else "")

    def _steps(self, settings: Any) -> tuple[Step, ...]:
        name = kind(settings) or str(settings)
        if name in SAME_SIZE or is_skipped(name, self._skipped):
            return ()
        if name == "ResizeShortestEdge":
            return self._by_short_side(settings)
        if name == "Resize":
            shape = settings["shape"]
            self.scale = Scale("stretch", (_wh(shape if isinstance(shape, list) else [shape] * 2),))
            return (self.scale,)
        if name == "ResizeScale":
            w, h = _wh([settings["target_height"], settings["target_width"]])
            low, high = positive("min_scale, max_scale", [settings["min_scale"], settings["max_scale"]])
            self.scale = Scale("letterbox", ((w, h),))
            self._others.append(f"a zoom of {low:g} to {high:g}")
            zooms = low + (high - low) * (np.arange(DRAWN_SIZES) + 0.5) / DRAWN_SIZES
            return (Scale("letterbox", tuple((w * zoom, h * zoom) for zoom in zooms.tolist())),)
        if name == "FixedSizeCrop":
            crop = self._crop("absolute", settings["crop_size"])
            return (crop, Pad(crop.size)) if settings.get("pad", True) else (crop,)
        if name == "RandomCrop":
            return (self._crop(settings["crop_type"], settings["crop_size"]),)
        if name == "RandomApply":
            scale, odds = self.scale, float(settings.get("prob", 0.5))
            steps, self.scale = self._steps(settings.get("tfm_or_aug") or settings["aug"]), scale
            if not 0 <= odds <= 1:
                raise AnchorError(f"RandomApply's `prob` is {odds:g}: give one from 0 to 1")
            return (OneOf((steps, ()), (odds, 1 - odds)),) if steps else ()
        raise AnchorError(
            f"we do not model {name:.80}. If it leaves box sizes much as they are, "
            f"give --skip-transform {name.rpartition('.')[2]:.80}"
        )

    def _by_short_side(self, settings: Any) -> tuple[Step, ...]:
        given = settings["short_edge_length"]
        given = given if isinstance(given, list) else [given] * 2
        if set(given) == {0}:
            return ()
        sides_px = positive("short side", given, most=1000)
        if (style := settings.get("sample_style", "range")) == "range" and len(given) == 2:
            sides_px = tuple(np.linspace(given[0], given[1], DRAWN_SIZES).tolist())
        elif style != "choice":
            raise AnchorError(f"sizes cannot be drawn by {style!s:.30} from {given}: give `choice`, or two")
        if not (cap_px := float(settings.get("max_size", 2**63))) >= 1:
            raise AnchorError(f"the long side's limit is {cap_px:g}: give a size in pixels")
        self.scale = short_side_scale(sides_px, min(cap_px, 2**63))
        return (self.scale,)

    def _crop(self, crop_type: str, size: Any) -> RandomCrop:
        if crop_type not in CROP_TYPES or (crop_type.startswith("relative") and max(_wh(size)) > 1):
            raise AnchorError(f"give a crop of type {' or '.join(CROP_TYPES)}, and shares of at most 1")
        self._others.append("a crop")
        return RandomCrop(_wh(size)[::-1] if crop_type.endswith("range") else _wh(size), crop_type, True)


def _wh(hw: Any) -> Pair:
    h, w = positive("size", hw, most=2)
    return w, h
