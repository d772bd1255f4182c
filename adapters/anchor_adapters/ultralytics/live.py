"""Boxes from the labels that a trainer has loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from anchor_adapters.labels.dataset import Dataset, Tallies
from anchor_adapters.labels.images import image_sizes_px
from anchor_adapters.labels.rows import Rows
from anchor_core.geometry import Array

SOURCE = "the trainer's labels"


def read_yolov5(dataset: Any, names: Any) -> Dataset:
    """Its rows are class, x, y, w, h, and its shapes are (width, height)."""
    rows = np.concatenate(dataset.labels)
    return _dataset(
        rows[:, 0], rows[:, 1:], list(map(len, dataset.labels)), np.asarray(dataset.shapes).T, names
    )


def read_ultralytics(dataset: Any, names: Any) -> Dataset:
    """Its shapes are (height, width), and are gone after `rect=True`."""
    labels = dataset.labels
    if all("shape" in label for label in labels):
        image_wh_px = np.array([label["shape"] for label in labels]).T[::-1]
    else:
        image_wh_px = image_sizes_px([label["im_file"] for label in labels])
    classes, xywh = (np.concatenate([label[key] for label in labels]) for key in ("cls", "bboxes"))
    return _dataset(classes.ravel(), xywh, [len(label["cls"]) for label in labels], image_wh_px, names)


def _dataset(
    classes: Array, xywh_share: Array, counts: Sequence[int], image_wh_px: Array, names: Any
) -> Dataset:
    centre, size = np.split(np.ascontiguousarray(xywh_share.T, float), 2)
    image_index = np.repeat(np.arange(len(counts)), counts)
    corners = np.vstack([centre - size / 2, centre + size / 2])
    rows = Rows(
        corners, image_index, classes.astype(np.intp), image_wh_px, lambda row: f"image {image_index[row]}"
    )
    skipped = Tallies()
    boxes = rows.checked([str(names[number]) for number in range(len(names))], skipped)
    return Dataset(SOURCE, boxes, len(counts), skipped)
