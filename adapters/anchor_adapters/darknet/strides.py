"""The stride of each head, from a walk through the layers, of which a port may have added its own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Optional

from anchor_adapters.darknet.syntax import Section
from anchor_core import Finding
from anchor_core.errors import BadOption

Stride = Optional[float]  # None where a layer has no grid
Kind = tuple[str, int]  # layers with one name and one `stride` resize alike

HEAD_NAMES = ("yolo", "Gaussian_yolo", "region")
STRIDED = {"convolutional", "conv", "maxpool", "max", "local_avgpool", "local_avg", "local"}
RESAMPLING = {"reorg", "reorg3d", "upsample", "deconvolutional", "deconv"}
NO_GRID = {
    *"avgpool avg connected conn softmax soft detection rnn gru lstm".split(),
    *"implicit implicit_add implicit_mul".split(),
}
SCALING = {"scale_channels", "sam"}
SAME_SIZE = {
    *HEAD_NAMES,
    *"shortcut dropout batchnorm activation logistic l2norm normalization lrn".split(),
    *"conv_lstm crnn history empty silence contrastive cost crop iseg".split(),
}
KNOWN = {"route", *STRIDED, *RESAMPLING, *NO_GRID, *SCALING, *SAME_SIZE}

# A layer that had halved the grid unseen would put the finest head at 16 and the coarsest at 64, or more.
USUAL_STRIDES_PX = ([16, 32], [8, 16, 32], [8, 16, 32, 64], [8, 16, 32, 64, 128])
MAX_READINGS = 1000
MAX_STRIDE_PX = 4096
SLIP_LIKENESS = 0.85


def heads_of(layers: Sequence[Section]) -> list[int]:
    return [index for index, layer in enumerate(layers) if layer.name in HEAD_NAMES]


def port_layers(layers: Sequence[Section]) -> list[Section]:
    """Those that Darknet itself lacks, or would read otherwise."""
    return [layer for layer in layers if _factors(layer) or (layer.name in HEAD_NAMES and layer.get("from"))]


def head_strides_px(layers: Sequence[Section], asked_px: Sequence[int] = ()) -> list[float]:
    """In file order. Every reading of the unknown layers is tried, and the routes tell which can be right."""
    unknown = {_kind(layer): layer for layer in reversed(layers) if _factors(layer)}
    for layer in unknown.values():
        _refuse_mistake(layer, is_vouched_for=bool(asked_px))
    choices = [_factors(layer) for layer in unknown.values()]
    plainest = _at_heads(layers, _walk(layers, {kind: each[0] for kind, each in zip(unknown, choices)}))
    if asked_px:
        return _dealt(layers, asked_px, plainest)
    if not unknown:
        return plainest
    readings = product(*choices) if math.prod(map(len, choices)) <= MAX_READINGS else ()
    walks = (_walk(layers, dict(zip(unknown, factors))) for factors in readings)
    possible = [_at_heads(layers, walk) for walk in walks if not any(_route_faults(layers, walk))]
    if possible and (possible.count(possible[0]) == len(possible) or sorted(possible[0]) in USUAL_STRIDES_PX):
        return possible[0]
    first = min(unknown.values(), key=lambda layer: layer.line)
    raise first.error(
        "",
        f"cannot tell the stride after [{first.name}], which Darknet lacks: give each head's with --strides",
    )


def route_faults(layers: Sequence[Section]) -> Iterator[Finding]:
    if not any(map(_factors, layers)):
        yield from _route_faults(layers, _walk(layers, {}))


def _kind(layer: Section) -> Kind:
    return layer.name, layer.integer("stride", 1)


def _factors(layer: Section) -> tuple[float, ...]:
    """What an unknown layer may do to the stride, plainest first. Empty for a known one."""
    if layer.name == "reorg" and not layer.get("stride"):  # idle in Darknet, so it is meant for a port
        return 2, 1
    if layer.name in KNOWN:
        return ()
    step = layer.integer("stride", 1)
    return (step, 1 / step) if step > 1 else (1, 2, 1 / 2)


def _refuse_mistake(layer: Section, *, is_vouched_for: bool) -> None:
    from difflib import SequenceMatcher

    name = layer.name.lower()
    for known in sorted(KNOWN) if layer.name not in KNOWN else ():
        meant, problem = known.lower(), f"[{layer.name}] is not [{known}]: check its spelling"
        if name == meant:
            raise layer.error("", f"{problem} and letter case")
        is_close = sorted(name) == sorted(meant) or SequenceMatcher(a=name, b=meant).ratio() > SLIP_LIKENESS
        if is_close and meant not in name and not is_vouched_for:  # [route2] is a variant, not a slip
            raise layer.error("", f"{problem}, or if it is a port's layer, give --strides")
    if "anchors" in layer.options:
        raise layer.error("", f"[{layer.name}] is a head that we do not know: check its spelling")


def _walk(layers: Sequence[Section], factors: Mapping[Kind, float]) -> list[Stride]:
    strides_px: list[Stride] = []
    for layer in layers:
        stride_px = _input_px(layer, strides_px)
        if stride_px is not None:
            stride_px *= factors[_kind(layer)] if _factors(layer) else _known_factor(layer)
        strides_px.append(stride_px)
    return strides_px


def _input_px(layer: Section, earlier_px: list[Stride]) -> Stride:
    previous_px = earlier_px[-1] if earlier_px else 1.0
    if layer.name in NO_GRID:
        return None
    if _is_route(layer):
        return earlier_px[_source(layer, "layers", len(earlier_px))]
    if layer.name in SCALING or (previous_px is None and layer.get("from")):
        return earlier_px[_source(layer, "from", len(earlier_px))] or previous_px
    return previous_px


def _known_factor(layer: Section) -> float:
    if layer.name in STRIDED and not layer.integer("maxpool_depth", 0):
        step = layer.integer("stride", 1)
        step = min(layer.integer("stride_x", step), layer.integer("stride_y", step))
    elif layer.name in RESAMPLING:
        step = layer.integer("stride", 2 if layer.name == "upsample" else 1)
        if step > 0 and (not layer.name.startswith("reorg") or layer.integer("reverse", 0)):
            return 1 / step
        step = abs(step)
    else:
        return 1
    if not 0 < step <= MAX_STRIDE_PX:
        raise layer.error("stride", f"the stride is {step} here: check the `stride` values")
    return step


def _is_route(layer: Section) -> bool:
    return layer.name == "route" or (layer.name not in KNOWN and "layers" in layer.options)


def _source(layer: Section, key: str, index: int, position: int = 0) -> int:
    """The number of an earlier layer, which `key` may count back to."""
    source = int([*layer.numbers(key), index][position])
    if not -index <= source < index:
        raise layer.error(key, f"[{layer.name}] needs `{key}` to name an earlier layer")
    return source % index


def _at_heads(layers: Sequence[Section], strides_px: list[Stride]) -> list[float]:
    heads, found_px = heads_of(layers), []
    for number, index in enumerate(heads):
        head = layers[index]
        if count := len(head.numbers("from")):  # its own input, or every head's, as for ASFF
            if count not in (1, len(heads)):
                raise head.error("from", "cannot tell which layer this head reads: name one for each head")
            index = _source(head, "from", index, number % count)
        stride_px = strides_px[index]
        if stride_px is None:
            raise head.error("", "the layer before this head has no grid: route an earlier one to it")
        found_px.append(stride_px)
    return found_px


def _dealt(layers: Sequence[Section], asked_px: Sequence[int], plainest_px: list[float]) -> list[float]:
    """Whatever the unknown layers do, we take the heads to keep their order, or else that of their masks."""
    path, heads = layers[0].path, [layers[index] for index in heads_of(layers)]
    if not port_layers(layers):
        raise BadOption(f"--strides does not apply to {path}, as we know all its layers: leave it out")
    if len(asked_px) != len(heads):
        raise BadOption(f"{path} has {len(heads)} heads: give --strides one for each")
    is_tied = len(set(plainest_px)) < len(heads)
    order = sorted(range(len(heads)), key=lambda n: heads[n].numbers("mask") if is_tied else [plainest_px[n]])
    return [float(sorted(asked_px)[order.index(number)]) for number in range(len(heads))]


def _route_faults(layers: Sequence[Section], strides_px: list[Stride]) -> Iterator[Finding]:
    """A route stacks its layers, so they must share a grid."""
    for index, layer in enumerate(layers):
        sources = [int(source) for source in layer.numbers("layers")] if layer.name == "route" else []
        if not all(-index <= source < index for source in sources):
            problem = "[route] needs `layers` to name earlier layers"
        elif len(joined_px := set(filter(None, (strides_px[source % index] for source in sources)))) > 1:
            problem = (
                f"this joins strides {min(joined_px):g} and {max(joined_px):g}: name layers of one stride"
            )
        else:
            continue
        yield Finding("route", f"{layer.place('layers')}: {problem}", stops_training=True)
