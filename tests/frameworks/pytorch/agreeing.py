"""What the comparisons with torchvision and with Detectron2 share."""

from contextlib import contextmanager

import numpy as np
import pytest

from anchor_core.matching.rule import Miss
from support import module, put_coco, table

PLACEMENTS, TILE_PX = 20_000, 64
# Their fits are tiny, very thin, or both.
AWKWARD_PX = {"specks": (5, 5), "wires": (200, 3), "poles": (3, 200), "dashes": (30, 2)}


@contextmanager
def unfilled():
    """Drawing random weights takes most of the time to build a model, and anchors need none."""
    init = module("torch.nn.init")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("kaiming_normal_", "kaiming_uniform_", "xavier_uniform_", "normal_"):
            patch.setattr(init, name, lambda tensor, *_, **__: init.zeros_(tensor))
        yield


def shapes_px(corners_px):
    return (corners_px[:, 2:] - corners_px[:, :2]).numpy()


def assert_shown(levels, corners_px, cells, atol=0.01):
    """`corners_px` holds a framework's anchors for one image, and `cells` the maps' rows and columns."""
    shown = [np.tile(level.anchors_px, (rows * columns, 1)) for level, (rows, columns) in zip(levels, cells)]
    assert len(levels) == len(cells)
    np.testing.assert_allclose(shapes_px(corners_px), np.vstack(shown), atol=atol)


def real_boxes(name):
    """Rows of image width and height, then box width and height."""
    rows = table(name)
    rows = rows[(rows[:, 4] == 0) & (rows[:, 2:4] <= rows[:, :2]).all(axis=1)]
    return np.random.default_rng(0).permutation(rows)[:PLACEMENTS, :4]


def placed(wh_px, image_wh_px):
    """Corners, anywhere on the image. So many that chance moves a share by a quarter of a point."""
    wh_px = np.resize(wh_px, (PLACEMENTS, 2))
    xy_px = np.random.default_rng(0).random(wh_px.shape) * (np.array(image_wh_px) - wh_px)
    return np.hstack([xy_px, xy_px + wh_px]).astype("f4")


def match_gap(detector, anchors_px, cells, boxes_px, pair_iou, is_positive):
    """The largest difference, in points, between a framework's shares of missed boxes and ours.

    Each box is alone on its image. To save time, it meets only the anchors within two cells of its tile.
    """
    levels = detector.anchors.levels
    counts = [len(level.anchors_px) * rows * columns for level, (rows, columns) in zip(levels, cells)]
    reach_px = TILE_PX / 2 + 2 * np.repeat([level.stride_px for level in levels], counts)
    (x, y), box_xy = ((each[:, :2] + each[:, 2:]).numpy().T.copy() / 2 for each in (anchors_px, boxes_px))
    tiles, weak, unmatched = (box_xy // TILE_PX + 0.5) * TILE_PX, 0, 0
    for tile in np.unique(tiles, axis=1).T:
        near = anchors_px[(abs(x - tile[0]) < reach_px) & (abs(y - tile[1]) < reach_px)]
        for iou in pair_iou(boxes_px[(tile == tiles.T).all(axis=1)], near):
            is_matched = bool(is_positive(iou[None]).any())
            weak += is_matched and float(iou.max()) < detector.rule.positive_iou
            unmatched += not is_matched
    ours = detector.rule.match(levels, shapes_px(boxes_px).T).misses
    gaps = [
        ours[Miss.LOW_QUALITY].mean() - weak / PLACEMENTS,
        ours[Miss.UNMATCHED].mean() - unmatched / PLACEMENTS,
    ]
    print(f"low-quality {weak / PLACEMENTS:.1%}, gaps in points {np.round(gaps, 4) * 100}")
    return 100 * np.abs(gaps).max()


def awkward(name):
    spread = np.exp(np.random.default_rng(0).normal(0, 0.1, (400, 2)))
    return put_coco(f"{name}.json", AWKWARD_PX[name] * spread)


def bare_pixels(corners_px, image_wh_px):
    """How many pixels of the image lie wholly inside no anchor."""
    (w, h), corners_px = image_wh_px, np.asarray(corners_px)
    x0, y0 = np.ceil(corners_px[:, :2]).clip(0, (w, h)).astype(int).T
    x1, y1 = np.floor(corners_px[:, 2:]).clip(0, (w, h)).astype(int).T
    steps = np.zeros((h + 1, w + 1), int)
    for y, x, sign in ((y0, x0, 1), (y1, x1, 1), (y0, x1, -1), (y1, x0, -1)):
        np.add.at(steps, (y, x), sign * ((x1 > x0) & (y1 > y0)))
    return int((steps.cumsum(0).cumsum(1)[:h, :w] == 0).sum())
