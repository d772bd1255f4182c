"""Each threshold from both sides, on evidence that is made up by hand."""

from dataclasses import replace

import numpy as np
import pytest

from anchor_core.anchors.family import Recipe
from anchor_core.anchors.levels import Level
from anchor_core.anchors.pairs import FreePairs
from anchor_core.anchors.presets import PRESETS
from anchor_core.geometry import as_wh
from anchor_core.judging.decision import (
    ClassChange,
    Comparison,
    Decision,
    Evidence,
    Finding,
    Measure,
    Proposal,
    Why,
)
from anchor_core.judging.policy import POLICY
from anchor_core.matching.best_shape import BestShape
from anchor_core.matching.grid_iou import Atss, GridIou
from anchor_core.matching.rule import Miss
from anchor_core.matching.side_ratio import SideRatio

STOCK = FreePairs(PRESETS["yolov3"])
OTHER = FreePairs((Level(8, ((9, 9), (20, 9), (9, 20))), *STOCK.levels[1:]))
FAULT, DOUBT = Finding("order"), Finding("thin", is_fault=False, is_doubt=True)
DARKNET, YOLOV4, YOLOV5, RPN = BestShape(), BestShape(0.2), SideRatio(), GridIou(0.7, 0.3)


def measure(score=0.0, unmatched=0.0, poor=0.0, outgrown=0.0):
    return Measure(score, {Miss.UNMATCHED: unmatched, Miss.POOR: poor}, 0, 0, {}, (), {}, 0, outgrown)


def kind(name="a", boxes=20, before=0.0, after=0.0, lost=0.0, regained=0.0):
    return ClassChange(name, boxes, before, after, lost, regained)


def compared(*classes, rule=DARKNET, fall=0.0, boxes=60):
    return Comparison(rule, fall, 0.0, boxes, classes)


def proposal(gain, rule=DARKNET, *, unmatched=0.0, poor=0.0, classes=(), **changes):
    """`unmatched` and `poor` are the shares that new anchors rescue."""
    before, after = measure(0, unmatched, poor), measure(gain)
    whole, evidence = compared(*classes, rule=rule, fall=-gain), Evidence(60, 12, 60, 12)
    plain = Proposal(rule, Recipe(), STOCK, OTHER, before, after, 0, whole, evidence, None, True, False, 0, 0)
    return replace(plain, **changes)


CHANGES = {Why.GAIN, Why.RESCUED, Why.RECOUNTED}


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (proposal(0.04), Why.GAIN),
        (proposal(0.039), Why.SMALL_GAIN),
        (proposal(0.12, YOLOV5), Why.GAIN),
        (proposal(0.119, YOLOV5), Why.SMALL_GAIN),
        (proposal(0.08, RPN), Why.GAIN),
        (proposal(0.079, RPN), Why.SMALL_GAIN),
        (proposal(0.04, YOLOV4, poor=0.1), Why.GAIN),
        (proposal(0.039, YOLOV4, poor=0.1), Why.SMALL_GAIN),
        (proposal(0.3, YOLOV4, poor=0.099), Why.FEW_RESCUED),
        (proposal(0, Atss(), unmatched=0.03), Why.GAIN),
        (proposal(0.3, Atss(), unmatched=0.029), Why.ADAPTS),
        (proposal(0.01, YOLOV5, unmatched=0.1), Why.RESCUED),
        (proposal(0.01, YOLOV5, unmatched=0.099), Why.SMALL_GAIN),
        (proposal(0.01, DARKNET, unmatched=0.5), Why.SMALL_GAIN),
        (proposal(0.25, gain_error=0.125), Why.GAIN),
        (proposal(0.25, gain_error=0.126), Why.CHANCE),
        (proposal(0.3, evidence=Evidence(900, 90, 59, 12)), Why.TOO_FEW),
        (proposal(0.3, evidence=Evidence(900, 90, 60, 11)), Why.TOO_FEW),
        (proposal(0.3, too_small_share=0.5), Why.GAIN),
        (proposal(0.3, too_small_share=0.51), Why.UNLEARNABLE),
        (proposal(0, fitted=STOCK), Why.SETTLED),
        (proposal(0.009, is_guarded=True), Why.SETTLED),
        (proposal(0.01, is_guarded=True), Why.SMALL_GAIN),
        (proposal(-0.02, is_guarded=True), Why.SMALL_GAIN),
        (proposal(0.009), Why.SMALL_GAIN),
        (proposal(-0.039, recipe=Recipe(k=6)), Why.RECOUNTED),
        (proposal(-0.04, recipe=Recipe(k=6)), Why.WORSE),
        (proposal(0.3, classes=[kind(lost=0.1)]), Why.GAIN),
        (proposal(0.3, classes=[kind(lost=0.11)]), Why.LOSES_CLASS),
        (proposal(0.3, classes=[kind(boxes=19, lost=1)]), Why.GAIN),
    ],
)
def test_the_verdict(given, why):
    assert POLICY.decide(given) == Decision(why in CHANGES, why)


