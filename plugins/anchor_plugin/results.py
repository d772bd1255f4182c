"""What the API returns. Each has a short `repr`, the command's `text()` and its JSON, `to_dict()`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

import numpy as np

from anchor_adapters.labels.dataset import Dataset, Tallies
from anchor_core import POLICY, Array, Boxes, Finding, Level, Pair, Resize
from anchor_core.judging.decision import Coverage, Decision, Measure, Proposal, Setting
from anchor_plugin.render import advice, as_json, as_text, sentences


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
        counts = sum((Counter(dataset.boxes.class_counts()) for dataset in datasets), Counter[str]())
        return cls(
            sources=tuple(dataset.source for dataset in datasets),
            boxes=sum(len(dataset.boxes) for dataset in datasets),
            images=sum(dataset.image_count for dataset in datasets),
            skipped=Tallies().merge(dataset.skipped for dataset in datasets),
            notes=tuple(note for dataset in datasets for note in dataset.notes),
            class_counts=dict(counts.most_common()),
        )


@dataclass(frozen=True)
class Written:
    """An edit that was made."""

    path: Path
    backup: Path | None
    diff: str = field(repr=False)
    spared: Path | None = None  # the config, if it had to stay as it is
    weights: Path | None = None  # why it had to; otherwise it belongs to an installed package

    def text(self) -> str:
        return as_text.edit_text(self.diff, sentences.outcome(self))

    to_dict = as_json.written_dict


@dataclass(frozen=True, repr=False)
class Verdict:
    """Keep or change a model's anchors, and why."""

    config: Path
    sizing: str
    resize: Resize
    datasets: list[Dataset] = field(compare=False)
    proposal: Proposal
    decision: Decision
    advice: Advice  # on the input size, which comes before the anchors
    diff: str = ""  # empty for keep, and from `check`
    edit: Written | None = None
    next_step: str = ""
    unwritten: Path | None = None  # the output that a keep made needless
    is_set: bool = False  # on the object that `patch` was given

    def __repr__(self) -> str:
        return f"<Verdict on {self.config}: {'change' if self.change else 'keep'}>"

    @property
    def change(self) -> bool:
        return self.decision.change

    @property
    def reason(self) -> str:
        return sentences.reason(self.decision, self.proposal)

    @property
    def faults(self) -> tuple[str, ...]:
        """What `review` would fail in the config, and new anchors do not mend."""
        return tuple(map(sentences.finding, self.decision.faults))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.advice.notes

    @property
    def is_unlearnable(self) -> bool:
        """Most boxes are too small to learn at this input size, whatever the anchors."""
        return POLICY.is_unlearnable(self.proposal)

    @property
    def levels(self) -> tuple[Level, ...]:
        """The anchors to train with: the fitted ones for change, the present ones for keep."""
        return (self.proposal.fitted if self.change else self.proposal.present).levels

    @property
    def written(self) -> Path | None:
        return self.edit.path if self.edit else None

    @property
    def backup(self) -> Path | None:
        return self.edit.backup if self.edit else None

    @property
    def data(self) -> DataSummary:
        return DataSummary.of(self.datasets)

    def text(self, *, verbose: bool = False) -> str:
        """`verbose` adds the figures that do not decide, and the other input sizes."""
        edit = as_text.edit_text(self.diff, sentences.patch_outcome(self))
        return "\n\n".join(filter(None, [as_text.verdict_text(self, verbose=verbose), edit]))

    to_dict = as_json.verdict_dict


@dataclass(frozen=True, repr=False)
class Advice:
    """Whether the input size suits the boxes. For an anchor-free model, this is the whole answer."""

    config: Path
    sizing: str
    datasets: list[Dataset] = field(compare=False)
    coverage: Coverage
    how: str  # to apply the recommended size in this framework
    notes: tuple[str, ...]
    faults: tuple[str, ...]
    is_anchor_free: bool
    resize: Resize
    boxes: Boxes = field(compare=False)

    def __repr__(self) -> str:
        return f"<Advice on {self.config}: {'change' if self.change else 'keep'}>"

    @property
    def recommended(self) -> Setting | None:
        return self.coverage.recommended

    @property
    def data(self) -> DataSummary:
        return DataSummary.of(self.datasets)

    @property
    def change(self) -> bool:
        return self.recommended is not None

    @property
    def reason(self) -> str:
        return advice.reason(self.coverage)

    text = as_text.advice_text
    to_dict = as_json.advice_dict


@dataclass(frozen=True, repr=False)
class Fit:
    """A plain clustering."""

    anchors: tuple[Pair, ...]  # smallest first
    mean_iou: float
    ratio_fitness: float
    levels: tuple[Level, ...]  # empty for pairs without `assign`
    settings: dict[str, tuple[float, ...]]  # scales, ratios (height over width) and strides; empty for pairs
    compared: dict[str, float]  # a preset's mean IoU on the same boxes
    data: DataSummary | None  # None for boxes in memory
    wh_px: Array = field(compare=False)

    def __repr__(self) -> str:
        return f"<Fit of {len(self.anchors)} anchors: mean IoU {self.mean_iou:.4f}>"

    text = as_text.fit_text
    to_dict = as_json.fit_dict


@dataclass(frozen=True, repr=False)
class Sweep:
    """A plain clustering for each k."""

    fits: dict[int, Fit]

    def __repr__(self) -> str:
        return f"<Sweep of k = {min(self.fits)} to {max(self.fits)}: {self.suggested_k} suggested>"

    @property
    def suggested_k(self) -> int:
        """The elbow: where mean IoU stands highest above the straight line from the first k to the last."""
        ks, ious = list(self.fits), [fit.mean_iou for fit in self.fits.values()]
        return ks[int(np.argmax(ious - np.interp(ks, [ks[0], ks[-1]], [ious[0], ious[-1]])))]

    @property
    def suggested(self) -> Fit:
        return self.fits[self.suggested_k]

    text = as_text.sweep_text
    to_dict = as_json.sweep_dict


@dataclass(frozen=True)
class Side:
    """A config before or after the edit. Without levels it is missing, broken or anchor-free."""

    levels: tuple[Level, ...] = ()
    sizing: str = ""
    fit: Measure | None = None
    wh_px: Array | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, repr=False)
class Review:
    """What an edit did to a config's anchors, and to their fit."""

    name: str
    old: Side
    new: Side
    findings: tuple[Finding, ...]
    diff: str = ""
    boxes: Boxes | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<Review of {self.name}: {'failed' if self.failed else 'passed'}>"

    @property
    def failed(self) -> bool:
        return any(finding.is_fault for finding in self.findings)

    @property
    def conclusion(self) -> str:
        return sentences.conclusion(self)

    text = as_text.review_text
    markdown = as_text.review_markdown
    to_dict = as_json.review_dict


Result = Union[Verdict, Advice, Fit, Sweep, Review]
