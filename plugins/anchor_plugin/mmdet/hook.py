"""The training hook."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook

from anchor_adapters.framework import Live
from anchor_adapters.mmdet.live import LiveMmdet
from anchor_core import AnchorError, Family
from anchor_plugin.options import checked, pick
from anchor_plugin.training.session import Plan, Session


class AnchorHook(Hook):  # type: ignore[misc]
    """Judges the anchors on the training set, and trains with fitted ones if they are clearly better.

    `anchor-plugin hook CONFIG` adds it, with the generator type that makes it safe.

    Args:
        skip_transform: Transforms that we do not model, and that do little to box sizes.
        check_only: Log the verdict and change nothing.
        force: Take the best fit even when the verdict is keep.
        start_epoch: Train this many epochs on the present anchors, then switch.
        refit_every: Judge again every so many epochs.
    """

    priority = "BELOW_NORMAL"  # after weight averaging has made and restored its copy

    @checked
    def __init__(
        self,
        skip_transform: Sequence[str] = (),
        *,
        check_only: bool = False,
        force: bool = False,
        start_epoch: int = 0,
        refit_every: int = 0,
    ) -> None:
        self._plan, self._skip_transform = pick(Plan, locals()), skip_transform

    def before_train(self, runner: Any) -> None:
        session, model = self._open(runner)
        if not model.heads and not self._plan.check_only:
            raise AnchorError(
                "checkpoints would not hold the anchors that AnchorHook fits, and would predict wrong boxes: "
                "run `anchor-plugin hook CONFIG`, or put `anchor_plugin.mmdet.` before the generator's type"
            )
        if self._plan.is_scheduled:
            if not hasattr(runner.train_loop, "run_epoch"):
                raise AnchorError("start_epoch and refit_every need training by epochs: leave them out")
            model.absorption(model.anchors)  # refuse now a swap that would fail later
        if not runner.iter:  # a resumed run got its anchors with its weights
            session.start(model)
        session.publish(model)

    def before_train_epoch(self, runner: Any) -> None:
        if self._plan.swaps_at(runner.epoch):
            session, model = self._open(runner)
            session.swap(model, runner.epoch)

    def before_test(self, runner: Any) -> None:
        session, model = self._open(runner)
        session.publish(model)  # each new runner dumps the config that it was given

    before_val = before_test

    def _open(self, runner: Any) -> tuple[Session, LiveMmdet]:
        session = _Broadcasting(self._plan, Path(runner.work_dir), dist.is_main_process(), runner.logger.info)
        return session, LiveMmdet(runner, self._skip_transform)


class _Broadcasting(Session):
    def agreed(self, model: Live, epoch: int) -> Family | None:
        """Rank 0 decides for all, and its failure stops all."""
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [self.judge(model, epoch)]
            except Exception as error:
                dist.broadcast_object_list([AnchorError(f"AnchorHook failed on rank 0: {error}")])
                raise
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], AnchorError):
            raise outcome[0]
        fitted: Family | None = outcome[0]
        return fitted
