"""Comparing two versions of a config, or a config with a checkpoint."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Union

from anchor_adapters.config import Config
from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_core.boxes import Boxes
from anchor_core.errors import AnchorError, MissingTool, NoAnchors, NotAConfig
from anchor_core.findings import Finding, count_findings
from anchor_core.levels import same_anchors
from anchor_core.measure import measure
from anchor_core.propose import MIN_BOXES, SAMPLE_BOXES
from anchor_plugin.progress import Progress
from anchor_plugin.reviewing.result import Review, Side
from anchor_plugin.sources import Paths, read_datasets
from anchor_plugin.trained import HALF_PRECISION, trained_levels
from anchor_plugin.unified import unified_diff

if TYPE_CHECKING:
    from anchor_adapters.ultralytics.anchor_free import AnchorFreeModel

Opener = Callable[[], Union[Config, "AnchorFreeModel", None]]
STOPS_TRAINING = {"unreadable", "filters", "size", "key", "levels"}
MIN_LOSS = 0.04  # the least that is called clearly worse, under any rule


def compare(name: str, open_old: Opener, open_new: Opener, data: Paths) -> Review:
    old, old_findings = _inspect(open_old, fatal=(MissingTool, NotAConfig))
    new, findings = _inspect(open_new, fatal=(MissingTool,))
    # What still trains and was so before is not this edit's doing.
    inherited = {finding.kind for finding in old_findings} - STOPS_TRAINING
    findings = [
        replace(f, message=f"{f.message} (as before)", is_fault=False) if f.kind in inherited else f
        for f in findings
    ]
    findings += [
        Finding("no old", f"nothing to compare with: {finding.message}", is_fault=False)
        for finding in old_findings
        if new and not old
    ]
    sides = [Side(config.anchors.levels) if config else Side() for config in (old, new)]
    if old and new:
        findings += count_findings(old.anchors.levels, new.anchors.levels)
    diff = unified_diff(new.path, old.text, new.text) if old and new else ""
    review = Review(name, sides[0], sides[1], tuple(findings), diff)
    if not new:
        return review
    try:
        sides = [
            replace(side, sizing=config.sizing) if config else side for side, config in zip(sides, (old, new))
        ]
        review = replace(review, old=sides[0], new=sides[1])
        sized = any(config.detector.resize.needs_image_sizes for config in (old, new) if config)
        reading = ReadOptions(sized, progress=Progress())
        boxes = sound_boxes(read_datasets(data, reading) or new.read_data(reading)).shuffled(SAMPLE_BOXES)
    except AnchorError as error:
        if data:
            raise
        return replace(
            review, findings=(*findings, Finding("no data", str(error).splitlines()[0], is_fault=False))
        )

    # A score means something only under one rule, so where the edit changed it the new one judges both.
    before, after = (
        _scored(side, config, new, boxes) if config else side for side, config in zip(sides, (old, new))
    )
    if (
        before.fit
        and after.fit
        and before.fit.score - after.fit.score >= max(new.detector.rule.min_gain, MIN_LOSS)
    ):
        message = f"the match score falls from {before.fit.score:.2f} to {after.fit.score:.2f}"
        findings.append(
            Finding("worse", f"{message} on {len(boxes):,} boxes", is_fault=len(boxes) >= MIN_BOXES)
        )
    return replace(review, old=before, new=after, findings=tuple(findings), boxes=boxes)


def compare_with_checkpoint(config: Config, checkpoint: Path) -> Review:
    levels, is_recorded = trained_levels(checkpoint)
    if same_anchors(config.anchors.levels, levels, HALF_PRECISION):
        finding = Finding("agree", "the config and the checkpoint have the same anchors", is_fault=False)
        levels = config.anchors.levels
    elif is_recorded and config.restores_anchors:
        message = "the anchors differ, but this config's generator takes the checkpoint's when it loads"
        finding = Finding("restored", message, is_fault=False)
    else:
        message = (
            "the checkpoint was trained with other anchors: decoding it by the config's gives wrong boxes"
        )
        finding = Finding("disagree", message)
    return Review(
        f"{config.path} (-) against {checkpoint} (+)", Side(config.anchors.levels), Side(levels), (finding,)
    )


def _inspect(opener: Opener, fatal: tuple[type[AnchorError], ...]) -> tuple[Config | None, list[Finding]]:
    try:
        config = opener()
        return config if isinstance(config, Config) else None, config.findings() if config else []
    except NoAnchors as error:
        return None, [Finding("no anchors", str(error), is_fault=False)]
    except fatal:
        raise
    except AnchorError as error:
        return None, [Finding("unreadable", str(error))]


def _scored(side: Side, config: Config, judge: Config, boxes: Boxes) -> Side:
    resize, rule = config.detector.resize, config.detector.rule
    if rule.for_new_anchors() != judge.detector.rule.for_new_anchors():
        rule = judge.detector.rule.for_new_anchors()
    drawn_px, plain_px = config.detector.training_px(boxes, 0)[0], resize.plain_px(boxes)
    score = float(rule.match(side.levels, drawn_px).scores.mean()) if drawn_px.size else 0.0
    return replace(side, fit=measure(side.levels, rule, boxes, plain_px, score), wh_px=plain_px)
