"""Comparing two versions of a config, or a config with a checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Optional

from anchor_adapters.checkpoints import HALF_PRECISION
from anchor_adapters.framework import Editable, Model
from anchor_adapters.labels.dataset import sound_boxes
from anchor_adapters.registry import read_checkpoint
from anchor_core import POLICY, AnchorError, Finding, anchor_counts, same_anchors
from anchor_core.errors import BadOption, MissingTool, NoAnchors, NotAConfig
from anchor_plugin.judging import anchor_faults, training_data
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.results import Review, Side
from anchor_plugin.reviewing.fits import compare_fits

Opener = Callable[[], Optional[Model]]


def compare(name: str, open_old: Opener, open_new: Opener, data: Sequence[Path]) -> Review:
    old, old_findings = _inspect(open_old, fatal=(MissingTool, BadOption, NotAConfig))
    new, findings = _inspect(open_new, fatal=(MissingTool, BadOption))
    findings = POLICY.blame(findings, old_findings)
    before, after = (Side(model.anchors.levels if model and model.anchors else ()) for model in (old, new))
    if not new:
        return Review(name, before, after, tuple(findings))
    if old:
        counts = [", ".join(map(str, anchor_counts(side.levels))) for side in (before, after)]
        if counts[0] != counts[1]:
            findings.append(Finding("count", facts={"before": counts[0], "after": counts[1]}, is_fault=False))
    else:
        findings += [Finding("no old", facts={"cause": f.message}, is_fault=False) for f in old_findings]
    diff = unified_diff(new.path, old.text, new.text) if old else ""
    try:
        before, after = replace(before, sizing=old.sizing if old else ""), replace(after, sizing=new.sizing)
        boxes = sound_boxes(training_data([old, new] if old else [new], data))
    except AnchorError as error:
        if data:
            raise
        findings.append(Finding("no data", str(error).splitlines()[0], is_fault=False))
        return Review(name, before, after, tuple(findings), diff)

    before, after, judged, changes = compare_fits(old, new, boxes)
    return Review(name, before, after, (*findings, *changes), diff, judged)


def compare_with_checkpoint(model: Model, checkpoint: Path) -> Review:
    if not model.anchors:
        raise AnchorError(f"{model.path} is anchor-free: it has no anchors to compare")
    levels, trained = model.anchors.levels, read_checkpoint(checkpoint)
    name = f"{model.path} (-) against {checkpoint} (+)"
    if same_anchors(levels, trained.levels, HALF_PRECISION):
        return Review(name, Side(levels), Side(levels), (Finding("agree", is_fault=False),))
    is_restored = trained.is_recorded and model.restores_anchors
    finding = Finding("restored", is_fault=False) if is_restored else Finding("disagree")
    return Review(name, Side(levels), Side(trained.levels), (finding,))


def _inspect(opener: Opener, fatal: tuple[type[AnchorError], ...]) -> tuple[Editable | None, list[Finding]]:
    """The config if it has anchors, and what is wrong with it."""
    try:
        model = opener()
        findings = [*model.faults(), *anchor_faults(model)] if model else []
        return model if isinstance(model, Editable) and model.anchors else None, findings
    except NoAnchors as error:
        return None, [Finding("no anchors", str(error), is_fault=False)]
    except fatal:
        raise
    except AnchorError as error:
        return None, [Finding("unreadable", str(error), stops_training=True)]
