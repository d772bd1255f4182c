"""The result of `check`, `diff` and `patch`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from anchor_adapters.labels.dataset import Dataset, Tallies
from anchor_core.levels import Level
from anchor_core.propose import Proposal
from anchor_core.resize import Resize


@dataclass(frozen=True)
class DataSummary:
    sources: tuple[str, ...]
    boxes: int
    images: int
    skipped: Tallies
    notes: tuple[str, ...]
    class_counts: dict[str, int]

    @classmethod
    def of(cls, datasets: list[Dataset]) -> DataSummary:
        counts: Counter[str] = Counter()
        for dataset in datasets:
            counts.update(dataset.boxes.class_counts())
        return cls(
            sources=tuple(dataset.source for dataset in datasets),
            boxes=sum(len(dataset.boxes) for dataset in datasets),
            images=sum(dataset.image_count for dataset in datasets),
            skipped=Tallies().merge(dataset.skipped for dataset in datasets),
            notes=tuple(note for dataset in datasets for note in dataset.notes),
            class_counts=dict(counts.most_common()),
        )

    def to_dict(self) -> dict[str, Any]:
        skipped = [{"reason": reason.what, **asdict(tally)} for reason, tally in self.skipped.items()]
        return {
            "sources": self.sources,
            "boxes": self.boxes,
            "images": self.images,
            "skipped": skipped,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Verdict:
    config: Path
    sizing: str
    matching: str
    resize: Resize
    datasets: list[Dataset] = field(compare=False, repr=False)
    proposal: Proposal
    notes: tuple[str, ...]
    diff: str = ""  # empty for keep, and from `check`
    written: Path | None = None
    backup: Path | None = None
    outcome: tuple[str, ...] = ()  # what `patch` did and why, in words

    @property
    def data(self) -> DataSummary:
        return DataSummary.of(self.datasets)

    @property
    def change(self) -> bool:
        return self.proposal.change

    @property
    def reason(self) -> str:
        return self.proposal.reason

    @property
    def levels(self) -> tuple[Level, ...]:
        """The anchors to train with: the fitted ones for change, the present ones for keep."""
        return (self.proposal.fitted if self.change else self.proposal.present).levels

    def to_dict(self) -> dict[str, Any]:
        proposal = self.proposal
        return {
            "config": str(self.config),
            "change": self.change,
            "reason": self.reason,
            "data": self.data.to_dict(),
            "judged": {
                "boxes": len(proposal.judged),
                "images": proposal.judged.image_count,
                "held_out": proposal.held_out,
            },
            "before": {**levels_dict(proposal.present.levels), **asdict(proposal.before)},
            "after": {**levels_dict(proposal.fitted.levels), **asdict(proposal.after)},
            "too_small_boxes": proposal.too_small_boxes,
            "notes": self.notes,
            "diff": self.diff,
            "written": self.written and str(self.written),
            "backup": self.backup and str(self.backup),
        }


def levels_dict(levels: Sequence[Level]) -> dict[str, Any]:
    return {
        "levels": [
            {
                "stride": _plain(level.stride_px),
                "anchors": [list(map(_plain, pair)) for pair in level.anchors_px],
            }
            for level in levels
        ]
    }


def _plain(value: float) -> float:
    return int(value) if value == int(value) else round(value, 4)
