"""Faults that show in the anchors alone, in any framework."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchor_core.geometry import as_wh, root_area
from anchor_core.levels import Level

FAR_TOO_LARGE = 3  # times the input: SSD's last anchors pass it a little
FAR_TOO_MANY_CELLS = 24  # stock generators reach 8, and a single level 32 at its top end


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    is_fault: bool = True  # as opposed to something to know


def level_findings(levels: Sequence[Level], input_px: float, *, in_cells: bool) -> list[Finding]:
    """`in_cells` says that the config's numbers are multiples of the stride."""
    sizes_px = [root_area(as_wh(level.anchors_px)) for level in levels]
    findings = []
    typical_px = [np.log(sizes).mean() for sizes in sizes_px]
    for finer, coarser, small, large in zip(levels, levels[1:], typical_px, typical_px[1:]):
        if large < small - np.log(1.5) and finer.stride_px < coarser.stride_px:
            message = f"stride {coarser.stride_px:g} has smaller anchors than stride {finer.stride_px:g}"
            findings.append(Finding("order", f"{message}: the levels are in the wrong order"))
    finest_px, cells = sizes_px[0], sizes_px[0] / levels[0].stride_px
    if in_cells and (finest_px.max() > FAR_TOO_LARGE * input_px or cells.min() > FAR_TOO_MANY_CELLS):
        message = f"the finest level's anchors come to {finest_px.min():.0f} to {finest_px.max():.0f} px"
        findings.append(
            Finding("units", f"{message}: pixel values stand where multiples of the stride belong")
        )
    if not in_cells and sizes_px[-1].max() < levels[-1].stride_px / 2 and finest_px.min() < 2.5:
        message = f"the coarsest level's anchors are at most {sizes_px[-1].max():.1f} px"
        findings.append(Finding("units", f"{message}: grid units seem to stand where pixels belong"))
    return findings


def count_findings(old: Sequence[Level], new: Sequence[Level]) -> list[Finding]:
    before, after = (", ".join(str(len(level.anchors_px)) for level in levels) for levels in (old, new))
    message = f"anchors per level went from {before} to {after}: pretrained heads and decoders no longer fit"
    return [Finding("count", message, is_fault=False)] * (before != after)
