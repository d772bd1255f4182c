"""What an edit did to the anchors' fit to the data."""

from __future__ import annotations

import numpy as np

from anchor_adapters.framework import Model
from anchor_core import POLICY, Boxes, Detector, Finding, Rule
from anchor_core.judging.sample import Sample
from anchor_core.judging.trial import Sized, Trial, compare
from anchor_plugin.results import Side


def compare_fits(old: Model | None, new: Model, boxes: Boxes) -> tuple[Side, Side, Boxes, list[Finding]]:
    """Each side, the boxes that they were judged on, and what got worse."""
    assert new.detector
    rule, sample = new.detector.rule, Sample.of(boxes)
    after = _side(new, trial := _trial(new.detector, rule, sample))
    if not (old and old.detector):
        return Side(), after, sample.boxes, []
    before = _side(old, old_trial := _trial(old.detector, rule, sample))
    if old.has_placeholders:  # there was no match to lose
        return before, after, sample.boxes, []
    assert before.fit and after.fit
    return before, after, sample.boxes, POLICY.compare(compare(old_trial, trial), before.fit, after.fit)


def _trial(detector: Detector, judge: Rule, sample: Sample) -> Trial:
    """Scores compare only under one rule, so `judge` replaces one that differs."""
    is_same = detector.rule.for_new_anchors() == judge.for_new_anchors()
    rule = detector.rule if is_same else judge.for_new_anchors()
    return Trial(detector.anchors.levels, rule, Sized.of(detector, sample))


def _side(model: Model, trial: Trial) -> Side:
    fit = trial.measure(np.arange(len(trial.sized.sample.boxes)))
    return Side(trial.levels, model.sizing, fit, trial.sized.plain_px)
