import numpy as np
import pytest
from hypothesis import given, strategies as st

from anchor_core.anchors.levels import Level, bands_px
from anchor_core.boxes import Boxes, snap_shares
from anchor_core.fitting.cluster import counts_by_size, deal, equal_counts
from anchor_core.geometry import as_wh, iou_table, leaders, side_ratio
from anchor_core.matching.best_shape import BestShape
from anchor_core.matching.rule import Miss
from anchor_core.matching.side_ratio import SideRatio
from anchor_core.sizing.resize import Resize


def test_iou_and_side_ratio_by_hand():
    anchors, boxes = as_wh([(10, 10), (10, 40)]), as_wh([(20, 10), (10, 40)])
    assert iou_table(anchors, boxes) == pytest.approx(np.array([[0.5, 0.25], [0.2, 1]]))
    assert side_ratio(anchors, boxes) == pytest.approx([0.5, 1])


@given(st.integers(2, 100), st.integers(0, 99))
def test_leaders_agree_with_sorting(rows, seed):
    table = np.random.default_rng(seed).integers(1, 50, (rows, 30)) / 50
    order = np.argsort(-table, axis=0, kind="stable")
    for place, (value, index) in enumerate(leaders(table, 2)):
        assert index.tolist() == order[place].tolist()
        assert value == pytest.approx(table[index, np.arange(30)], rel=1e-4)


@pytest.mark.parametrize(
    ("mode", "image_wh_px", "expected_px"),
    [
        ("stretch", (200, 100), [32, 16]),
        ("letterbox", (100, 200), [8, 16]),
        ("keep-ratio", (100, 200), [16, 32]),
    ],
)
def test_resize(mode, image_wh_px, expected_px):
    half = as_wh((0.5, 0.5))
    boxes = Boxes(half, half, np.zeros(1, int), np.zeros(1, int), ("a",), as_wh(image_wh_px))
    resize = Resize(mode, (64, 32))
    assert resize.plain_px(boxes)[:, 0].tolist() == expected_px
    assert resize.training_px(boxes, 0)[0][:, 0].tolist() == expected_px


@pytest.mark.parametrize("image_px", [333, 480, 640, 1280, 3200])
def test_six_decimals_snap_like_exact_shares(image_px):
    exact = np.arange(1, image_px) / image_px
    assert snap_shares(exact).tolist() == snap_shares(np.array([float(f"{x:.6f}") for x in exact])).tolist()


def test_bands_are_open_at_both_ends():
    assert bands_px([8, 16, 32]) == [(0, 48), (32, 96), (64, np.inf)]


def test_assignment():
    anchors = [(200, 200), (5, 5), (10, 10), (20, 20), (30, 30)]
    assert equal_counts(5, 3) == [2, 2, 1]
    assert counts_by_size(anchors, [8, 16, 32]) == [3, 1, 1]
    assert deal(anchors, [8, 32], [4, 1])[1] == Level(32, ((200, 200),))


def scores(rule, box, *levels):
    return rule.scores([Level(stride, tuple(anchors)) for stride, anchors in levels], as_wh(box))


def unmatched(rule, box, *levels):
    match = rule.match([Level(stride, tuple(anchors)) for stride, anchors in levels], as_wh(box))
    return match.misses[Miss.UNMATCHED].tolist()


def test_a_twin_costs_only_where_it_goes_untrained():
    twins = (8, [(20, 20), (20, 16)])
    assert scores(BestShape(), (20, 20), twins) == pytest.approx([1 - 0.5 * 0.8], abs=1e-4)
    assert scores(BestShape(extra_iou=0.2), (20, 20), twins) == pytest.approx([1], abs=1e-4)


def test_an_anchor_in_no_mask_takes_its_boxes_away_unless_iou_thresh_rescues_them():
    level, headless_px = (16, [(20, 20)]), ((10, 14),)
    assert unmatched(BestShape(headless_px=headless_px), (10, 14), level) == [True]
    assert unmatched(BestShape(0.2, headless_px=headless_px), (10, 14), level) == [False]


def test_new_coords_cannot_reach_four_times_the_anchor():
    assert scores(BestShape(reach=4), (90, 20), (8, [(20, 20)])).tolist() == [0]
    assert scores(BestShape(), (90, 20), (8, [(20, 20)])) > 0


def test_a_small_anchor_on_a_coarse_head_scores_low():
    assert scores(BestShape(), (10, 10), (8, [(200, 200)]), (32, [(10, 10)])) < 0.3


def test_side_ratio_has_no_fallback():
    assert unmatched(SideRatio(), [(39, 10), (41, 10)], (8, [(10, 10)])) == [False, True]
