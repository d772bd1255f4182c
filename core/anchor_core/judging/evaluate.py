"""Gathering evidence: fit on most images, and measure old and new anchors on the rest."""

from collections.abc import Sequence

import numpy as np

from anchor_core.anchors.family import Detector, Family, Recipe, Task
from anchor_core.anchors.levels import Level, flatten
from anchor_core.boxes import Boxes
from anchor_core.fitting.search import FINE_BINS, Bins
from anchor_core.geometry import MIN_SIDE_PX, Array, iou_table, root_area
from anchor_core.judging.decision import Measure, Proposal
from anchor_core.judging.policy import POLICY
from anchor_core.matching.rule import Rule


class NothingTrains(Exception):
    """Training drops nearly every box."""


def propose(detector: Detector, boxes: Boxes, recipe: Recipe, *, keep_slots: bool = False) -> Proposal:
    """With `keep_slots`, new anchors come in the order that a trained head has least to unlearn for."""
    present, sample = detector.anchors, boxes.shuffled(POLICY.sample_boxes)
    held_out = POLICY.has_enough(sample) and not recipe.is_textbook
    seen, judged = boxes if recipe.is_textbook else sample, sample
    if held_out:
        is_held = sample.image_index % POLICY.held_out_every == 0
        seen, judged = sample.take(np.flatnonzero(~is_held)), sample.take(np.flatnonzero(is_held))
    fitted = fit_anchors(detector, seen, recipe)
    if keep_slots:
        fitted = fitted.paired_with(present)

    wh_px, source = detector.training_px(judged, recipe.seed)
    if not source.size:
        raise NothingTrains
    plain_px, rule = detector.resize.plain_px(judged), detector.rule.for_new_anchors()
    old, new = detector.rule.match(present.levels, wh_px).scores, rule.match(fitted.levels, wh_px).scores
    too_small_px, all_px = POLICY.min_cells * present.levels[0].stride_px, detector.resize.plain_px(boxes)
    return Proposal(
        rule=rule,
        recipe=recipe,
        present=present,
        fitted=fitted,
        before=measure(present.levels, detector.rule, judged, plain_px, float(old.mean())),
        after=measure(fitted.levels, rule, judged, plain_px, float(new.mean())),
        gain_error=standard_error(new - old, judged.image_index[source]),
        judged=judged,
        held_out=held_out,
        too_small_boxes=int(np.sum((root_area(all_px) < too_small_px) | (np.minimum(*all_px) < MIN_SIDE_PX))),
        too_small_px=too_small_px,
    )


def fit_anchors(detector: Detector, boxes: Boxes, recipe: Recipe) -> Family:
    resize, (wh_px, _) = detector.resize, detector.training_px(boxes, recipe.seed)
    if not wh_px.size:
        return detector.anchors
    bins, min_share = Bins.of(wh_px).coarser(FINE_BINS), POLICY.min_share(len(boxes))
    task = Task(recipe, detector.rule, bins, resize.plain_px(boxes), resize.largest_wh_px, min_share)
    return detector.anchors.fitted(task)


def assess(detector: Detector, boxes: Boxes, judge: Rule) -> Measure:
    """A detector as it stands. Scores compare only under one rule, so `judge` replaces one that differs."""
    levels, rule = detector.anchors.levels, detector.rule
    if rule.for_new_anchors() != judge.for_new_anchors():
        rule = judge.for_new_anchors()
    wh_px, _ = detector.training_px(boxes, 0)
    score = float(rule.match(levels, wh_px).scores.mean()) if wh_px.size else 0.0
    return measure(levels, rule, boxes, detector.resize.plain_px(boxes), score)


def measure(levels: Sequence[Level], rule: Rule, boxes: Boxes, wh_px: Array, score: float) -> Measure:
    anchors_wh_px, _, level_index = flatten(levels)
    match = rule.match(levels, wh_px)
    iou = iou_table(anchors_wh_px, wh_px).max(axis=0)
    anchor_px, box_px = root_area(anchors_wh_px), root_area(wh_px)
    least_px, most_px = anchor_px[level_index == 0].min(), anchor_px[level_index == len(levels) - 1].max()
    counts, totals = np.bincount(boxes.class_index), np.bincount(boxes.class_index, iou)
    common = np.flatnonzero(counts >= POLICY.min_class_boxes)
    by_class = sorted((float(totals[n] / counts[n]), boxes.class_names[n]) for n in common)
    return Measure(
        score=score,
        mean_iou=float(iou.mean()),
        iou50_share=float(np.mean(iou >= 0.5)),
        miss_shares={miss: float(hit.mean()) for miss, hit in match.misses.items()},
        boxes_per_level=tuple(np.bincount(match.level_index, minlength=len(levels)).tolist()),
        class_iou={name: value for value, name in by_class},
        below_finest_share=float(np.mean(box_px * POLICY.out_of_range < least_px)),
        above_coarsest_share=float(np.mean(box_px > POLICY.out_of_range * most_px)),
    )


def standard_error(values: Array, image_index: Array) -> float:
    """Of the mean, taking images as the independent units: one image's boxes are often alike."""
    return float(np.sqrt(np.square(np.bincount(image_index, values - values.mean())).sum()) / len(values))
