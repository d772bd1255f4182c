"""One detector tried on a sample, and what differs between two such trials."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchor_core.anchors.family import Detector
from anchor_core.anchors.levels import Level, flatten
from anchor_core.geometry import Array, iou_table, root_area
from anchor_core.judging.decision import ClassChange, Comparison, Measure
from anchor_core.judging.policy import POLICY
from anchor_core.judging.sample import Sample
from anchor_core.matching.rule import Rule


@dataclass(frozen=True)
class Sized:
    """A sample as one network sees it."""

    sample: Sample
    plain_px: Array
    drawn_px: Array  # as training draws them, with augmentation
    source: Array  # the box that each drawn size came from
    finest_px: float

    @classmethod
    def of(cls, detector: Detector, sample: Sample) -> Sized:
        resize, finest_px = detector.resize, detector.anchors.levels[0].stride_px
        drawn = resize.training_px(sample.boxes, 0, cuts=detector.rule.counts_cuts)
        return cls(sample, resize.plain_px(sample.boxes), *drawn, finest_px)

    @cached_property
    def is_too_small(self) -> Array:
        return POLICY.is_too_small(self.plain_px, self.finest_px)

    @cached_property
    def is_drawn_too_small(self) -> Array:
        return POLICY.is_too_small(self.drawn_px, self.finest_px)


@dataclass(frozen=True)
class Trial:
    levels: tuple[Level, ...]
    rule: Rule
    sized: Sized

    @cached_property
    def scores(self) -> Array:
        """Of each drawn size. No anchor helps a box that is too small to learn."""
        sized = self.sized
        scores = self.rule.scores(self.levels, sized.drawn_px) if sized.source.size else np.zeros(0)
        return np.where(sized.is_drawn_too_small, 0, scores)

    @cached_property
    def closeness(self) -> Array:
        """Of each box to its best anchor."""
        return self.rule.closest(self.levels, self.sized.plain_px)[0]

    def losses(self, other: Trial) -> Array:
        """Which boxes have a match here, and none in `other`."""
        lost: Array = POLICY.is_lost(self.rule, self.closeness, other.closeness) & ~self.sized.is_too_small
        return lost

    def measure(self, index: Array) -> Measure:
        """On the boxes with these numbers."""
        sample, source, wh_px = self.sized.sample, self.sized.source, self.sized.plain_px.take(index, axis=1)
        anchors_wh_px, _, level_index = flatten(self.levels)
        match, iou = self.rule.match(self.levels, wh_px), iou_table(anchors_wh_px, wh_px).max(axis=0)
        anchor_px, box_px, levels = root_area(anchors_wh_px), root_area(wh_px), len(self.levels)
        least_px, most_px = anchor_px[level_index == 0].min(), anchor_px[level_index == levels - 1].max()
        class_index, is_drawn = sample.boxes.class_index[index], np.isin(source, index)
        counts, totals = np.bincount(class_index), np.bincount(class_index, iou)
        common = np.flatnonzero(counts >= POLICY.min_class_boxes)
        by_class = sorted((float(totals[n] / counts[n]), sample.boxes.class_names[n]) for n in common)
        is_learnable = ~self.sized.is_too_small[index]
        return Measure(
            score=sample.mean(self.scores[is_drawn], source[is_drawn]),
            miss_weights={miss: sample.mean(hit * is_learnable, index) for miss, hit in match.misses.items()},
            mean_iou=float(iou.mean()),
            iou50_share=float(np.mean(iou >= 0.5)),
            miss_shares={miss: float(hit.mean()) for miss, hit in match.misses.items()},
            boxes_per_level=tuple(np.bincount(match.level_index, minlength=levels).tolist()),
            class_iou={name: value for value, name in by_class},
            below_finest_share=float(np.mean(box_px * POLICY.out_of_range < least_px)),
            above_coarsest_share=float(np.mean(box_px > POLICY.out_of_range * most_px)),
        )


def compare(old: Trial, new: Trial) -> Comparison:
    """On the whole sample, so that `check` and `review` find the same."""
    sample, boxes = old.sized.sample, old.sized.sample.boxes
    counts = np.bincount(boxes.class_index)

    def by_class(values: Array, source: Array) -> Array:
        class_index = boxes.class_index[source]
        totals, draws = (np.bincount(class_index, each, len(counts)) for each in (values, None))
        return np.asarray(totals / draws.clip(1))

    every = np.arange(len(boxes))
    columns = [by_class(trial.scores, trial.sized.source) for trial in (old, new)]
    columns += [by_class(old.losses(new), every), by_class(new.losses(old), every)]
    classes = map(ClassChange, boxes.class_names, counts.tolist(), *(column.tolist() for column in columns))
    before, after = (sample.mean(trial.scores, trial.sized.source) for trial in (old, new))
    return Comparison(new.rule, before, after, len(boxes), tuple(each for each in classes if each.boxes))
