"""The result for an anchor-free model: there is nothing to patch, but the grid may not suit the boxes."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from anchor_core.boxes import Boxes
from anchor_core.coverage import Coverage, Setting
from anchor_plugin.text import data_lines, field, one_line, share, wrap
from anchor_plugin.verdict import DataSummary

WORST_CLASSES = 5


@dataclass(frozen=True)
class Advice:
    config: Path
    data: DataSummary
    coverage: Coverage
    small_box_fate: str
    notes: tuple[str, ...]
    boxes: Boxes = dataclasses.field(compare=False, repr=False)

    @property
    def change(self) -> bool:
        return self.coverage.recommended is not None

    @property
    def reason(self) -> str:
        coverage = self.coverage
        missed = f"{share(coverage.present.missed / coverage.boxes)} of the boxes are too small or too large"
        if coverage.recommended:
            left = share(coverage.recommended.missed / coverage.boxes)
            return f"{missed} for its grid; {self._name(coverage.recommended)} would leave {left}"
        return f"{missed} for its grid" + (
            ", and no size or head does better" * (coverage.present.missed and not coverage.options)
        )

    def to_dict(self) -> dict[str, Any]:
        def setting(each: Setting) -> dict[str, Any]:
            counts = {key: value for key, value in asdict(each).items() if key != "grid"}
            return {"imgsz": each.grid.input_px, "strides": each.grid.strides_px, **counts}

        coverage = self.coverage
        return {
            "config": str(self.config),
            "anchor_free": True,
            "change": self.change,
            "reason": self.reason,
            "data": self.data.to_dict(),
            "present": setting(coverage.present),
            "missed_by_class": coverage.missed_by_class,
            "options": [setting(option) for option in coverage.options],
            "recommended": coverage.recommended and setting(coverage.recommended),
            "notes": self.notes,
        }

    def text(self) -> str:
        coverage, grid = self.coverage, self.coverage.present.grid
        strides = ", ".join(f"{stride:g}" for stride in grid.strides_px)
        limit = (
            f"over {grid.reach_px:g} px a side, beyond regression reach"
            if grid.reach_px < math.inf
            else "no limit"
        )
        worst = list(coverage.missed_by_class.items())[:WORST_CLASSES]
        advice = "Change the input size or heads" if self.change else "Keep the input size and heads"
        lines = [
            field("Config", f"{self.config} is anchor-free: it has no anchors to set (strides {strides})"),
            *data_lines(self.data),
            *(field("Note", note) for note in self.notes),
            field("Too small", f"under {min(grid.strides_px):g} px a side: {self.small_box_fate}"),
            field("Too large", limit),
            *[
                field(
                    "Classes", ", ".join(f"{one_line(name)} {n:,} of {total:,}" for name, (n, total) in worst)
                )
            ]
            * bool(worst),
            "",
            f"{'':<32}{'too small':>12}{'too large':>12}{'pixels':>10}{'grid cells':>12}",
            *(
                f"{self._name(each):<32}{each.too_small:>12,}{each.too_large:>12,}"
                f"{(each.grid.input_px / grid.input_px) ** 2:>9.1f}x{each.grid.cells / grid.cells:>11.1f}x"
                for each in (coverage.present, *coverage.options)
            ),
            "",
            "This is geometry: we have not measured what it does to accuracy.",
            wrap(f"{advice}: {self.reason}."),
        ]
        return "\n".join(lines)

    def _name(self, setting: Setting) -> str:
        added = set(setting.grid.strides_px) - set(self.coverage.present.grid.strides_px)
        return f"imgsz {setting.grid.input_px}" + "".join(
            f" with a P{math.log2(stride):.0f} head" for stride in added
        )
