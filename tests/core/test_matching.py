"""The rules, on values worked out by hand. tests/frameworks holds them to the real assigners."""

import numpy as np
import pytest
from pytest import approx

from anchor_core.anchors.levels import Level
from anchor_core.geometry import as_wh
from anchor_core.matching.best_shape import BestShape
from anchor_core.matching.grid_iou import Atss, GridIou, placed_iou
from anchor_core.matching.rule import Miss
from anchor_core.matching.side_ratio import SideRatio


def levels(*rows):
    return [Level(stride, tuple(anchors)) for stride, *anchors in rows]


def scores(rule, boxes, *rows):
    return rule.scores(levels(*rows), as_wh(boxes))


def missed(rule, miss, boxes, *rows):
    return rule.match(levels(*rows), as_wh(boxes)).misses[miss].tolist()


@pytest.mark.parametrize(
    ("rule", "kind", "floor", "rival_weight", "counts_cuts"),
    [
        (BestShape(), "one best anchor", 0, 0.5, True),
        (BestShape(0.5), "one best anchor", 0, 0.5, True),
        (BestShape(0.49), "every close anchor", 0, 0, True),
        (SideRatio(), "side ratio", 0.25, 0, False),
        (GridIou(), "grid iou", 0, 0, True),
        (GridIou(0.7, 0.3), "grid iou", 0.3, 0, True),
        (GridIou(0.5, np.inf), "grid iou", 0.5, 0, True),
        (Atss(fallback_iou=0.3), "adaptive", 0, 0, True),
    ],
)
def test_what_a_rule_tells_the_search(rule, kind, floor, rival_weight, counts_cuts):
    assert (rule.kind, rule.floor, rule.rival_weight, rule.counts_cuts) == (
        kind,
        floor,
        rival_weight,
        counts_cuts,
    )


def test_a_twin_costs_only_where_it_goes_untrained():
    twins = (8, (20, 20), (20, 16))
    assert scores(BestShape(), (20, 20), twins) == approx([1 - 0.5 * 0.8], abs=1e-4)
    assert scores(BestShape(extra_iou=0.2), (20, 20), twins) == approx([1], abs=1e-4)


def test_an_anchor_that_two_heads_share_is_not_its_own_rival():
    assert scores(BestShape(), (40, 40), (8, (40, 40)), (16, (40, 40))) == approx([1], abs=1e-4)
    assert scores(BestShape(), (40, 40), (8, (40, 32)), (16, (40, 40))) == approx([1 - 0.5 * 0.8], abs=1e-4)


def test_an_anchor_in_no_mask_takes_its_boxes_away_unless_iou_thresh_rescues_them():
    level, headless_px, boxes = (16, (20, 20)), ((10, 14),), [(10, 14), (20, 18)]
    stolen = BestShape(headless_px=headless_px)
    assert missed(stolen, Miss.UNMATCHED, boxes, level) == [True, False]
    assert scores(stolen, boxes, level) == approx([0, 0.9], abs=1e-4)
    assert missed(BestShape(0.2, headless_px=headless_px), Miss.UNMATCHED, boxes, level) == [False, False]
    assert stolen.for_new_anchors() == BestShape()


def test_new_coords_cannot_reach_four_times_the_anchor():
    boxes, level = [(80, 20), (79, 20), (20, 90)], (8, (20, 20))
    assert scores(BestShape(reach=4), boxes, level) == approx([0, 20 / 79, 0], abs=1e-4)
    assert missed(BestShape(reach=4), Miss.OUT_OF_REACH, boxes, level) == [True, False, True]
    assert list(BestShape().match(levels(level), as_wh(boxes)).misses) == [Miss.UNMATCHED]


def test_with_iou_thresh_a_box_under_half_is_poor():
    assert missed(BestShape(0.2), Miss.POOR, [(20, 10.2), (20, 9.8)], (8, (20, 20))) == [False, True]


@pytest.mark.parametrize(
    ("rule", "side_px", "fitness"),
    [(BestShape(0.2), 16, 16 * 1.5 / 64), (BestShape(0.2), 44, 1), (SideRatio(), 8, 8 * 1.5 / 16)],
)
def test_a_small_anchor_on_a_coarse_head_scores_low(rule, side_px, fitness):
    rows = (8, (200, 2)), (32, (side_px, side_px))
    assert scores(rule, (side_px, side_px), *rows) == approx([fitness], abs=1e-4)