KMEANS = Recipe(algorithm="kmeans")


@pytest.mark.parametrize(
    ("given", "facts", "expected"),
    [
        (proposal(0), {"force": True}, (True, Why.SMALL_GAIN, True)),
        (proposal(0.3), {"force": True}, (True, Why.GAIN, False)),
        (proposal(0, fitted=STOCK), {"force": True}, (False, Why.SETTLED, False)),
        (proposal(0, too_small_share=1), {"force": True}, (False, Why.UNLEARNABLE, False)),
        (proposal(-0.1), {"force": True}, (False, Why.WORSE, False)),
        (proposal(-0.1, recipe=KMEANS), {"force": True}, (True, Why.SMALL_GAIN, True)),
        (proposal(-0.1, recipe=Recipe(k=6)), {"force": True}, (True, Why.RECOUNTED, False)),
        (proposal(-0.1), {}, (False, Why.SMALL_GAIN, False)),
        (proposal(-0.1), {"has_placeholders": True}, (True, Why.PLACEHOLDERS, False)),
        (proposal(0, fitted=STOCK), {"has_placeholders": True}, (False, Why.SETTLED, False)),
        (proposal(0), {"present_faults": [FAULT, DOUBT]}, (True, Why.UNSOUND_NOW, False)),
        (proposal(0), {"present_faults": [DOUBT]}, (False, Why.SMALL_GAIN, False)),
        (proposal(0.3), {"fitted_faults": [FAULT]}, (False, Why.UNSOUND_FIT, False)),
        (proposal(0.3), {"fitted_faults": [DOUBT]}, (True, Why.GAIN, False)),
        (proposal(0.3, recipe=KMEANS), {"fitted_faults": [DOUBT]}, (False, Why.UNSOUND_FIT, False)),
        (proposal(0.01), {"size_change": 1.5}, (False, Why.SMALL_GAIN, False)),
        (proposal(0.01), {"size_change": 1.51}, (True, Why.OTHER_SIZE, False)),
        (proposal(0.01), {"size_change": 0.66}, (True, Why.OTHER_SIZE, False)),
        (proposal(0), {"size_change": 3}, (False, Why.SMALL_GAIN, False)),
    ],
)
def test_force_faults_and_vetoes(given, facts, expected):
    decision = POLICY.decide(given, **facts)
    assert (decision.change, decision.why, decision.is_forced) == expected


def test_a_decision_lists_what_will_still_be_wrong():
    mask, filters = Finding("mask", is_mended_by_edit=True), Finding("filters")
    facts = {"config_faults": [mask, filters], "present_faults": [DOUBT]}
    assert POLICY.decide(proposal(0), **facts) == Decision(
        False, Why.SMALL_GAIN, False, (mask, filters), (DOUBT,)
    )
    assert POLICY.decide(proposal(0.3), **facts) == Decision(True, Why.GAIN, False, (filters,), ())


def test_weights_and_shares():
    assert [POLICY.sampled_per_class(classes) for classes in (1, 800, 5000)] == [200, 100, 60]
    assert [POLICY.scene_share(scenes) for scenes in (10, 1000)] == [0.2, 0.02]
    assert POLICY.class_weight(np.array([10, 30, 90])) == pytest.approx([0.1, 0.5, 0.9])
    assert [POLICY.min_share(boxes) for boxes in (100, 10_000)] == [0.05, 0.01]


def test_too_small_is_under_half_a_cell_or_two_pixels_a_side():
    sizes_px = as_wh([(4, 4), (4, 3.9), (2, 50), (1.9, 50)])
    assert POLICY.is_too_small(sizes_px, 8).tolist() == [False, True, False, True]


def test_a_lost_match():
    before, after = np.array([0.26, 0.25, 0.9, 0.51, 0.5]), np.array([0.25, 0.1, 0.41, 0.4, 0.3])
    assert POLICY.is_lost(YOLOV5, before, after).tolist() == [True, False, False, False, False]
    assert POLICY.is_lost(DARKNET, before, after).tolist() == [False, False, False, True, False]
    assert not POLICY.is_lost(Atss(), before, after).any()


def test_classes_are_named_worst_first():
    classes = [
        kind("a", 5, before=0.03),
        kind("b", 4, before=0.9),
        kind("c", before=0.029),
        kind("d", lost=0.5, regained=0.48),
        kind("e", lost=0.6, regained=0.1),
    ]
    assert [each.name for each in POLICY.worse_classes(compared(*classes))] == ["e", "a"]
    assert [each.name for each in POLICY.worse_classes(compared(*classes[:2]))] == ["a"]
    assert [each.name for each in POLICY.lost_classes(compared(*classes))] == ["e", "d"]
    assert not POLICY.worse_classes(compared(classes[0]))


