"""The detection heads of a cfg: their anchors, and the faults that a hand edit leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from anchor_adapters.darknet.strides import MAX_STRIDE_PX, head_strides_px, heads_of
from anchor_adapters.darknet.syntax import Section
from anchor_core import Finding, Level, Pair
from anchor_core.anchors.levels import MAX_ANCHORS

BOX_VALUES = {"yolo": 4, "Gaussian_yolo": 8}
MIN_ANCHOR_VALUE = 1e-5  # stands for 0, which tools write when they round down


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
        box_values = BOX_VALUES.get(self.section.name) or self.section.integer("coords", 4)
        return anchor_count * (self.classes + box_values + 1)


def read_heads(layers: Sequence[Section], asked_px: Sequence[int] = ()) -> list[Head]:
    """Finest first."""
    rows = zip(heads_of(layers), head_strides_px(layers, asked_px))
    heads = [_read_head(layers[index], layers[index - 1], stride_px) for index, stride_px in rows]
    if sum(len(head.mask) for head in heads) > MAX_ANCHORS:
        raise heads[0].section.error("mask", f"the heads have over {MAX_ANCHORS} anchors, which is our limit")
    return sorted(heads, key=lambda head: head.stride_px)


def _unit_px(section: Section, stride_px: float) -> float:
    return stride_px if section.name == "region" else 1


def _read_head(section: Section, previous: Section, stride_px: float) -> Head:
    if not 1 / MAX_STRIDE_PX <= stride_px <= MAX_STRIDE_PX:
        raise section.error("", f"the stride reaches {stride_px:g} here: check the `stride` values")
    values, num = section.numbers("anchors"), section.integer("num", 1)
    if not values:
        raise section.error("anchors", f"[{section.name}] has no anchors: add `anchors = w,h, w,h, ...`")
    mask = [] if section.name == "region" else [int(index) for index in section.numbers("mask")]
    is_only_miscounted = mask and len(values) % 2 == 0 and 2 * max(mask) < len(values) < 2 * num
    if len(values) != 2 * num and not is_only_miscounted:
        raise section.error(
            "anchors",
            f"num={num} needs {2 * num} anchor values, but this line has {len(values)}: "
            "keep the whole list on one line, and make `num` its count of pairs",
        )
    if min(values) < 0:
        raise section.error("anchors", f"an anchor has a side of {min(values):g}: make every side positive")
    if not all(0 <= index < num for index in mask):
        raise section.error("mask", f"`mask` names an anchor that num={num} lacks: use 0 to {num - 1}")
    values_px = [max(value, MIN_ANCHOR_VALUE) * _unit_px(section, stride_px) for value in values]
    conv = previous if previous.name in ("convolutional", "conv") and not section.get("from") else None
    return Head(
        section, conv, stride_px, tuple(zip(values_px[::2], values_px[1::2])), tuple(mask or range(num))
    )


def size_faults(net: Section, layers: Sequence[Section], heads: Sequence[Head]) -> Iterator[Finding]:
    """Each halving rounds up, and an upsampled grid must meet the earlier one that it joins."""
    strides_px = [head.stride_px for head in heads]
    finest_px, coarsest_px = min(strides_px), max(strides_px)
    for key in ("width", "height") if any(layer.name == "upsample" for layer in layers) else ():
        side_px = net.integer(key, 0)
        if -side_px % finest_px != -side_px % coarsest_px:
            problem = f"at {side_px} the grids do not join: use a multiple of {coarsest_px:g}"
            yield Finding("size", f"{net.place(key)}: {problem}", stops_training=True)


def _list_faults(head: Head) -> Iterator[Finding]:
    where, num = head.section.place("anchors"), head.section.integer("num", 1)
    if num != len(head.listed_px):
        problem = f"num={num}, but this line has {len(head.listed_px)} pairs: make `num` its count of pairs"
        yield Finding("num", f"{where}: {problem}", is_mended_by_edit=True)
    if min(head.section.numbers("anchors")) == 0:
        problem = "an anchor has a side of 0, and so matches no box: make every side positive"
        yield Finding("zero", f"{where}: {problem}", is_mended_by_edit=True)


def head_faults(heads: Sequence[Head]) -> Iterator[Finding]:
    for head in heads:
        yield from _list_faults(head)
        needed = head.filters(len(head.mask))
        if head.conv and head.conv.integer("filters", 1) != needed:
            problem = f"Darknet needs filters={needed} for the head below"
            yield Finding("filters", f"{head.conv.place('filters')}: {problem}", stops_training=True)
        for section in filter(None, (head.conv, head.section)):
            for option in section.repeats:
                is_idle = option.value != section.options[option.key.lower()].value
                if is_idle and option.key in ("anchors", "mask", "num", "filters"):
                    where = f"{section.path}:{option.line}"
                    problem = f"this second `{option.key}` has no effect, as the first wins"
                    yield Finding("idle", f"{where}: {problem}", {"value": option.value})
    masked = [head for head in heads if head.section.name != "region"]
    others = [head for head in masked if head.listed_px != masked[0].listed_px]
    if others:
        where = others[0].section.place("anchors")
        problem = "the heads' lists differ, so they disagree on a box's best anchor"
        columns = zip_longest(*(head.listed_px for head in masked))
        differing = {"pairs": [pairs for pairs in columns if len(set(pairs)) > 1]}
        yield Finding("lists", f"{where}: {problem}", differing, is_mended_by_edit=True)
    for index, (w, h) in enumerate(masked[0].listed_px if masked else ()):
        if not any(index in head.mask for head in masked):
            where = masked[0].section.place("mask")
            problem = f"no mask has anchor {index} ({w:g}x{h:g}), so its boxes may train nothing"
            yield Finding("unused", f"{where}: {problem}", is_mended_by_edit=True)
