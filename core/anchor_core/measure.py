"""How well a set of anchors serves a set of boxes: the figures behind the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array, iou_table, root_area
from anchor_core.levels import Level, flatten
from anchor_core.rules import Rule

LOW_MEAN_IOU = 0.6
OUT_OF_RANGE = 2  # a box this many times smaller or larger than every anchor is not covered
MIN_CLASS_BOXES = 5


@dataclass(frozen=True)
class Measure:
    """`score` is over augmented sizes, under the matching rule. The rest is over plainly resized boxes."""

    score: float
    mean_iou: float
    iou50_share: float
    fault_shares: dict[str, float]
    boxes_per_level: tuple[int, ...]
    class_iou: dict[str, float]  # worst first
    below_finest_share: float
    above_coarsest_share: float


def measure(levels: Sequence[Level], rule: Rule, boxes: Boxes, wh_px: Array, score: float) -> Measure:
    anchors_wh_px, _, level_index = flatten(levels)
    match = rule.match(levels, wh_px)
    iou = iou_table(anchors_wh_px, wh_px).max(axis=0)
    anchor_px, box_px = root_area(anchors_wh_px), root_area(wh_px)
    counts, totals = np.bincount(boxes.class_index), np.bincount(boxes.class_index, iou)
    common = np.flatnonzero(counts >= MIN_CLASS_BOXES)
    by_class = sorted(
        (float(totals[number] / counts[number]), boxes.class_names[number]) for number in common
    )
    return Measure(
        score=score,
        mean_iou=float(iou.mean()),
        iou50_share=float(np.mean(iou >= 0.5)),
        fault_shares={name: float(hit.mean()) for name, hit in match.faults.items()},
        boxes_per_level=tuple(np.bincount(match.level_index, minlength=len(levels)).tolist()),
        class_iou={name: value for value, name in by_class},
        below_finest_share=float(np.mean(box_px * OUT_OF_RANGE < anchor_px[level_index == 0].min())),
        above_coarsest_share=float(
            np.mean(box_px > OUT_OF_RANGE * anchor_px[level_index == len(levels) - 1].max())
        ),
    )
