"""The result of `review`, as data, as text and as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from anchor_core.boxes import Boxes
from anchor_core.findings import Finding
from anchor_core.geometry import Array
from anchor_core.levels import Level
from anchor_core.measure import Measure
from anchor_plugin import text
from anchor_plugin.verdict import levels_dict


@dataclass(frozen=True)
class Side:
    """A config before or after the edit. Without levels it is missing, broken or anchor-free."""

    levels: tuple[Level, ...] = ()
    sizing: str = ""
    fit: Measure | None = None
    wh_px: Array | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Review:
    name: str
    old: Side
    new: Side
    findings: tuple[Finding, ...]
    diff: str = ""
    boxes: Boxes | None = field(default=None, compare=False, repr=False)

    @property
    def failed(self) -> bool:
        return any(finding.is_fault for finding in self.findings)

    @property
    def conclusion(self) -> str:
        kinds = {finding.kind for finding in self.findings if finding.is_fault}
        if kinds == {"worse"}:
            return "Clearly worse."
        if kinds:
            return "The two disagree." if kinds == {"disagree"} else "Broken."
        if not self.new.fit:
            return "No fault found; the fit to data was not judged."
        return "Fine." if self.old.fit else "No fault found; there was no earlier fit to compare with."

    def to_dict(self) -> dict[str, Any]:
        sides = {
            name: {
                **levels_dict(side.levels),
                "sizing": side.sizing,
                **(asdict(side.fit) if side.fit else {}),
            }
            for name, side in (("before", self.old), ("after", self.new))
        }
        return {
            "config": self.name,
            "failed": self.failed,
            **sides,
            "findings": list(map(asdict, self.findings)),
        }

    def text(self) -> str:
        lines = [text.printable(self.name)]
        for label, old, new in self._rows():
            if old == new:
                lines.append(text.field(f"  {label}", f"{new}  (unchanged)", 15))
            elif len(old + new) < 20:
                lines.append(text.field(f"  {label}", f"{old} -> {new}", 15))
            else:
                lines += [text.field(f"  {label}", f"- {old}", 15), text.field("", f"+ {new}", 15)]
        lines += [text.field("  Fault" if f.is_fault else "  Note", f.message, 15) for f in self.findings]
        return "\n".join([*lines, f"  {self.conclusion}"])

    def markdown(self) -> str:
        rows = [
            f"| {label} | {_code(old)} | {_code(new) if old != new else 'unchanged'} |"
            for label, old, new in self._rows()
        ]
        findings = [
            f"- **{'Fault' if f.is_fault else 'Note'}:** {_code(f.message, in_table=False)}"
            for f in self.findings
        ]
        table = ["| | before | after |", "|---|---|---|", *rows, ""] * bool(rows)
        return "\n".join(
            [
                f"### {_code(self.name, in_table=False)}",
                "",
                f"**{self.conclusion}**",
                "",
                *table,
                *findings,
                "",
            ]
        )

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        old, new = (
            {
                (
                    level.stride_px,
                    [each.stride_px for each in side.levels[:n]].count(level.stride_px),
                ): text.sizes_text(level.anchors_px)
                for n, level in enumerate(side.levels)
            }
            for side in (self.old, self.new)
        )
        for key in sorted({*old, *new}):
            yield f"stride {key[0]:.4g}", old.get(key, "none"), new.get(key, "none")
        if self.new.fit or (self.old.sizing and self.new.sizing and self.old.sizing != self.new.sizing):
            yield "images", self.old.sizing or "none", self.new.sizing
        if self.new.fit:
            for label, name in (
                ("match score", "score"),
                ("mean IoU", "mean_iou"),
                ("at IoU 0.5", "iou50_share"),
            ):
                before, after = (
                    f"{getattr(s.fit, name):.2f}" if s.fit else "none" for s in (self.old, self.new)
                )
                yield label, before, after


def _code(words: str, *, in_table: bool = True) -> str:
    """A code span, in which a user's text can be no link, mention or markup."""
    words = text.printable(" ".join(words.split()))
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    return f"{fence} {words.replace('|', '¦') if in_table else words} {fence}"
