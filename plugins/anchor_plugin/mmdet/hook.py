"""The training hook."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine import Config, dist
from mmengine.hooks import Hook

from anchor_adapters.files import read_config
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_adapters.mmdet.head import Head
from anchor_adapters.mmdet.hooking import portable
from anchor_adapters.mmdet.live import live_leaves, read_live
from anchor_adapters.mmdet.tree import Tree, at
from anchor_core.errors import AnchorError
from anchor_core.family import Family
from anchor_plugin.mmdet.heads import generators, live_heads, plan_absorption, set_generators
from anchor_plugin.text import verdict_text
from anchor_plugin.training import Plan, judge_live, save_verdict
from anchor_plugin.unified import unified_diff
from anchor_plugin.writing import write_output


class AnchorHook(Hook):  # type: ignore[misc]
    """Judges the anchors on the training set, and trains with fitted ones if they are clearly better.

    `anchor-plugin hook CONFIG` adds it, with the generator type that makes it safe.
    """

    priority = "BELOW_NORMAL"  # after weight averaging has made and restored its copy

    def __init__(self, skip_transform: tuple[str, ...] = (), **plan: Any) -> None:
        self._plan, self._skip_transform = Plan(**plan), skip_transform

    def before_train(self, runner: Any) -> None:
        plan, heads = self._plan, live_heads(runner)
        if not heads and not plan.check_only:
            raise AnchorError(
                "checkpoints would not hold the anchors that AnchorHook fits, and would predict wrong boxes: "
                "run `anchor-plugin hook CONFIG`, or put `anchor_plugin.mmdet.` before the generator's type"
            )
        if plan.is_scheduled:
            if not hasattr(runner.train_loop, "run_epoch"):
                raise AnchorError("start_epoch and refit_every need training by epochs: leave them out")
            head = Head.find(self._in_force(runner))
            plan_absorption(heads[0], head.generator, head.family(), head.family())
        # A resumed run got its anchors with its weights.
        fitted = None if runner.iter else self._judge(runner)
        self._apply(runner, None if plan.check_only or plan.start_epoch else fitted)

    def before_train_epoch(self, runner: Any) -> None:
        if self._plan.swaps_at(runner.epoch) and (fitted := self._judge(runner)):
            self._apply(runner, fitted, absorb=True)

    def before_test(self, runner: Any) -> None:
        self._apply(runner, None)  # each new runner dumps the config that it was given

    before_val = before_test

    def _in_force(self, runner: Any) -> Tree:
        """The config, with any anchors that came with loaded weights."""
        tree: Tree = runner.cfg.to_dict()
        for head in live_heads(runner)[:1]:
            Head.find(tree).settings.update(
                {key: dict(own.settings) for key, own in generators(head).items()}
            )
        return tree

    def _judge(self, runner: Any) -> Family | None:
        """The anchors to change to, if any. Rank 0 decides for all, and its failure stops all."""
        outcome: list[Any] = [None]
        if dist.is_main_process():
            try:
                outcome = [self._fit(runner)]
            except Exception as error:
                dist.broadcast_object_list([AnchorError(f"AnchorHook failed on rank 0: {error}")])
                raise
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], AnchorError):
            raise outcome[0]
        fitted: Family | None = outcome[0]
        return fitted

    def _fit(self, runner: Any) -> Family | None:
        path = Path(runner.cfg.filename or "config.py")
        config = MmdetConfig(path, "", skip_transform=self._skip_transform, tree=self._in_force(runner))
        leaves = live_leaves(runner.train_dataloader.dataset)
        datasets = [read_live(leaf, type(leaf).__name__, ReadOptions()) for leaf in leaves]
        verdict = judge_live(str(path), config.detector, config.sizing, datasets, force=self._plan.force)
        verdict = replace(verdict, notes=tuple(config.notes(datasets)))
        if verdict.change:
            with suppress(AnchorError, OSError):  # a config made in code has no file to show the edit on
                own = MmdetConfig(path, read_config(path))
                verdict = replace(
                    verdict, diff=unified_diff(path, own.text, own.edit(verdict.proposal.fitted))
                )
        only_checking = "\ncheck_only is set, so nothing changes." * self._plan.check_only
        runner.logger.info(f"anchor-plugin:\n{verdict_text(verdict)}{only_checking}")
        save_verdict(Path(runner.work_dir), verdict, runner.epoch)
        return verdict.proposal.fitted if verdict.change else None

    def _apply(self, runner: Any, fitted: Family | None, *, absorb: bool = False) -> None:
        heads, tree = live_heads(runner), self._in_force(runner)
        if not heads:
            return
        head = Head.find(tree)
        if fitted:
            edits = [plan_absorption(each, head.generator, head.family(), fitted) for each in heads if absorb]
            for path, value in head.changes(fitted).items():
                at(tree, path[:-1])[path[-1]] = value
            for edit in (edit for own in edits for edit in own):
                edit()
        for each in heads:
            set_generators(each, head.settings)
        _publish(runner, portable(tree))


def _publish(runner: Any, tree: Tree) -> None:
    """mmengine holds the config four times, and each copy is some tool's source."""
    if tree == runner.cfg.to_dict():
        return
    name = runner.cfg.filename
    runner.cfg = Config(tree, cfg_text="-", filename=name)
    text = runner.cfg.pretty_text
    runner.message_hub.update_info("cfg", text)
    if dist.is_main_process():
        write_output(Path(runner.work_dir, Path(name).name if name else f"{runner.timestamp}.py"), text)
        if (copy := Path(runner.log_dir, "vis_data/config.py")).exists():
            write_output(copy, text)
