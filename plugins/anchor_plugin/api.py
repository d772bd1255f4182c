"""The commands that take a config, as functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from anchor_adapters.config import Config
from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_core.errors import AnchorError
from anchor_core.levels import Level
from anchor_core.presets import PRESETS
from anchor_core.propose import propose
from anchor_core.recipe import Recipe
from anchor_plugin.choices import require_choices
from anchor_plugin.progress import Progress
from anchor_plugin.sources import (
    ConfigOptions,
    PathLike,
    Paths,
    file_errors,
    is_checkpoint,
    open_config,
    read_datasets,
)
from anchor_plugin.trained import trained_levels
from anchor_plugin.verdict import DataSummary, Verdict

# What only some runs need is imported where it is used, for a quick start.
if TYPE_CHECKING:
    from anchor_plugin.advice import Advice
    from anchor_plugin.writing import Written


@dataclass(frozen=True)
class Options(ConfigOptions, Recipe):
    """The keywords that `check`, `diff` and `patch` share. They are the command's flags."""

    data: Paths = ()
    force: bool = False
    include_ignored: bool = False


@file_errors()
def show(config: PathLike | None = None, *, preset: str | None = None, **options: Any) -> tuple[Level, ...]:
    """The anchors of a config, a checkpoint or a preset, finest level first, in input pixels."""
    require_choices(preset=preset)
    if (config is None) == (preset is None):
        raise AnchorError("give a config, or --preset and a name")
    if preset:
        return PRESETS[preset]
    if is_checkpoint(Path(config or "")):
        return trained_levels(Path(config or ""))[0]
    opened = open_config(Path(config or ""), ConfigOptions(**options))
    if not isinstance(opened, Config):
        raise AnchorError(f"{opened.path} is anchor-free: it has no anchors to show")
    return opened.anchors.levels


def check(config: PathLike, **options: Any) -> Verdict | Advice:
    """Keep or change, and why. Writes nothing."""
    return _judge(Path(config), Options(**options), lambda opened, verdict: verdict)


def diff(config: PathLike, **options: Any) -> Verdict | Advice:
    """The verdict, with the edit as a unified diff. Writes nothing."""

    def add_diff(opened: Config, verdict: Verdict) -> Verdict:
        from anchor_plugin.unified import unified_diff

        return replace(
            verdict, diff=unified_diff(opened.path, opened.text, opened.edit(verdict.proposal.fitted))
        )

    return _judge(Path(config), Options(**options), add_diff)


def patch(
    config: PathLike, *, output: PathLike | None = None, in_place: bool = False, **options: Any
) -> Verdict | Advice:
    """Make the edit if the verdict is change, keeping the old file beside it."""
    from anchor_plugin.writing import write_edit

    def apply(opened: Config, verdict: Verdict) -> Verdict:
        edit = partial(opened.edit, verdict.proposal.fitted)
        done = write_edit(opened, edit, output, in_place)
        outcome = tuple(filter(None, [*done.outcome, opened.next_step(done.path, verdict.datasets)]))
        return replace(verdict, diff=done.diff, written=done.path, backup=done.backup, outcome=outcome)

    result = _judge(Path(config), Options(**options), apply)
    if output and isinstance(result, Verdict) and not result.change:
        return replace(result, outcome=(f"{output} was not written: train with {result.config}",))
    return result


@file_errors()
def hook(config: PathLike, *, output: PathLike | None = None) -> Written:
    """Add the training hook to an MMDetection config."""
    from anchor_adapters.mmdet.config import MmdetConfig
    from anchor_plugin.writing import write_edit

    opened = open_config(Path(config), ConfigOptions())
    if not isinstance(opened, MmdetConfig):
        raise AnchorError(
            "`hook` is for MMDetection configs: for YOLOv5, use `anchor-plugin run train.py ...`"
        )
    # Earlier checkpoints hold no record, so they keep the config's anchors and stay right.
    return write_edit(opened, opened.with_hook, output, in_place=True)


def run(script: PathLike, arguments: Sequence[str] = (), **plan: Any) -> None:
    """Run a YOLOv5-style training script in this process, with the callback in place."""
    from anchor_plugin.ultralytics.launch import launch

    launch(Path(script), arguments, **plan)


@file_errors()
def _judge(path: Path, options: Options, on_change: Callable[[Config, Verdict], Verdict]) -> Verdict | Advice:
    require_choices(
        resize=options.resize, algorithm=options.algorithm, assign=options.assign, seed=options.seed
    )
    config = open_config(path, options)
    needs_sizes = not isinstance(config, Config) or config.detector.resize.needs_image_sizes
    reading = ReadOptions(needs_sizes, options.include_ignored, Progress())
    datasets = read_datasets(options.data, reading) or config.read_data(reading)
    boxes, notes = sound_boxes(datasets), tuple(config.notes(datasets))
    if not isinstance(config, Config):
        from anchor_core.coverage import cover
        from anchor_plugin.advice import Advice

        coverage = cover(config.grid, boxes)
        return Advice(config.path, DataSummary.of(datasets), coverage, config.small_box_fate, notes, boxes)
    detector = config.detector
    proposal = propose(detector, boxes, options, force=options.force)
    verdict = Verdict(
        config.path, config.sizing, detector.rule.summary, detector.resize, datasets, proposal, notes
    )
    return on_change(config, verdict) if verdict.change else verdict
