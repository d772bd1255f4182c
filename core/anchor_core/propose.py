"""Keep or change: fit on most images, judge on the rest."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError
from anchor_core.family import Family
from anchor_core.geometry import MIN_SIDE_PX, Array, root_area
from anchor_core.measure import Measure, measure
from anchor_core.recipe import Recipe

SAMPLE_BOXES = 80_000  # beyond this the score's sampling error is far under any gain that counts
HELD_OUT_EVERY = 4
MIN_BOXES, MIN_IMAGES = 60, 12


@dataclass(frozen=True)
class Proposal:
    change: bool
    reason: str
    present: Family
    fitted: Family
    before: Measure
    after: Measure
    judged: Boxes = field(compare=False, repr=False)
    held_out: bool  # false when the fit saw the images that it is judged on
    too_small_boxes: int  # in the whole dataset
    too_small_px: float


def propose(detector: Detector, boxes: Boxes, recipe: Recipe, *, force: bool = False) -> Proposal:
    resize, present = detector.resize, detector.anchors
    sample = boxes.shuffled(SAMPLE_BOXES)
    enough = len(sample) >= MIN_BOXES and sample.image_count >= MIN_IMAGES
    held_out = enough and not recipe.is_textbook
    if held_out:
        is_held = sample.image_index % HELD_OUT_EVERY == 0
        seen, judged = sample.take(np.flatnonzero(~is_held)), sample.take(np.flatnonzero(is_held))
    else:
        seen, judged = boxes if recipe.is_textbook else sample, sample
    fitted = recipe.anchors_for(detector, seen)

    wh_px, source = detector.training_px(judged, recipe.seed)
    if not source.size:
        raise AnchorError(
            f"nearly every box is under {resize.min_side_px:g} px at this input size, so training drops it: "
            "check the labels' units, or raise the input size"
        )
    plain_px = resize.plain_px(judged)
    rule = detector.rule.for_new_anchors()
    old, new = detector.rule.match(present.levels, wh_px).scores, rule.match(fitted.levels, wh_px).scores
    before = measure(present.levels, detector.rule, judged, plain_px, float(old.mean()))
    after = measure(fitted.levels, rule, judged, plain_px, float(new.mean()))

    gain = after.score - before.score
    scores = f"from {before.score:.2f} to {after.score:.2f}"
    objection = rule.objection(before.fault_shares, after.fault_shares)
    if fitted.levels == present.levels:
        change, reason = False, "these are already the anchors that we would fit"
    elif recipe.recounts(present):
        change, reason = True, "you asked for another number of anchors"
    elif not enough:
        change, reason = False, f"{len(sample)} boxes in {sample.image_count} images are too few to tell"
    elif objection:
        change, reason = False, objection
    elif gain < rule.min_gain:
        change, reason = False, f"new anchors would take the match score {scores}, which is no clear gain"
    elif gain < 2 * _standard_error(new - old, judged.image_index[source]):
        change, reason = False, f"the match score would go {scores}, but on so few images that may be chance"
    else:
        change, reason = True, f"new anchors raise the match score {scores}"
    if force and not change and fitted.levels != present.levels:
        change, reason = True, f"forced, although {reason}"

    too_small_px = present.levels[0].stride_px / 2
    all_px = resize.plain_px(boxes)
    too_small = (root_area(all_px) < too_small_px) | (np.minimum(*all_px) < MIN_SIDE_PX)
    return Proposal(
        change=change,
        reason=reason,
        present=present,
        fitted=fitted,
        before=before,
        after=after,
        judged=judged,
        held_out=held_out,
        too_small_boxes=int(too_small.sum()),
        too_small_px=too_small_px,
    )


def _standard_error(values: Array, image_index: Array) -> float:
    """Of the mean, taking images as the independent units: one image's boxes are often alike."""
    return float(np.sqrt(np.square(np.bincount(image_index, values - values.mean())).sum()) / len(values))
