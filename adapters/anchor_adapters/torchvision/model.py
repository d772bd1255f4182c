"""A built torchvision detector as a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anchor_adapters.asked_size import AskedSize
from anchor_adapters.framework import Model, Scripted, Settings, UnknownAnchors
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.short_side import KEPT_SIDE_PX, describe, resize_by, short_side_scale, sides_at
from anchor_adapters.torchvision.datasets import read_held
from anchor_adapters.torchvision.generators import ARGUMENTS, Description, call_text, described, read_family
from anchor_adapters.torchvision.parts import anchor_owner, head_counts, is_a, strides_px
from anchor_adapters.values import named_errors
from anchor_core import AnchorError, Detector, Family, Finding, Grid, Pair, Resize, Rule, anchor_counts
from anchor_core.judging.coverage import Network
from anchor_core.matching.grid_iou import GridIou
from anchor_core.sizing.resize import Scale

STOCK_MODULE = "torchvision.models.detection.anchor_utils"
KNOWN_MODULES = (STOCK_MODULE, "anchor_adapters.torchvision.recording")
BFLOAT_PRECISION = 2**-7  # a run in mixed precision leaves the generator's shapes so
SKIPS_RESIZE = (
    "the model does not resize in training: these figures hold only if data is the Dataset that does"
)


class Built(Model):
    """What models with and without anchors share."""

    kind, takes = "torchvision models", ("strides", "imgsz")
    joins_grids = False  # it pads by itself

    def __init__(self, name: str, module: Any, settings: Settings) -> None:
        self.path, self._module, self._settings, transform = Path(name), module, settings, module.transform
        self._scale = short_side_scale(transform.min_size, transform.max_size)
        if transform.fixed_size:
            self._scale = Scale("stretch", (tuple(transform.fixed_size),))
        own, sizing = resize_by(self._scale, [self._scale]), describe(self._scale)
        if getattr(transform, "_skip_resize", False):
            own = Resize("native", own.input_wh_px, min_side_px=KEPT_SIDE_PX)
            sizing = "left at the size that the dataset gives"
        self._size = AskedSize(own, settings.imgsz)
        self._resize, self.sizing = self._size.resize, self._size.sizing(sizing)

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        raise AnchorError(f"{self.path}: a model names no dataset: give it with --data, or data= in Python")

    def read_object(self, data: object, options: ReadOptions) -> list[Dataset]:
        return read_held(data, options)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return [SKIPS_RESIZE] if self._resize.mode == "native" else []

    def how_to_resize(self, wh_px: Pair) -> str:
        if self._scale.mode == "stretch":
            size = f"({wh_px[0]:g}, {wh_px[1]:g})"
            return f"Set model.transform.fixed_size = {size}, and any generator's `steps` to None"
        sides_px, cap_px = sides_at(self._scale, wh_px)
        return f"Build the model with min_size={sides_px if sides_px[1:] else sides_px[0]}, max_size={cap_px}"

    def _find_strides_px(self) -> list[float]:
        fixed_wh_px = self._resize.input_wh_px if self._resize.mode == "stretch" else None
        return list(self._settings.strides) or strides_px(self._module, fixed_wh_px)


class Fcos(Built):
    def __init__(self, name: str, module: Any, settings: Settings) -> None:
        super().__init__(name, module, settings)
        self._strides_px = tuple(self._find_strides_px())
        self.detector, self.sizing = None, "they may hold no grid point, and then FCOS does not train on them"

    @property
    def grid(self) -> Grid:
        return Grid(self._strides_px, int(max(self._resize.input_wh_px)), math.inf)

    @property
    def network(self) -> Network:
        return replace(super().network, resize=self._resize)


class Anchored(Built, Scripted):
    detector: Detector

    def __init__(self, name: str, module: Any, settings: Settings) -> None:
        super().__init__(name, module, settings)
        self._owner = anchor_owner(module)
        self._generator = self._describe()
        self.detector = Detector(read_family(self._generator), self._rule(), self._resize)
        self._require_true_shapes()

    def faults(self) -> list[Finding]:
        counts = anchor_counts(self.detector.anchors.levels)
        predicted = head_counts(self._module, len(counts))
        if predicted in (None, counts):
            return []
        problem = f"its generator has {counts} anchors a cell, but its head predicts {predicted}"
        return [Finding("filters", f"{self.path}: {problem}, so build the head again", stops_training=True)]

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return [*super().notes(datasets), *(fault.message for fault in self.faults())]

    def require_form(self, anchors: Family) -> None:
        raise AnchorError(
            f"{self.path}: its head is built for the present number of anchors: "
            "build the model with any generator of the number that you want, and patch that"
        )

    def require_own_size(self) -> None:
        self._size.require_own(self)

    def code_for(self, anchors: Family) -> str:
        generator = described(self._generator, anchors)
        owner = "model" if self._owner is self._module else "model.rpn"
        return (
            f"from {STOCK_MODULE} import {generator['type']}\n\n{self._size.comment(self)}"
            "# In place of anchor_plugin.patch: after building the model, to train and to predict.\n"
            f"{owner}.anchor_generator = {call_text(generator)}\n"
        )

    def how_to_predict(self) -> str:
        return "Its state_dict now records them: load that with anchor_plugin.torchvision.restore"

    def set_anchors(self, anchors: Family) -> None:
        from anchor_adapters.torchvision.recording import in_place_of

        owner = self._owner
        owner.anchor_generator = in_place_of(owner.anchor_generator, described(self._generator, anchors))

    def _describe(self) -> Description:
        generator = self._owner.anchor_generator
        name = type(generator).__name__
        if name not in ARGUMENTS or type(generator).__module__ not in KNOWN_MODULES:
            raise UnknownAnchors(f"we do not model your own {name}, so nothing was changed")
        arguments = {key: _plain(getattr(generator, key)) for key in ARGUMENTS[name]}
        if self._size.is_other and "steps" in arguments:
            arguments["steps"] = None  # they are for its own size
        found_px = arguments.get("steps") or self._find_strides_px()
        description = {"type": name, "arguments": arguments, "strides": found_px}
        if name == "AnchorGenerator":
            return description
        if self._scale.mode != "stretch":
            raise UnknownAnchors(
                f"{name}'s anchors follow each image's size here: set `transform.fixed_size`"
            )
        return {**description, "input": self._resize.input_wh_px}

    def _rule(self) -> Rule:
        matcher = self._owner.proposal_matcher
        if type(matcher).__module__ != "torchvision.models.detection._utils":
            raise AnchorError(f"we do not model {type(matcher).__name__}, so we cannot judge these anchors")
        has_fallback = matcher.allow_low_quality_matches or type(matcher).__name__ == "SSDMatcher"
        return GridIou(float(matcher.high_threshold), 0.0 if has_fallback else math.inf)

    def _require_true_shapes(self) -> None:
        """A generator works its shapes out once, as it is built."""
        generator, levels = self._owner.anchor_generator, self.detector.anchors.levels
        if self._generator["type"] == "AnchorGenerator":
            shapes = [corners[:, 2:] - corners[:, :2] for corners in generator.cell_anchors]
            shapes_px = [np.array(each.tolist()) for each in shapes]
        else:
            shares = [each.clamp(max=1) if generator.clip else each for each in generator._wh_pairs]
            shapes_px = [np.array(each.tolist()) * self._generator["input"] for each in shares]
        if list(map(len, shapes_px)) != anchor_counts(levels) or not all(
            np.allclose(true_px, level.anchors_px, BFLOAT_PRECISION)
            for true_px, level in zip(shapes_px, levels)
        ):
            raise UnknownAnchors(
                "its generator's shapes are not those that its settings give, as assigning to one does not "
                "change the other: build a new generator"
            )


def open_built(name: str, module: Any, settings: Settings) -> Model:
    with named_errors(name, "torchvision"):
        return (Fcos if is_a(module, "FCOS") else Anchored)(name, module, settings)


def _plain(value: Any) -> Any:
    """Lists of Python's numbers, from tuples, arrays and tensors."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value
