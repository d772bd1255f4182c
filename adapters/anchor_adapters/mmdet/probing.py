"""Running a transform that we do not know on made-up boxes, to see whether it changes their sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

from anchor_adapters.mmdet.building import build_transform
from anchor_adapters.mmdet.tree import Tree
from anchor_adapters.mmdet.version2 import is_version2
from anchor_adapters.running import one_line, quietly, seeded
from anchor_core import Array

# Runs by image size: many, for what happens rarely, and the extremes, for what caps or pads a size.
RUNS = {(160, 96): 200, (480, 640): 20, (4000, 3000): 1}
CORNERS_SHARE = np.array(
    [(0.4, 0.4, 0.65, 0.55), (0.02, 0.1, 0.1, 0.9), (0.05, 0.05, 0.95, 0.8), (0.7, 0.7, 0.72, 0.74)], "f4"
)
SLACK_PX = 1.01  # for rounding to whole pixels


def doubt_about(settings: Tree, config: Tree) -> str:
    """Nothing, if it leaves the boxes and the image as large as they were. Or else what it did."""
    try:
        with quietly(), seeded():
            transform = build_transform(settings, config)
            for image_wh_px, runs in RUNS.items():
                for _ in range(runs):
                    if change := _change(transform, image_wh_px, is_version2(config)):
                        return f"when run, it {change}"
    except Exception as error:  # the user's code, on a sample that may lack what it needs
        return f"MMDetection could not run it here ({one_line(error)})"
    return ""


def _change(transform: Any, image_wh_px: tuple[int, int], is_old: bool) -> str:
    corners_px = CORNERS_SHARE * np.tile(np.array(image_wh_px, "f4"), 2)
    result = transform(_sample(corners_px.copy(), image_wh_px, is_old))
    boxes = np.empty((0, 4)) if result is None else result["gt_bboxes"]
    new_px = np.asarray(getattr(boxes, "tensor", boxes))
    if len(new_px) != len(corners_px):
        return f"turned {len(corners_px)} boxes into {len(new_px)}"
    before = [image_wh_px, *_sizes_px(corners_px)]
    after = [result["img"].shape[1::-1], *_sizes_px(new_px)]
    for what, old, new in reversed(list(zip(["an image", *["a box"] * len(new_px)], before, after))):
        if not np.allclose(old, new, rtol=0, atol=SLACK_PX):
            return f"turned {what} of {old[0]:.0f}x{old[1]:.0f} px into {new[0]:.0f}x{new[1]:.0f}"
    return ""


def _sizes_px(corners_px: Array) -> list[Any]:
    return sorted((corners_px[:, 2:] - corners_px[:, :2]).tolist(), key=np.prod)


def _sample(corners_px: Array, image_wh_px: tuple[int, int], is_old: bool) -> Tree:
    """As the loading transforms leave it."""
    image = np.random.randint(0, 256, (*image_wh_px[::-1], 3), np.uint8)
    shape, labels = image.shape if is_old else image.shape[:2], np.zeros(len(corners_px), np.int64)
    sample = {"img": image, "img_shape": shape, "ori_shape": shape}
    if is_old:
        fields = {"img_fields": ["img"], "bbox_fields": ["gt_bboxes"], "mask_fields": [], "seg_fields": []}
        return {**sample, **fields, "gt_bboxes": corners_px, "gt_labels": labels}
    from mmdet.structures.bbox import HorizontalBoxes

    flags = {"gt_bboxes_labels": labels, "gt_ignore_flags": labels.astype(bool)}
    return {**sample, **flags, "gt_bboxes": HorizontalBoxes(corners_px)}
