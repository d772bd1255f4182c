"""What an edit did to the anchors' fit to the data."""

from __future__ import annotations

from anchor_adapters.framework import Model
from anchor_core import POLICY, Boxes, Finding, Rule
from anchor_core.judging.evaluate import assess
from anchor_plugin.results import Side


def compare_fits(old: Model | None, new: Model, boxes: Boxes) -> tuple[Side, Side, Boxes, list[Finding]]:
    """Each side, the boxes that they were judged on, and what got worse."""
    assert new.detector
    rule, judged = new.detector.rule, boxes.shuffled(POLICY.sample_boxes)
    before, after = _scored(old, rule, judged), _scored(new, rule, judged)
    findings = POLICY.compare(rule, before.fit, after.fit, len(judged)) if before.fit and after.fit else []
    return before, after, judged, findings


def _scored(model: Model | None, rule: Rule, boxes: Boxes) -> Side:
    if not (model and model.detector):
        return Side()
    detector = model.detector
    fit = assess(detector, boxes, rule)
    return Side(detector.anchors.levels, model.sizing, fit, detector.resize.plain_px(boxes))
