import numpy as np
import pytest
from hypothesis import given, strategies as st

from anchor_core.anchors.levels import Level, bands_px
from anchor_core.boxes import Boxes, snap_shares
from anchor_core.fitting.cluster import counts_by_size, deal, equal_counts
from anchor_core.geometry import as_wh, iou_table, leaders, side_ratio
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