def squares(*levels):
    return [Level(stride, tuple((side, side) for side in sides)) for stride, *sides in levels]


@pytest.mark.parametrize(
    ("levels", "in_cells", "kinds"),
    [
        (squares((8, 29), (16, 20)), False, []),
        (squares((8, 31), (16, 20)), False, ["order"]),
        (squares((16, 90), (16, 20)), False, []),
        ([Level(8, ((200, 8),)), *squares((16, 20))], False, []),
        (squares((8, 96, 300), (16, 400)), True, []),
        (squares((8, 96, 301), (16, 400)), True, ["units"]),
        (squares((8, 96, 301), (16, 400)), False, []),
        (squares((8, 192), (16, 400)), True, []),
        (squares((8, 193), (16, 400)), True, ["units"]),
        (squares((8, 2.4, 9), (32, 9, 15.9)), False, ["too small"]),
        (squares((8, 2.4), (32, 16)), False, ["under half a cell"]),
        (squares((4, 2.5), (32, 15.9)), False, ["under half a cell"]),
        (squares((4, 2.4), (32, 15.9)), True, ["under half a cell"]),
        (squares((8, 4), (32, 16)), False, []),
    ],
)
def test_faults_in_the_anchors_alone(levels, in_cells, kinds):
    found = POLICY.anchor_faults(levels, 100, in_cells=in_cells)
    assert [each.kind for each in found] == kinds
    assert all(each.is_doubt != each.is_fault == (each.kind != "under half a cell") for each in found)


@pytest.mark.parametrize(
    ("old_px", "new_px", "is_bare"),
    [(10, 24, False), (10, 25, True), (20, 40, False), (20, 41, True), (24, 90, True), (25, 90, False)],
)
def test_the_fine_head_keeps_a_small_anchor(old_px, new_px, is_bare):
    old, new = (squares((8, side_px, 95), (16, 200)) for side_px in (old_px, new_px))
    expected = [{"stride_px": 8, "old_px": old_px}] * is_bare
    assert [each.facts for each in POLICY.edit_doubts(old, new)] == expected
    assert not POLICY.edit_doubts(old[:1], new[:1])


def test_an_old_fault_excuses_itself_once_unless_it_stops_training():
    fatal = Finding("filters", stops_training=True)
    blamed = POLICY.blame([FAULT, FAULT, fatal, Finding("mask")], [FAULT, fatal])
    assert blamed == [replace(FAULT, is_fault=False, is_inherited=True), FAULT, fatal, Finding("mask")]


@pytest.mark.parametrize(
    ("comparison", "expected"),
    [
        (compared(fall=0.039), []),
        (compared(fall=0.04), [("worse", True, False)]),
        (compared(fall=0.04, boxes=59), [("worse", False, True)]),
        (compared(fall=0.119, rule=YOLOV5), [("worse", False, True)]),
        (compared(kind(lost=0.11), kind("b"), rule=YOLOV5), [("lost", True, False)]),
        (compared(kind(lost=0.11), rule=YOLOV5, boxes=59), [("lost", False, True)]),
        (compared(kind(lost=0.11)), [("lost", False, True)]),
        (compared(kind(lost=0.2, regained=0.1), kind("b"), rule=YOLOV5), [("worse classes", False, False)]),
    ],
)
def test_what_an_edit_did(comparison, expected):
    found = POLICY.compare(comparison, measure(), measure())
    assert [(each.kind, each.is_fault, each.is_doubt) for each in found] == expected


def test_boxes_that_outgrow_the_coarsest_head():
    assert not POLICY.compare(compared(), measure(), measure(outgrown=0.05))
    assert not POLICY.compare(compared(), measure(outgrown=0.5), measure(outgrown=0.5))
    assert [each.kind for each in POLICY.compare(compared(), measure(), measure(outgrown=0.06))] == [
        "outgrown"
    ]


def test_a_fall_is_a_difference_and_not_a_low_score():
    level = Comparison(DARKNET, 0.5, 0.5, 60, (kind("a", before=0.5, after=0.5), kind("b")))
    assert not POLICY.is_worse(level) and not POLICY.compare(level, measure(), measure())


def test_more_evidence_than_the_least_counts_too():
    assert POLICY.decide(proposal(0.3, evidence=Evidence(900, 90, 800, 80))).change
    assert POLICY.decide(proposal(0.01, YOLOV5, unmatched=0.5)).why == Why.RESCUED
    assert POLICY.decide(proposal(0.3, Atss(), unmatched=0.5)).why == Why.GAIN
    worse = compared(kind(boxes=500, lost=0.5), rule=YOLOV5, fall=0.3, boxes=500)
    found = POLICY.compare(worse, measure(), measure())
    assert [(each.kind, each.is_fault) for each in found] == [("worse", True), ("lost", True)]
