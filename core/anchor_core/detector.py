"""A detector as the core sees it. It knows nothing of the file it came from."""

from __future__ import annotations

from dataclasses import dataclass

from anchor_core.boxes import Boxes
from anchor_core.family import Family
from anchor_core.geometry import Array
from anchor_core.resize import Resize
from anchor_core.rules import Rule


@dataclass(frozen=True)
class Detector:
    anchors: Family
    rule: Rule
    resize: Resize

    def training_px(self, boxes: Boxes, seed: int) -> tuple[Array, Array]:
        """The sizes that anchors are fitted to and judged on, and the box that each came from."""
        return self.resize.training_px(boxes, seed, cuts=self.rule.counts_cuts)
