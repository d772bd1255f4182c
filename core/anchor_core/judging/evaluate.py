"""Gathering evidence: fit on most scenes, and measure old and new anchors on the rest."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from anchor_core.anchors.family import Detector, Family, Recipe, Task
from anchor_core.fitting.search import FINE_BINS, Aim, Bins
from anchor_core.geometry import Array
from anchor_core.judging.decision import Proposal
from anchor_core.judging.policy import POLICY
from anchor_core.judging.sample import Sample
from anchor_core.judging.trial import Sized, Trial, compare
from anchor_core.matching.rule import Rule

GUARD_STRENGTHS = (2, 8, 32, 128)
GUARD_MARGIN = 1.25  # a guarded box is pulled this far over the line, since the grid and rounding move it


class NothingTrains(Exception):
    """Training drops nearly every box, although they are large enough."""


def propose(detector: Detector, sample: Sample, recipe: Recipe, *, keep_slots: bool = False) -> Proposal:
    """With `keep_slots`, new anchors come in the order that a trained head has least to unlearn for."""
    present, all_px = detector.anchors, detector.resize.plain_px(sample.whole)
    old = Trial(present.levels, detector.rule, sized := Sized.of(detector, sample))
    too_small_share = float(np.average(sized.is_too_small, weights=sample.counts))
    if not sized.source.size and too_small_share <= POLICY.max_too_small_share:
        raise NothingTrains
    held_out = POLICY.has_enough(sample.evidence) and not recipe.is_textbook
    is_judged = sample.scene_index % (POLICY.held_out_every if held_out else 1) == 0
    is_seen = ~is_judged if held_out else is_judged

    task = _task(detector, sized, is_seen, recipe, all_px)
    if task and not recipe.is_textbook:
        fitted, is_guarded = _fit_keeping_classes(present, task, old)
    else:
        fitted, is_guarded = present.fitted(task) if task else present, False
    if keep_slots:
        fitted = fitted.paired_with(present)

    new = Trial(fitted.levels, detector.rule.for_new_anchors(), sized)
    index, is_drawn = np.flatnonzero(is_judged), is_judged[sized.source]
    return Proposal(
        rule=new.rule,
        recipe=recipe,
        present=present,
        fitted=fitted,
        before=old.measure(index),
        after=new.measure(index),
        gain_error=sample.standard_error((new.scores - old.scores)[is_drawn], sized.source[is_drawn]),
        comparison=compare(old, new),
        evidence=sample.evidence,
        judged=sample.boxes.take(index),
        held_out=held_out,
        is_guarded=is_guarded,
        too_small_boxes=int(POLICY.is_too_small(all_px, sized.finest_px).sum()),
        too_small_share=too_small_share,
    )


def _task(detector: Detector, sized: Sized, is_seen: Array, recipe: Recipe, all_px: Array) -> Task | None:
    """None if there is nothing to fit to."""
    drawn = np.flatnonzero(is_seen[sized.source] & ~sized.is_drawn_too_small)
    if not drawn.size:
        return None
    rule, sample = detector.rule.for_new_anchors(), sized.sample
    bins = Bins.of(sized.drawn_px.take(drawn, axis=1), sample.weights[sized.source[drawn]]).coarser(FINE_BINS)
    return Task(
        recipe=recipe,
        rule=rule,
        aims=(Aim(rule.quality(detector.anchors.levels), bins, rival_weight=rule.rival_weight),),
        plain_px=all_px if recipe.is_textbook else sized.plain_px.compress(is_seen, axis=1),
        input_wh_px=detector.resize.largest_wh_px,
        min_share=POLICY.min_share(int(is_seen.sum())),
        min_size_px=POLICY.min_cells * sized.finest_px,
    )


def _fit_keeping_classes(present: Family, task: Task, old: Trial) -> tuple[Family, bool]:
    """The fit, and whether a class held it back.

    While a class loses too many boxes, the search is run again, and pays more each time to keep them.
    """
    class_index = old.sized.sample.boxes.class_index
    counts = np.bincount(class_index)
    # Each class that is large enough to tell has an equal say.
    say = (counts >= POLICY.min_guarded_boxes) / counts.clip(1) / np.count_nonzero(counts)
    is_guarded, fits, aims = np.zeros(len(class_index), bool), [], task.aims
    for strength in (*GUARD_STRENGTHS, 0):
        fitted = present.fitted(replace(task, aims=aims))
        is_lost = old.losses(Trial(fitted.levels, task.rule, old.sized))
        lost_shares = np.bincount(class_index, is_lost) / counts.clip(1) * (say > 0)
        fits.append((lost_shares.max(), fitted))
        if lost_shares.max() <= POLICY.aimed_lost_share:
            break
        is_guarded |= is_lost & (lost_shares > POLICY.aimed_lost_share)[class_index]
        weights = say[class_index[is_guarded]]
        bins = Bins.of(old.sized.plain_px.compress(is_guarded, axis=1), weights)
        aims = (*task.aims, Aim(partial(_up_to_a_match, task.rule), bins, strength * weights.sum()))
    return min(fits, key=lambda fit: fit[0])[1], bool(is_guarded.any())


def _up_to_a_match(rule: Rule, anchors_wh_px: Array, boxes_wh_px: Array, strides_px: Array) -> Array:
    closeness = rule.closeness(anchors_wh_px, boxes_wh_px, strides_px)
    return np.asarray(np.minimum(closeness, GUARD_MARGIN * (rule.floor or POLICY.poor_iou)))
