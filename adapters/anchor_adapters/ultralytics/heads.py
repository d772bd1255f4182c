"""A model YAML's head: whether it has anchors, and which of its inputs are levels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.ultralytics.layers import Layer, read_layers

# Given `anchors`, these are YOLOv5's and YOLOv7's.
ANCHOR_HEADS = ("Detect", "Segment", "IDetect", "ISegment", "IAuxDetect", "IBin", "IKeypoint")
PACKAGE_HEADS = re.compile(r"(World|YOLOE|v10)?(Detect|Segment|Pose|OBB)\d*")
YOLOV9_HEADS = re.compile(r"(Dual|Triple)?D?(Detect|Segment)|Panoptic")
ANCHOR_FREE_WORDS = re.compile(r"yolo_?x|fcos|anchor_?free", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    layer: Layer
    body: list[Layer]  # all before it
    anchors: object  # the YAML's value

    @classmethod
    def of(cls, model: Document) -> Head:
        """The last layer, unless those of another task follow one that is given anchors."""
        layers = read_layers(model)
        given = [n for n, layer in enumerate(layers) if n and "anchors" in layer.arguments]
        place = max(given, default=len(layers) - 1)
        return cls(layers[place], layers[:place], model.values.get("anchors"))

    @property
    def module(self) -> str:
        return self.layer.module

    @property
    def inputs(self) -> int:
        return len(self.layer.sources)

    @property
    def is_known(self) -> bool:
        if "anchors" in self.layer.arguments:
            return self.module in ANCHOR_HEADS
        return bool(PACKAGE_HEADS.fullmatch(self.module) or YOLOV9_HEADS.fullmatch(self.module))

    @property
    def has_anchors(self) -> bool:
        """Forks hand anchor-free heads `anchors: 1`, for one box a cell, or leave the stock rows in."""
        is_idle = self.anchors == 1 or ANCHOR_FREE_WORDS.search(self.module)
        return "anchors" in self.layer.arguments and (self.is_known or not is_idle)

    @property
    def may_have_anchors(self) -> bool:
        """`anchors: 1` alone proves nothing. YOLOX's head also has two inputs a level: for class and box."""
        is_paired = self.inputs >= 6 and self.inputs % 2 == 0
        is_given = "anchors" in self.layer.arguments and not self.has_anchors
        return is_given and not is_paired and not ANCHOR_FREE_WORDS.search(self.module)

    @property
    def has_rows(self) -> bool:
        """Anchors written out in its arguments."""
        second = self.layer.arguments[1] if len(self.layer.arguments) > 1 else None
        return isinstance(second, list) and any(isinstance(row, list) for row in second)

    @property
    def has_grid(self) -> bool:
        """Whether it predicts boxes from the cells of its inputs, unlike a classifier or a DETR."""
        is_like_detect = self.inputs > 1 and bool({"nc", "anchors"} & set(map(str, self.layer.arguments)))
        return self.is_known or (is_like_detect and "detr" not in self.module.lower())

    def takes(self, strides_px: Sequence[float]) -> bool:
        """Some inputs may be auxiliary."""
        if self.module in ANCHOR_HEADS or PACKAGE_HEADS.fullmatch(self.module):
            return self.inputs in (len(strides_px), 2 * len(strides_px))
        return 0 < len(strides_px) <= self.inputs

    def levels_px(self, inputs_px: list[float]) -> list[float]:
        """The strides of its levels, from those of its inputs. None at all if we cannot tell."""
        distinct_px, half = list(dict.fromkeys(inputs_px)), len(inputs_px) // 2
        rows = len(self.anchors) if isinstance(self.anchors, list) else 0
        if self.has_anchors:
            # An auxiliary half only trains, with the same anchors.
            if self.module == "IAuxDetect" or (inputs_px == 2 * distinct_px and rows == half):
                return inputs_px[:half]
            if self.is_known or rows == len(inputs_px) or distinct_px == inputs_px:
                return inputs_px
            # Two inputs a level are how YOLOX's head is wired, and that has no anchors.
            return distinct_px if inputs_px[:rows] == distinct_px else []
        if PACKAGE_HEADS.fullmatch(self.module):
            return inputs_px
        if self.is_known and self.module.endswith("DSegment"):  # each branch's last input makes the masks
            return list(dict.fromkeys(inputs_px[: -2 if self.module.startswith("Dual") else -1]))
        is_ordered = sorted(distinct_px) in (distinct_px, distinct_px[::-1])
        return distinct_px if self.is_known or is_ordered else []
