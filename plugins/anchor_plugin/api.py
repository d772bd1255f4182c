"""The commands that take a config, as functions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable

from anchor_adapters.config import Config
from anchor_adapters.labels.dataset import Dataset, ReadOptions, sound_boxes
from anchor_core.coverage import cover
from anchor_core.errors import AnchorError
from anchor_core.levels import Level
from anchor_core.presets import PRESETS
from anchor_core.propose import propose
from anchor_core.recipe import Recipe
from anchor_plugin.advice import Advice
from anchor_plugin.choices import require_choices
from anchor_plugin.progress import Progress
from anchor_plugin.sources import ConfigOptions, PathLike, Paths, file_errors, open_config, read_datasets
from anchor_plugin.unified import unified_diff
from anchor_plugin.verdict import DataSummary, Verdict
from anchor_plugin.writing import choose_target, write


@dataclass(frozen=True)
class Options(ConfigOptions, Recipe):
    """The keywords that `check`, `diff` and `patch` share. They are the command's flags."""

    data: Paths = ()
    force: bool = False
    include_ignored: bool = False


@file_errors()
def show(config: PathLike | None = None, *, preset: str | None = None, **options: Any) -> tuple[Level, ...]:
    """The anchors of a config or a preset, finest level first, in input pixels."""
    require_choices(preset=preset)
    if (config is None) == (preset is None):
        raise AnchorError("give a config, or --preset and a name")
    if preset:
        return PRESETS[preset]
    opened = open_config(Path(config or ""), ConfigOptions(**options))
    if not isinstance(opened, Config):
        raise AnchorError(f"{opened.path} is anchor-free: it has no anchors to show")
    return opened.anchors.levels


def check(config: PathLike, **options: Any) -> Verdict | Advice:
    """Keep or change, and why. Writes nothing."""
    return _judge(Path(config), Options(**options), lambda opened, verdict, datasets: verdict)


def diff(config: PathLike, **options: Any) -> Verdict | Advice:
    """The verdict, with the edit as a unified diff. Writes nothing."""

    def add_diff(opened: Config, verdict: Verdict, datasets: list[Dataset]) -> Verdict:
        return replace(
            verdict, diff=unified_diff(opened.path, opened.text, opened.edit(verdict.proposal.fitted))
        )

    return _judge(Path(config), Options(**options), add_diff)


def patch(
    config: PathLike, *, output: PathLike | None = None, in_place: bool = False, **options: Any
) -> Verdict | Advice:
    """Make the edit if the verdict is change, keeping the old file beside it."""

    def apply(opened: Config, verdict: Verdict, datasets: list[Dataset]) -> Verdict:
        anchors = verdict.proposal.fitted
        target, why = choose_target(opened, anchors, Path(output) if output else None, in_place)
        is_same_file = target.resolve() == opened.path.resolve()
        text = opened.edit(anchors, None if is_same_file else target)
        backup = write(target, text, replacing=opened.text if is_same_file else None)
        is_child = not is_same_file and target.suffix == ".py"
        wrote = f"Wrote {target}" + (f"; the old file is {backup}" if backup else "")
        return replace(
            verdict,
            diff=unified_diff(target, "" if is_child else opened.text, text),
            written=target,
            backup=backup,
            outcome=tuple(filter(None, [why, wrote, opened.next_step(target, datasets)])),
        )

    return _judge(Path(config), Options(**options), apply)


@file_errors()
def _judge(
    path: Path, options: Options, on_change: Callable[[Config, Verdict, list[Dataset]], Verdict]
) -> Verdict | Advice:
    require_choices(
        resize=options.resize, algorithm=options.algorithm, assign=options.assign, seed=options.seed
    )
    config = open_config(path, options)
    needs_sizes = not isinstance(config, Config) or config.detector.resize.needs_image_sizes
    reading = ReadOptions(needs_sizes, options.include_ignored, Progress())
    datasets = read_datasets(options.data, reading) or config.read_data(reading)
    boxes, summary, notes = sound_boxes(datasets), DataSummary.of(datasets), tuple(config.notes(datasets))
    if not isinstance(config, Config):
        return Advice(config.path, summary, cover(config.grid, boxes), config.small_box_fate, notes)
    proposal = propose(config.detector, boxes, options, force=options.force)
    verdict = Verdict(config.path, config.sizing, config.detector.rule.summary, summary, proposal, notes)
    return on_change(config, verdict, datasets) if verdict.change else verdict
