import numpy as np
import pytest

import anchor_plugin
from anchor_core.anchors.levels import Level
from anchor_core.anchors.scales import ScalesRatios, spaced
from anchor_core.geometry import as_wh
from anchor_core.matching.grid_iou import GridIou
from anchor_core.matching.rule import Miss
from support import blob


def test_a_ratio_is_height_over_width():
    assert ScalesRatios((16,), (16,), (2,), (4,)).levels == (Level(16, ((16, 64),)),)


@pytest.mark.parametrize(("side_px", "iou"), [(32, 0.79), (16, 0.63), (8, 0.41)])
def test_a_small_anchor_is_badly_placed(side_px, iou):
    wh_px = as_wh((side_px, side_px))
    assert GridIou().scores([Level(8, ((side_px, side_px),))], wh_px) == pytest.approx([iou], abs=0.01)
    assert GridIou().closeness(wh_px, wh_px, np.array([8])) == pytest.approx([iou], abs=0.03)


def test_the_stock_rpn_has_a_cliff_at_18_px():
    strides_px = (4, 8, 16, 32, 64)
    levels = ScalesRatios(strides_px, strides_px, (8,), (0.5, 1, 2)).levels
    misses = GridIou(0.7, 0.3).match(levels, as_wh([(17, 17), (18, 18), (32, 32)])).misses
    assert (misses[Miss.UNMATCHED].tolist(), misses[Miss.LOW_QUALITY].tolist()) == ([1, 0, 0], [0, 1, 0])


def test_the_original_faster_rcnn_preset():
    [level] = anchor_plugin.show(preset="faster-rcnn")
    assert (level.anchors_px[0], level.anchors_px[-1]) == ((184, 96), (352, 704))
    corners = anchor_plugin.tile(level, (3, 2))
    assert corners.shape == (2, 3, 9, 4)
    assert (corners[0, 0, 0] - [0, 0, 1, 1]).tolist() == [-84, -40, 99, 55]  # its corners were inclusive
    assert (corners[1, 2] - corners[0, 0] == [32, 16, 32, 16]).all()


def test_fit_gives_scales_and_distinct_ratios_without_a_config():
    result = anchor_plugin.fit(blob(96, 24, spread=0), family="scales-ratios", strides=[16], num_ratios=1)
    assert result.settings["ratios"] == pytest.approx([0.25], rel=0.2)
    assert result.settings["scales"] == pytest.approx([3], rel=0.15)
    assert spaced([2, 2, 2], 1.2) == (1.67, 2, 2.4)
