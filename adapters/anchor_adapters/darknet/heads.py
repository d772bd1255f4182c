"""The detection heads of a cfg: their anchors, their strides, and the faults that a hand edit leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from anchor_adapters.darknet.syntax import Section
from anchor_core import Finding, Level, Pair
from anchor_core.anchors.levels import MAX_ANCHORS

HEAD_NAMES = ("yolo", "Gaussian_yolo", "region")
BOX_VALUES = {"yolo": 4, "Gaussian_yolo": 8}
MIN_ANCHOR_VALUE = 1e-3
STRIDED = {"convolutional", "conv", "maxpool", "max", "local_avgpool", "local_avg", "local"}
# `scale_channels` or a route restores a grid after these.
NO_GRID = set("avgpool avg connected conn softmax soft implicit implicit_add implicit_mul".split())
SAME_SIZE = {
    *HEAD_NAMES,
    *NO_GRID,
    *"shortcut dropout batchnorm activation logistic l2norm normalization lrn".split(),
    *"conv_lstm crnn history empty silence contrastive cost".split(),
}
MAX_STRIDE_PX = 4096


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


def read_heads(layers: Sequence[Section]) -> list[Head]:
    """Finest first."""
    rows = zip(layers, [layers[-1], *layers], layer_strides_px(layers)) if layers else ()
    heads = [_read_head(layer, previous, px) for layer, previous, px in rows if layer.name in HEAD_NAMES]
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
    conv = previous if previous.name in ("convolutional", "conv") else None
    return Head(
        section, conv, stride_px, tuple(zip(values_px[::2], values_px[1::2])), tuple(mask or range(num))
    )


def layer_strides_px(layers: Sequence[Section]) -> list[float]:
    strides_px: list[float] = []
    for layer in layers:
        stride_px = _stride_px(layer, strides_px)
        if not 1 / MAX_STRIDE_PX <= stride_px <= MAX_STRIDE_PX:
            raise layer.error("stride", f"the stride reaches {stride_px:g} here: check the `stride` values")
        strides_px.append(stride_px)
    return strides_px


def _stride_px(layer: Section, earlier_px: list[float]) -> float:
    previous_px = earlier_px[-1] if earlier_px else 1.0
    if layer.name in STRIDED:
        step = layer.integer("stride", 1)
        step_x, step_y = layer.integer("stride_x", step), layer.integer("stride_y", step)
        return previous_px if layer.integer("maxpool_depth", 0) else previous_px * max(min(step_x, step_y), 0)
    if layer.name in ("reorg", "reorg3d", "upsample"):
        step = layer.integer("stride", 2 if layer.name == "upsample" else 1)
        finer = step > 0 and (layer.name == "upsample" or layer.integer("reverse", 0))
        return previous_px / step if finer else previous_px * abs(step)
    if layer.name in ("route", "scale_channels", "sam"):
        key = "layers" if layer.name == "route" else "from"
        source = layer.integer(key, len(earlier_px))
        if not -len(earlier_px) <= source < len(earlier_px):
            raise layer.error(key, f"[{layer.name}] needs `{key}` to name an earlier layer")
        return earlier_px[source]
    if layer.name in SAME_SIZE:
        return previous_px
    raise layer.error("", f"cannot tell the stride after [{layer.name}]: check its spelling and letter case")


def size_faults(net: Section, layers: Sequence[Section], heads: Sequence[Head]) -> Iterator[Finding]:
    """Each halving rounds up, and an upsampled grid must meet the earlier one that it joins."""
    strides_px = [head.stride_px for head in heads]
    finest_px, coarsest_px = min(strides_px), max(strides_px)
    for key in ("width", "height") if any(layer.name == "upsample" for layer in layers) else ():
        side_px = net.integer(key, 0)
        if -side_px % finest_px != -side_px % coarsest_px:
            problem = f"at {side_px} the grids do not join: use a multiple of {coarsest_px:g}"
            yield Finding("size", f"{net.place(key)}: {problem}", stops_training=True)


def route_faults(layers: Sequence[Section]) -> Iterator[Finding]:
    """A route stacks its layers, so they must share a grid."""
    strides_px = layer_strides_px(layers)
    has_grids = not any(layer.name in NO_GRID for layer in layers)
    for index, layer in enumerate(layers):
        sources = [int(source) for source in layer.numbers("layers")] if layer.name == "route" else []
        if not all(-index <= source < index for source in sources):
            problem = "[route] needs `layers` to name earlier layers"
        elif has_grids and len(joined_px := {strides_px[:index][source] for source in sources}) > 1:
            problem = (
                f"this joins strides {min(joined_px):g} and {max(joined_px):g}: name layers of one stride"
            )
        else:
            continue
        yield Finding("route", f"{layer.place('layers')}: {problem}", stops_training=True)


def head_faults(heads: Sequence[Head]) -> Iterator[Finding]:
    for head in heads:
        needed = head.filters(len(head.mask))
        if head.conv and head.conv.integer("filters", 1) != needed:
            problem = f"Darknet needs filters={needed} for the head below"
            yield Finding("filters", f"{head.conv.place('filters')}: {problem}", stops_training=True)
        for section in filter(None, (head.conv, head.section)):
            for option in section.shadowed:
                if option.key in ("anchors", "mask", "num", "filters"):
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
