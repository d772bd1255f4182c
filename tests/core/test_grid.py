import pytest

import anchor_plugin
from anchor_core.anchors.levels import Level
from anchor_core.anchors.scales import ScalesRatios, spaced
from support import blob


def test_a_ratio_is_height_over_width():
    assert ScalesRatios((16,), (16,), (2,), (4,)).levels == (Level(16, ((16, 64),)),)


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
