"""The commands that take a config, as functions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anchor_adapters.config import Config
from anchor_adapters.labels.dataset import ReadOptions
from anchor_core.assign import Assign
from anchor_core.boxes import pool
from anchor_core.cluster import Algorithm
from anchor_core.levels import Level
from anchor_core.propose import propose
from anchor_core.recipe import Recipe
from anchor_core.resize import Mode
from anchor_plugin.choices import require_choices
from anchor_plugin.progress import Progress
from anchor_plugin.sources import PathLike, Paths, file_errors, open_config, read_datasets
from anchor_plugin.unified import unified_diff
from anchor_plugin.verdict import DataSummary, Verdict
from anchor_plugin.writing import choose_target, write


@dataclass(frozen=True)
class Options:
    """The keywords that `check`, `diff` and `patch` share. They are the command's flags."""

    data: Paths = ()
    force: bool = False
    include_ignored: bool = False
    resize: Mode | None = None
    k: int | None = None
    algorithm: Algorithm = "search"
    assign: Assign = "stride"
    seed: int = 0


@file_errors()
def show(config: PathLike) -> tuple[Level, ...]:
    """The anchors in force, finest level first, in input pixels."""
    return open_config(Path(config)).detector.anchors.levels


@file_errors()
def check(config: PathLike, **options: Any) -> Verdict:
    """Keep or change, and why. Writes nothing."""
    return _judge(Path(config), Options(**options))[1]


@file_errors()
def diff(config: PathLike, **options: Any) -> Verdict:
    """The verdict, with the edit as a unified diff. Writes nothing."""
    return _edit(*_judge(Path(config), Options(**options)))[1]


@file_errors()
def patch(
    config: PathLike, *, output: PathLike | None = None, in_place: bool = False, **options: Any
) -> Verdict:
    """Make the edit if the verdict is change, keeping the old file beside it."""
    opened, verdict = _judge(Path(config), Options(**options))
    if not verdict.change:
        return verdict
    text, verdict = _edit(opened, verdict)
    target, why = choose_target(opened, text, Path(output) if output else None, in_place)
    backup = write(target, text, replacing=opened.text if target.resolve() == opened.path.resolve() else None)
    outcome = [why, f"Wrote {target}" + (f"; the old file is {backup}" if backup else "")]
    return replace(verdict, written=target, backup=backup, outcome=tuple(filter(None, outcome)))


def _judge(path: Path, options: Options) -> tuple[Config, Verdict]:
    require_choices(
        resize=options.resize, algorithm=options.algorithm, assign=options.assign, seed=options.seed
    )
    config = open_config(path, resize=options.resize)
    detector = config.detector
    reading = ReadOptions(detector.resize.needs_image_sizes, options.include_ignored, Progress())
    datasets = read_datasets(options.data, reading) or [config.read_data(reading)]
    for dataset in datasets:
        dataset.require_sound()
    recipe = Recipe(options.k, options.algorithm, options.assign, options.seed)
    proposal = propose(detector, pool([dataset.boxes for dataset in datasets]), recipe, force=options.force)
    notes = tuple(config.notes(datasets))
    return config, Verdict(
        path, config.sizing, detector.rule.summary, DataSummary.of(datasets), proposal, notes
    )


def _edit(config: Config, verdict: Verdict) -> tuple[str, Verdict]:
    text = config.edit(verdict.proposal.fitted) if verdict.change else config.text
    return text, replace(verdict, diff=unified_diff(config.path, config.text, text))
