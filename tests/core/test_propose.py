from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from anchor_core.anchors.family import Detector
from anchor_core.anchors.levels import Level, flatten
from anchor_core.anchors.pairs import FreePairs
from anchor_core.geometry import iou_table, root_area
from anchor_core.judging.decision import Decision, Why
from anchor_core.judging.policy import POLICY
from anchor_core.matching.best_shape import BestShape
from anchor_core.matching.side_ratio import SideRatio
from anchor_core.sizing.resize import Resize
from support import blob, boxes_of, judged

STOCK = (
    Level(8, ((10, 13), (16, 30), (33, 23))),
    Level(16, ((30, 61), (62, 45), (59, 119))),
    Level(32, ((116, 90), (156, 198), (373, 326))),
)
YOLOV3 = Detector(FreePairs(STOCK), BestShape(), Resize("stretch", (416, 416)))


def proposed(sizes_px, detector=YOLOV3, **recipe):
    return judged(detector, boxes_of(sizes_px), **recipe)[0]


def decided(sizes_px, detector=YOLOV3, **options):
    return judged(detector, boxes_of(sizes_px), **options)[1]


def test_heads_without_boxes_keep_their_anchors():
    proposal = proposed(blob(30, 5))
    assert decided(blob(30, 5)).change
    assert proposal.fitted.levels[1:] == STOCK[1:]
    assert proposal.after.mean_iou > 0.7 > 0.4 > proposal.before.mean_iou


def test_an_idle_anchor_goes_if_it_competes_with_another_heads():
    proposal = proposed(blob(28, 55, spread=0.05))
    anchors_wh_px = flatten(proposal.fitted.levels)[0]
    assert np.sort(iou_table(anchors_wh_px, np.array([[28.0], [55.0]]))[:, 0])[-2] < 0.5


def test_no_anchor_is_spent_on_a_few_outliers():
    proposal = proposed(np.vstack([blob(30, 5), blob(400, 12, count=3)]))
    assert proposal.fitted.levels[1:] == STOCK[1:]


def test_a_rare_but_real_size_gets_an_anchor():
    after = proposed(np.vstack([blob(30, 5), blob(300, 12, count=40)])).after
    assert after.iou50_share > 0.98
    assert after.boxes_per_level[1:] == (0, 0)  # however long, thin boxes belong on the finest head


def test_higher_mean_iou_alone_is_no_reason_to_change():
    proposal = proposed(blob(20, 36), replace(YOLOV3, rule=BestShape(extra_iou=0.2)))
    assert proposal.after.mean_iou > proposal.before.mean_iou + 0.15
    assert not POLICY.decide(proposal).change


def test_the_textbook_recipe_makes_twins_and_is_advised_against():
    proposal = proposed(blob(16, 30), algorithm="kmeans", assign="area")
    assert proposal.after.mean_iou > proposal.before.mean_iou
    assert proposal.after.score < proposal.before.score
    assert not POLICY.decide(proposal).change


def test_too_few_boxes_keep_unless_forced():
    few = blob(30, 5, count=20)
    assert decided(few) == Decision(False, Why.TOO_FEW)
    assert decided(few, force=True).change


def test_the_fit_does_not_see_the_images_it_is_judged_on(monkeypatch):
    seen, fitted = [], FreePairs.fitted
    monkeypatch.setattr(FreePairs, "fitted", lambda *given: seen.append(given[1].plain_px) or fitted(*given))
    proposal = proposed(blob(30, 5, spread=0.5))
    judged_px = YOLOV3.resize.plain_px(proposal.judged)
    assert (proposal.judged.image_count, proposal.held_out, seen[0].shape[1]) == (50, True, 600)
    assert not set(map(tuple, seen[0].T)) & set(map(tuple, judged_px.T))


def test_counts_follow_the_data_or_k_only_on_request():
    def counts(**recipe):
        return [len(level.anchors_px) for level in proposed(blob(14, 9, spread=0.4), **recipe).fitted.levels]

    assert (counts(), counts(assign="size"), counts(k=7)) == ([3, 3, 3], [7, 1, 1], [3, 2, 2])


def test_sizes_beyond_the_anchors_and_too_small_to_learn_are_reported():
    proposal = proposed(np.hstack([blob(3, 3, 400, 0.02), blob(30, 30, 400)]).reshape(-1, 2))
    assert proposal.too_small_boxes == 400
    assert proposal.before.below_finest_share == pytest.approx(0.5, abs=0.15)
    assert proposal.after.below_finest_share == 0.5  # no slot is spent on them
    assert proposal.before.above_coarsest_share == 0


sides = st.floats(1.5, 416)
blobs = st.lists(
    st.tuples(sides, sides, st.integers(1, 200), st.sampled_from([0, 0.1, 0.6])), min_size=1, max_size=3
)


@given(blobs, st.sampled_from([BestShape(), BestShape(0.2, 4), SideRatio()]))
def test_fitted_anchors_are_sound_settled_and_independent_of_order(blobs, rule):
    boxes = boxes_of(np.vstack([blob(*spec) for spec in blobs]).clip(1.5, 416))
    detector = replace(YOLOV3, rule=rule)
    fitted = judged(detector, boxes)[0].fitted

    wh_px, strides_px, _ = flatten(fitted.levels)
    assert strides_px.tolist() == [8] * 3 + [16] * 3 + [32] * 3
    assert 2 <= wh_px.min() <= wh_px.max() <= 416
    assert (iou_table(wh_px, wh_px) - np.eye(9)).max() <= (0.6 if rule.rival_weight else 0.9)
    cells = np.minimum(root_area(wh_px), wh_px.min(axis=0) / 0.7) / strides_px
    assert cells[3:].min() > rule.band_low_strides / 1.5 and cells[:6].max() < 9

    assert not judged(replace(detector, anchors=fitted), boxes, force=True)[1].change
    backwards = replace(boxes, image_index=boxes.image_index.max() - boxes.image_index)
    assert judged(detector, backwards.take(np.arange(len(boxes))[::-1]))[0].fitted == fitted
