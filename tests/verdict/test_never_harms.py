"""What holds for every family and rule, on every kind of data."""

import os
import zlib

import numpy as np
import pytest

import anchor_plugin
from anchor_core.anchors.levels import flatten
from scenarios import CONFIGS, DATASETS, SIDE_PX, config, saved

SEEDS = range(int(os.environ.get("VERDICT_SEEDS", 1)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("name", CONFIGS)
def test_a_forced_patch_harms_nothing(name, kind, seed):
    images = DATASETS[kind](np.random.default_rng([seed, zlib.crc32(f"{name} {kind}".encode())]))
    path, data = config(name), saved(images)
    rows, old = np.vstack(images), anchor_plugin.show(path)
    verdict = anchor_plugin.patch(path, data=data, force=True)
    new = anchor_plugin.show(path)

    assert verdict.is_unlearnable == (kind == "unlearnable")
    assert verdict.change == (new != old) == bool(verdict.written)
    if kind == "unlearnable":
        assert not verdict.change
    if kind in ("copies", "few boxes"):
        assert verdict.to_dict()["scenes"] == {"copies": 8, "few boxes": 6}[kind]
        assert verdict.reason.startswith("forced") or not verdict.change
    else:
        assert verdict.to_dict()["scenes"] > 0.8 * len(images)
    if not verdict.change:
        assert "need" in verdict.reason or kind == "unlearnable"
        return

    require_suited_levels(new, old)
    require_classes_kept(name, new, old, rows)
    if name.endswith(".yaml"):
        require_left_alone_by_yolov5(new)
    review = anchor_plugin.review(verdict.backup, path, data=data)
    assert review.conclusion == "Fine." or (not review.failed and verdict.reason.startswith("forced"))
    assert not anchor_plugin.check(path, data=data).change


def require_suited_levels(new, old):
    wh_px, strides_px, level = flatten(new)
    is_new = [pair not in before.anchors_px for after, before in zip(new, old) for pair in after.anchors_px]
    cells = np.sqrt(wh_px.prod(axis=0)) / strides_px
    assert cells[is_new].min() >= 0.5
    # Stock generators reach 8 cells. The top level has to take whatever is larger.
    assert (np.minimum(cells, wh_px.min(axis=0) / strides_px)[level < level.max()] <= 12).all()
    assert cells[level == level.max()].max() <= max(12, SIDE_PX / strides_px.max())


def require_classes_kept(name, new, old, rows):
    """By the trainers' own tests for a match, worked out afresh."""

    def is_matched(levels):
        anchors_px, boxes_px = flatten(levels)[0].T[:, None], rows[:, 3:]
        if name == "yolov5.yaml":
            return (np.maximum(anchors_px / boxes_px, boxes_px / anchors_px).max(axis=2) < 4).any(axis=0)
        strides_px = flatten(levels)[1][:, None, None]
        off_px = np.abs((rows[:, 1:3] + boxes_px / 2 + strides_px / 2) % strides_px - strides_px / 2)
        overlap = np.clip((anchors_px + boxes_px) / 2 - off_px, 0, np.minimum(anchors_px, boxes_px)).prod(
            axis=2
        )
        return (overlap / (anchors_px.prod(axis=2) + boxes_px.prod(axis=1) - overlap) >= 0.3).any(axis=0)

    if name in ("yolov5.yaml", "rpn.py"):  # under the other rules, a box's best anchor always trains
        counts = np.bincount(rows[:, 0].astype(int))
        lost = np.bincount(rows[:, 0].astype(int), is_matched(old) & ~is_matched(new))
        assert (lost <= 0.1 * counts)[counts >= 20].all()


def require_left_alone_by_yolov5(levels):
    wh_px, strides_px, level = flatten(levels)
    areas = wh_px.prod(axis=0)
    assert areas[-1] / strides_px[-1] ** 2 > areas[0] / strides_px[0] ** 2  # the order check up to 6.1
    assert areas[level == level.max()].mean() > areas[level == 0].mean()  # and since
    assert (wh_px.max(axis=0) / wh_px.min(axis=0)).max() < 20
    assert (wh_px == wh_px.round()).all()
