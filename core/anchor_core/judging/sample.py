"""The boxes that a verdict rests on, and how much each counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array
from anchor_core.judging.decision import Evidence
from anchor_core.judging.policy import POLICY
from anchor_core.judging.scenes import find_scenes


@dataclass(frozen=True)
class Sample:
    """The arrays have a value for each box."""

    whole: Boxes  # what it was drawn from
    boxes: Boxes
    stands_for: Array  # so many boxes of the whole
    scene_index: Array
    counts: Array  # as evidence: copies share one count, and a crowd gets no more than its scene may
    weights: Array  # in the score, where classes weigh alike too
    evidence: Evidence

    @classmethod
    def of(cls, all_boxes: Boxes) -> Sample:
        totals = np.bincount(all_boxes.class_index)
        boxes = all_boxes.shuffled(*sample_size(all_boxes))
        stands_for = totals[boxes.class_index] / np.bincount(boxes.class_index)[boxes.class_index]
        scene_index = find_scenes(boxes)
        copies = np.bincount(scene_index, np.diff(boxes.image_index, prepend=-1) != 0)
        distinct = 1 / copies[scene_index]
        counts = _capped(distinct, scene_index)
        by_class = np.bincount(boxes.class_index, counts)[boxes.class_index]
        weights = _capped(counts * POLICY.class_weight(by_class) / by_class, scene_index)
        evidence = Evidence(len(boxes), round(copies.sum()), round(distinct.sum()), len(copies))
        return cls(all_boxes, boxes, stands_for, scene_index, counts, weights, evidence)

    def mean(self, values: Array, source: Array) -> float:
        """The weighted mean of values that belong to the boxes numbered in `source`."""
        return float(np.average(values, weights=self.weights[source])) if source.size else 0.0

    def standard_error(self, values: Array, source: Array) -> float:
        """Of that mean. Scenes are the independent units, since one scene's boxes are often alike."""
        weights, scene_index = self.weights[source], self.scene_index[source]
        scenes = np.count_nonzero(np.bincount(scene_index))
        if scenes < 2:
            return 1.0
        by_scene = np.bincount(scene_index, weights * (values - self.mean(values, source))) / weights.sum()
        return float(np.sqrt(np.square(by_scene).sum() * scenes / (scenes - 1)))


def sample_size(boxes: Boxes) -> tuple[int, int]:
    """How many boxes in all, and of each class."""
    return POLICY.sample_boxes, POLICY.sampled_per_class(
        int(np.count_nonzero(np.bincount(boxes.class_index)))
    )


def _capped(weights: Array, scene_index: Array) -> Array:
    """Scaled down in each scene that holds more than its share of the total."""
    totals = np.bincount(scene_index, weights)
    capped, share = totals, POLICY.scene_share(len(totals))
    while capped.max() > 1.01 * share * capped.sum():
        capped = np.minimum(capped, share * capped.sum())
    scaled: Array = weights * (capped / totals)[scene_index]
    return scaled