def test_side_ratio_has_no_fallback():
    boxes, level = [(20, 10), (39, 10), (40, 10), (41, 10)], (8, (10, 10))
    assert missed(SideRatio(), Miss.UNMATCHED, boxes, level) == [False, False, True, True]
    assert scores(SideRatio(), boxes, level) == approx([0.5, 10 / 39, 0, 0], abs=1e-4)
    quality = SideRatio().quality(levels(level))
    assert quality(as_wh((10, 10)), as_wh([(20, 10), (40, 10)]), None).tolist() == [0.5, 0]


@pytest.mark.parametrize("rule", [BestShape(), SideRatio(), GridIou()])
def test_a_box_is_counted_on_its_best_anchors_level(rule):
    rows = levels((8, (10, 10), (20, 20)), (16, (60, 60)))
    assert rule.match(rows, as_wh([(58, 58), (21, 21)])).level_index.tolist() == [1, 0]


def test_iou_at_an_offset():
    offsets_px, boxes_px = as_wh([(0, 0), (5, 0), (0, 20), (2, 3)]), as_wh([(10, 20)] * 3 + [(4, 6)])
    assert placed_iou(np.array([10.0, 20.0]), offsets_px, boxes_px) == approx([1, 1 / 3, 0, 24 / 200])
    assert placed_iou(np.array([10.0, 20.0]), as_wh((30, 40)), as_wh((10, 20))) == [0]


@pytest.mark.parametrize(
    ("anchor", "box", "stride_px", "overlap"),
    [
        ((32, 16), (32, 16), 8, 30 * 14),  # a quarter of a stride off, on average
        ((32, 32), (16, 16), 8, 16 * 16),  # always inside
        ((32, 32), (28, 16), 8, 27.5 * 16),  # pokes out half the time, by 1 px on average
        ((4, 64), (4, 32), 16, 1 * 32),  # meets half the time, by 2 px on average
    ],
)
def test_closeness_on_a_grid_is_the_iou_of_the_mean_overlap(anchor, box, stride_px, overlap):
    closeness = GridIou().closeness(as_wh(anchor), as_wh(box), np.array([stride_px]))
    assert closeness == approx([overlap / (np.prod(anchor) + np.prod(box) - overlap)])


@pytest.mark.parametrize(("side_px", "iou"), [(32, 0.79), (16, 0.63), (8, 0.41)])
def test_a_small_anchor_is_badly_placed(side_px, iou):
    assert scores(GridIou(), (side_px, side_px), (8, (side_px, side_px))) == approx([iou], abs=0.01)


@pytest.mark.parametrize(("rule", "cells"), [(GridIou(0.5), 4), (GridIou(0.7), 8), (Atss(), 8)])
def test_a_finer_grid_alone_is_no_gain(rule, cells):
    box, far = (128, 128), (64, (900, 900))
    finer, suited, coarser = (scores(rule, box, (times * 128 / cells, box), far) for times in (0.25, 1, 2))
    assert finer == approx(suited, abs=0.005) and coarser < suited - 0.05
    quality = rule.quality(levels((4, box), far))(as_wh(box), as_wh(box), np.array([4]))
    assert quality == approx(rule.closeness(as_wh(box), as_wh(box), np.array([128 / cells])))


def test_beyond_the_top_level_its_own_grid_counts():
    assert scores(GridIou(), (512, 512), (8, (512, 512))) > 0.98


def test_a_fallback_match_is_of_low_quality():
    boxes, level = [(17, 17), (18, 18), (32, 32)], (4, (32, 32))  # IoU 0.28, 0.32 and over 0.78
    assert missed(GridIou(0.7, 0.3), Miss.UNMATCHED, boxes, level) == [1, 0, 0]
    assert missed(GridIou(0.7, 0.3), Miss.LOW_QUALITY, boxes, level) == [0, 1, 0]
    assert missed(GridIou(0.7, np.inf), Miss.UNMATCHED, boxes, level) == [1, 1, 0]


def test_atss_needs_an_anchor_centre_inside_the_box():
    """The nine nearest anchors tie, so a box is matched as often as it covers a centre."""
    rows = (8, (64, 64)), (16, (128, 128)), (32, (256, 256))
    assert missed(Atss(), Miss.UNMATCHED, [(4, 4), (4, 8), (9, 9)], *rows) == approx([0.75, 0.5, 0], abs=0.02)
    assert list(Atss().match(levels(*rows), as_wh((9, 9))).misses) == [Miss.UNMATCHED]


def test_atss_needs_an_anchor_that_stands_out():
    """With two candidates, mean + deviation lies above both. With one, it is that one."""
    rows = (8, (32, 32)), (16, (128, 128))
    assert missed(Atss(top_k=1), Miss.UNMATCHED, (32, 32), *rows) == [1]
    assert missed(Atss(top_k=1), Miss.UNMATCHED, (32, 32), rows[0]) == [0]
