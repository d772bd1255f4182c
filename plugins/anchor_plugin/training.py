"""What the MMDetection hook and the YOLOv5 callback share."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path

from anchor_adapters.labels.dataset import Dataset, sound_boxes
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError
from anchor_core.pairing import paired
from anchor_core.propose import propose
from anchor_core.recipe import Recipe
from anchor_plugin.advice import Advice
from anchor_plugin.report.api import write_report
from anchor_plugin.report.targets import can_draw
from anchor_plugin.verdict import Verdict
from anchor_plugin.writing import write_output


@dataclass(frozen=True)
class Plan:
    check_only: bool = False
    start_epoch: int = 0  # epochs on the present anchors before the switch
    refit_every: int = 0
    force: bool = False

    def __post_init__(self) -> None:
        if not all(
            isinstance(epochs, int) and epochs >= 0 for epochs in (self.start_epoch, self.refit_every)
        ):
            raise AnchorError("start_epoch and refit_every are whole numbers of epochs, 0 or more")

    @property
    def is_scheduled(self) -> bool:
        return not self.check_only and bool(self.start_epoch or self.refit_every)

    def swaps_at(self, epoch: int) -> bool:
        """Whether to fit again just before this epoch, counted from 0."""
        since = epoch - self.start_epoch
        repeats = since > 0 and self.refit_every > 0 and since % self.refit_every == 0
        return self.is_scheduled and epoch > 0 and (since == 0 or repeats)


def judge_live(
    name: str, detector: Detector, sizing: str, datasets: list[Dataset], *, force: bool
) -> Verdict:
    proposal = propose(detector, sound_boxes(datasets), Recipe(), force=force)
    if proposal.change:
        fitted = paired(proposal.fitted, proposal.present)
        # Anchors that were paired before come back in another order, which is no change.
        proposal = replace(proposal, fitted=fitted, change=fitted.levels != proposal.present.levels)
    return Verdict(Path(name), sizing, detector.rule.summary, detector.resize, datasets, proposal, ())


def save_verdict(folder: Path, verdict: Verdict | Advice, epoch: int = 0) -> None:
    stem = f"anchors_epoch{epoch}" if epoch else "anchors"
    write_output(folder / f"{stem}.json", json.dumps(verdict.to_dict(), indent=1))
    if can_draw():
        write_report(verdict, folder / f"{stem}.html")
    if isinstance(verdict, Verdict) and verdict.diff:
        write_output(folder / f"{stem}.diff", verdict.diff)
