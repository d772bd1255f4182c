"""A training pipeline as a resize rule."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from anchor_adapters.mmdet.tree import WRITTEN, Tree, kind, pair, walk
from anchor_core import AnchorError, Mode, Pair, Resize
from anchor_core.sizing.augment import Affine, Expand, MinIouCrop, MinSize, Mosaic, OneOf, Pad, RandomCrop
from anchor_core.sizing.resize import Scale, Step

SAME_SIZE = {
    *"RandomFlip RandomFlip_GLIP CopyPaste YOLOv5CopyPaste YOLOv5MixUp PhotoMetricDistortion Invert".split(),
    *"YOLOXHSVRandomAug YOLOv5HSVRandomAug PPYOLOERandomDistort RandomShift RandomErasing CutOut".split(),
    *"Normalize Corrupt InstaBoost Polygon2Mask RemoveDataElement GTBoxSubOne_GLIP SegRescale Color".split(),
    *"UniformRefFrameSample RandomSamplingNegPos Translate TranslateX TranslateY AutoContrast".split(),
    *"Equalize Sharpness Posterize Solarize SolarizeAdd Contrast Brightness RandomGrayscale Collect".split(),
    *"ColorTransform EqualizeTransform BrightnessTransform ContrastTransform BatchFixedSizePad".split(),
    *"DefaultFormatBundle ToTensor ImageToTensor ToDataContainer WrapFieldsToLists".split(),
    # Albumentations
    *"Flip HorizontalFlip VerticalFlip Blur MedianBlur MotionBlur GaussianBlur GlassBlur ZoomBlur".split(),
    *"AdvancedBlur Defocus CLAHE ToGray ToSepia HueSaturationValue RGBShift ColorJitter InvertImg".split(),
    *"JpegCompression ImageCompression ChannelShuffle ChannelDropout RandomBrightnessContrast".split(),
    *"RandomBrightness RandomContrast RandomGamma RandomToneCurve GaussNoise ISONoise Sharpen Emboss".split(),
    *"MultiplicativeNoise UnsharpMask FancyPCA Downscale RandomFog RandomRain RandomSnow Spatter".split(),
    *"RandomShadow RandomSunFlare PixelDropout CoarseDropout Cutout GridDropout NoOp".split(),
}
# These read files or make tensors, so they cannot be tried on a made-up sample.
IN_OR_OUT = re.compile(r"(Load|Pack)(?!.*(Resiz|[Ss]cal|Crop|Tile|Patch|Mosaic))\w+")
PLAIN_RESIZES = "Resize FixScaleResize FixShapeResize LetterResize YOLOv5KeepRatioResize BatchResize".split()
KEEPING_RATIO = ("LetterResize", "YOLOv5KeepRatioResize", "BatchResize")  # unless told otherwise
WRAPPERS = ("Compose", "TransformBroadcaster", "KeyMapper", "RandomOrder", "Albu", "OneOf")
DRAWN_SIZES = 16  # a continuous range of sizes is stood in for by this many
NATIVE_LIMIT_PX, MAX_SIDE_PX = 4096, 1_000_000


class Pipeline:
    def __init__(
        self, transforms: Sequence[Tree], skipped: Collection[str], doubt_about: Callable[[Tree], str]
    ) -> None:
        """`doubt_about` is asked of each unknown transform, and says nothing if it leaves sizes alone."""
        self._skipped, self._doubt_about = skipped, doubt_about
        self._plain: tuple[Mode, Pair] = ("native", (NATIVE_LIMIT_PX, NATIVE_LIMIT_PX))
        self._earlier: tuple[Scale, ...] | None = None  # before a plain resize that only shrinks
        self.modelled: list[str] = []
        self.tried: list[str] = []
        steps = self._steps(transforms)
        sized = any(not isinstance(step, Scale) or step.mode != "stretch" for step in steps)
        self.resize = Resize(
            *self._plain, steps, min_side_px=0.01, sized_steps=sized, shrinks_after=self._earlier
        )

    @property
    def summary(self) -> str:
        mode, (width, height) = self._plain
        verb = "stretched to" if mode == "stretch" else "fitted into"
        verb = "shrunk to fit" if self._earlier == () else verb
        plain = "left at their own size" if mode == "native" else f"{verb} {width:g}x{height:g}"
        return plain + (f", by {', '.join(dict.fromkeys(self.modelled))}" if self.modelled else "")

    def _steps(self, transforms: Any) -> tuple[Step, ...]:
        if isinstance(transforms, (list, tuple)):
            return tuple(step for transform in transforms for step in self._steps(transform))
        name, t = kind(transforms), transforms
        written = kind(t.get(WRITTEN, t)) if t else ""
        if t is None or name in SAME_SIZE or IN_OR_OUT.fullmatch(name) or written in self._skipped:
            return ()
        if name in WRAPPERS:
            return self._steps(t["transforms"])
        if name == "MultiBranch":
            return self._steps(t.get("sup"))
        if name == "RandomApply":
            return _maybe(t.get("prob", 0.5), *self._steps(t["transforms"]))
        if name in ("RandomChoice", "RandAugment", "AutoAugment"):
            # Backwards, so that the first branch has the last word on the plain size.
            options = t.get("transforms") or t.get("aug_space") or t.get("policies") or []
            branches = [self._steps(option) for option in reversed(options)][::-1]
            odds = tuple(t.get("prob") or [1] * len(branches)) if any(branches) else ()
            return (OneOf(tuple(branches), odds),) if odds else ()
        steps = self._resizes(name, t) or self._cuts(name, t)
        if steps is None and (doubt := self._doubt_about(t)):
            raise AnchorError(
                f"we do not model the training pipeline's {name}, and {doubt}: "
                f"if it does little to box sizes, give --skip-transform {name}"
            )
        (self.tried if steps is None else self.modelled).append(written)
        return steps or ()

    def _resizes(self, name: str, t: Tree) -> tuple[Step, ...] | None:
        inner = kind({"type": t.get("resize_type", name)})
        keeps_ratio = t.get("keep_ratio", inner in KEEPING_RATIO)
        mode: Mode = "keep-ratio" if keeps_ratio else "stretch"
        if inner == "LetterResize":
            mode = "stretch" if t.get("stretch_only") and not t.get("use_mini_pad") else "letterbox"
        if name in PLAIN_RESIZES and t.get("scale_factor") and not t.get("scale"):
            raise AnchorError(f"we do not model {name} by `scale_factor`: give it a `scale`")
        if name == "FixShapeResize":
            mode, sizes_px = "letterbox" if keeps_ratio else mode, [pair((t["width"], t["height"]))]
        elif name in PLAIN_RESIZES:
            sizes_px = [pair(t["scale"])]
        elif name == "RandomChoiceResize" and inner in ("RandomChoiceResize", *PLAIN_RESIZES):
            sizes_px = [pair(scale) for scale in t["scales"]]
        elif name == "RandomResize" and isinstance(t["scale"][0], (list, tuple)):
            sizes_px = list(itertools.product(*(_spread(*ends) for ends in zip(*t["scale"]))))  # type: ignore[arg-type]
        elif name == "RandomResize":
            zooms = _spread(*pair(t["ratio_range"]), 64)
            sizes_px = [(t["scale"][0] * zoom, t["scale"][1] * zoom) for zoom in zooms]
        elif name.endswith("BatchSyncRandomResize"):
            sizes_px = [pair(side) for side in _spread(*t["random_size_range"])]
            _require_sizes(name, sizes_px)
            return (Scale("keep-ratio", tuple(sizes_px)),)
        else:
            return None
        # Testing uses the nominal size, or the largest of a choice.
        plain_px = max(map(pair, t["scale"])) if name == "RandomResize" and not t.get("ratio_range") else None
        scale = Scale(mode, tuple(sizes_px), enlarges=mode != "letterbox" or t.get("allow_scale_up", True))
        plain_px = plain_px or (pair(t["scale"]) if "scale" in t else max(sizes_px, key=math.prod))
        _require_sizes(name, [*sizes_px, plain_px])
        self._set_plain(mode, plain_px, enlarges=scale.enlarges)
        is_padded = name == "LetterResize" and mode == "letterbox" and not t.get("use_mini_pad")
        return (scale, Pad(sizes_px[0])) if is_padded else (scale,)

    def _set_plain(self, mode: Mode, size_px: Pair, *, enlarges: bool = True) -> None:
        last = Scale(self._plain[0], (self._plain[1],), enlarges=self._earlier is None)
        earlier = () if last.mode == "native" else (*(self._earlier or ()), last)
        self._plain, self._earlier = (mode, size_px), None if enlarges else earlier

    def _cuts(self, name: str, t: Tree) -> tuple[Step, ...] | None:
        if name == "Expand":
            return _maybe(t.get("prob", 0.5), Expand(pair(t.get("ratio_range", (1, 4)))))
        if name == "MinIoURandomCrop":
            min_ious = tuple(t.get("min_ious", (0.1, 0.3, 0.5, 0.7, 0.9)))
            return (MinIouCrop(min_ious, t.get("min_crop_size", 0.3)),)
        if name == "RandomCrop" and "crop_size" in t:
            crop_type, clips_boxes = t.get("crop_type", "absolute"), t.get("bbox_clip_border", True)
            return (RandomCrop(pair(t["crop_size"]), crop_type, clips_boxes),)
        if name == "Pad":
            size_px = pair(t["size"]) if t.get("size") else None
            return (Pad(size_px),) if size_px or t.get("pad_to_square") else ()
        if name == "FilterAnnotations":
            return (MinSize(pair(t.get("min_gt_bbox_wh", (1, 1)))),) if t.get("by_box", True) else ()
        if name in ("Mosaic", "Mosaic9", "CachedMosaic"):
            self._set_plain("letterbox", pair(t.get("img_scale", 640)))
            _require_sizes(name, [self._plain[1]])
            centre_range = pair(t.get("center_ratio_range", (0.5, 1.5)))
            return _maybe(t.get("prob", 1), Mosaic(self._plain[1], centre_range))
        if name in ("RandomAffine", "YOLOv5RandomAffine"):
            filters = (t.get("min_bbox_size", 2), t.get("min_area_ratio", 0.1), t.get("max_aspect_ratio", 20))
            zoom, border = pair(t.get("scaling_ratio_range", (0.5, 1.5))), pair(t.get("border", 0))
            moves = (
                t.get("max_translate_ratio", 0.1),
                t.get("max_rotate_degree", 10),
                t.get("max_shear_degree", 2),
            )
            return (Affine(zoom, *moves, border, *(filters if name.startswith("YOLOv5") else ())),)
        if name == "ShiftScaleRotate":
            limit = t.get("scale_limit", 0.1)
            low, high = limit if isinstance(limit, (list, tuple)) else (-limit, limit)
            turn_degrees = max(map(abs, pair(t.get("rotate_limit", 45))))
            return _maybe(t.get("p", 0.5), Affine((1 + low, 1 + high), 0, turn_degrees))
        return None


def batch_transforms(model: Tree) -> list[Tree]:
    """Resizes that the model applies to whole batches, after the pipeline."""
    preprocessors = [node for _, node in walk(model.get("data_preprocessor"))]
    return [step for node in preprocessors for step in node.get("batch_augments") or []]


def _require_sizes(name: str, sizes_px: Sequence[Pair]) -> None:
    if not all(1 <= side < MAX_SIDE_PX for size in sizes_px for side in size):
        raise AnchorError(f"{name} needs sizes from 1 to {MAX_SIDE_PX:,} px")


def _maybe(probability: float, *steps: Step) -> tuple[Step, ...]:
    return steps if probability >= 1 or not steps else (OneOf((steps, ()), (probability, 1 - probability)),)


def _spread(low: float, high: float, count: int = DRAWN_SIZES) -> list[float]:
    return sorted(set((low + (high - low) * (np.arange(count) + 0.5) / count).tolist()))
