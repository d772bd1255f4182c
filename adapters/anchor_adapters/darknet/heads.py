"""The detection heads of a cfg."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from anchor_adapters.darknet.strides import layer_strides_px
from anchor_adapters.darknet.syntax import Section
from anchor_core.cluster import MAX_ANCHORS
from anchor_core.geometry import Pair
from anchor_core.levels import Level

HEAD_NAMES = ("yolo", "Gaussian_yolo", "region")
MIN_ANCHOR_VALUE = 1e-3


@dataclass(frozen=True)
class Head:
    section: Section
    conv: Section | None  # the layer whose `filters` must fit this head
    stride_px: float
    listed_px: tuple[Pair, ...]  # the whole `anchors` list
    mask: tuple[int, ...]

    @property
    def level(self) -> Level:
        return Level(self.stride_px, tuple(self.listed_px[index] for index in self.mask))

    @property
    def classes(self) -> int:
        return self.section.integer("classes", 20)

    @property
    def unit_px(self) -> float:
        return _unit_px(self.section, self.stride_px)

    def filters(self, anchor_count: int) -> int:
        box_values = {"yolo": 4, "Gaussian_yolo": 8}.get(self.section.name) or self.section.integer(
            "coords", 4
        )
        return anchor_count * (self.classes + box_values + 1)


def read_heads(layers: Sequence[Section]) -> list[Head]:
    """Finest first."""
    heads = [
        _read_head(layer, layers[number - 1], stride_px)
        for number, (layer, stride_px) in enumerate(zip(layers, layer_strides_px(layers)))
        if layer.name in HEAD_NAMES
    ]
    if sum(len(head.mask) for head in heads) > MAX_ANCHORS:
        raise heads[0].section.error("mask", f"the heads have over {MAX_ANCHORS} anchors, which is our limit")
    return sorted(heads, key=lambda head: head.stride_px)


def _unit_px(section: Section, stride_px: float) -> float:
    return stride_px if section.name == "region" else 1


def _read_head(section: Section, previous: Section, stride_px: float) -> Head:
    values, num = section.numbers("anchors"), section.integer("num", 1)
    if not values:
        raise section.error("anchors", f"[{section.name}] has no anchors: add `anchors = w,h, w,h, ...`")
    if len(values) != 2 * num:
        raise section.error(
            "anchors",
            f"num={num} needs {2 * num} anchor values, but this line has {len(values)}: "
            "keep the whole list on one line, and make `num` its count of pairs",
        )
    if min(values) < MIN_ANCHOR_VALUE:
        raise section.error("anchors", f"an anchor has a side of {min(values):g}: make every side positive")
    mask = [] if section.name == "region" else [int(index) for index in section.numbers("mask")]
    if not all(0 <= index < num for index in mask):
        raise section.error("mask", f"`mask` names an anchor that num={num} lacks: use 0 to {num - 1}")
    values_px = [value * _unit_px(section, stride_px) for value in values]
    return Head(
        section=section,
        conv=previous if previous.name in ("convolutional", "conv") else None,
        stride_px=stride_px,
        listed_px=tuple(zip(values_px[::2], values_px[1::2])),
        mask=tuple(mask or range(num)),
    )
