"""One training run: the schedule, the verdict, the swap, and the files in the run's folder."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from anchor_adapters.framework import Live, Model
from anchor_adapters.labels.dataset import ReadOptions
from anchor_core import Family, Recipe
from anchor_plugin.judging import judge
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.render.sentences import CHECK_ONLY
from anchor_plugin.results import Verdict
from anchor_plugin.writing import can_draw, write


@dataclass(frozen=True)
class Plan:
    check_only: bool = False
    start_epoch: int = 0  # epochs on the present anchors before the switch
    refit_every: int = 0
    force: bool = False

    @property
    def is_scheduled(self) -> bool:
        return not self.check_only and bool(self.start_epoch or self.refit_every)

    def swaps_at(self, epoch: int) -> bool:
        """Whether to fit again just before this epoch, counted from 0."""
        since = epoch - self.start_epoch
        repeats = since > 0 and self.refit_every > 0 and since % self.refit_every == 0
        return self.is_scheduled and epoch > 0 and (since == 0 or repeats)


@dataclass(frozen=True)
class Session:
    plan: Plan
    folder: Path
    is_main: bool  # of several ranks, one logs and writes
    log: Callable[[str], object]

    def start(self, model: Live) -> None:
        fitted = self.agreed(model, 0)
        is_due = not self.plan.start_epoch or model.has_placeholders
        if fitted and is_due and not self.plan.check_only:
            model.set_anchors(fitted, absorb=False)

    def swap(self, model: Live, epoch: int) -> None:
        """For the epochs that the plan names."""
        if fitted := self.agreed(model, epoch):
            model.set_anchors(fitted, absorb=True)
            self.publish(model)

    def publish(self, model: Live) -> None:
        """Record the anchors in force, wherever they came from."""
        for path, text in model.publish().items():
            if self.is_main:
                write(path, text, keep_old=False)

    def agreed(self, model: Live, epoch: int) -> Family | None:
        """One answer for all ranks. Each can work it out by itself, as the fit is seeded."""
        return self.judge(model, epoch)

    def judge(self, model: Model, epoch: int = 0) -> Family | None:
        """Log and save the verdict. Returns the anchors to change to, if any."""
        result = judge(model, model.read_data(ReadOptions()), Recipe(), force=self.plan.force)
        fitted = result.proposal.fitted if isinstance(result, Verdict) and result.change else None
        if not self.is_main:
            return fitted
        self.log(f"anchor-plugin:\n{result.text()}" + (CHECK_ONLY if self.plan.check_only else ""))
        stem = self.folder / (f"anchors_epoch{epoch}" if epoch else "anchors")
        if fitted and isinstance(model, Live) and isinstance(result, Verdict):
            result = replace(result, diff=unified_diff(model.path, *model.edit_for(fitted)))
            if result.diff:
                write(stem.with_suffix(".diff"), result.diff, keep_old=False)
        write(stem.with_suffix(".json"), json.dumps(result.to_dict(), indent=1), keep_old=False)
        if can_draw():
            from anchor_plugin.render.html import page_text

            write(stem.with_suffix(".html"), page_text(result), keep_old=False)
        return fitted
