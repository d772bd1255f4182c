"""Faults that a hand edit leaves in a cfg, and that Darknet may not report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from anchor_adapters.darknet.heads import Head
from anchor_adapters.darknet.syntax import Section
from anchor_core.findings import Finding


def size_faults(net: Section, layers: Sequence[Section], heads: Sequence[Head]) -> Iterator[Finding]:
    """Each halving rounds up, and an upsampled grid must meet the earlier one that it joins."""
    strides_px = [head.stride_px for head in heads]
    finest_px, coarsest_px = min(strides_px), max(strides_px)
    for key in ("width", "height") if any(layer.name == "upsample" for layer in layers) else ():
        side_px = net.integer(key, 0)
        if -side_px % finest_px != -side_px % coarsest_px:
            yield Finding(
                "size",
                f"{net.place(key)}: at {side_px} the grids do not join: use a multiple of {coarsest_px:g}",
            )


def head_faults(heads: Sequence[Head]) -> Iterator[Finding]:
    for head in heads:
        needed = head.filters(len(head.mask))
        if head.conv and head.conv.integer("filters", 1) != needed:
            yield Finding(
                "filters", f"{head.conv.place('filters')}: Darknet needs filters={needed} for the head below"
            )
        for section in filter(None, (head.conv, head.section)):
            for option in section.shadowed:
                if option.key in ("anchors", "mask", "num", "filters"):
                    where = f"{section.path}:{option.line}"
                    yield Finding(
                        "idle", f"{where}: this second `{option.key}` has no effect, as the first wins"
                    )
    masked = [head for head in heads if head.section.name != "region"]
    others = [head for head in masked if head.listed_px != masked[0].listed_px]
    if others:
        where = others[0].section.place("anchors")
        yield Finding("lists", f"{where}: the heads' lists differ, so they disagree on a box's best anchor")
    for index, (w, h) in enumerate(masked[0].listed_px if masked else ()):
        if not any(index in head.mask for head in masked):
            where = masked[0].section.place("mask")
            yield Finding(
                "unused", f"{where}: no mask has anchor {index} ({w:g}x{h:g}), so its boxes may train nothing"
            )
