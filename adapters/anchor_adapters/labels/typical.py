"""The size of a dataset's usual image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anchor_adapters.labels.dataset import Dataset
from anchor_adapters.labels.images import any_image_size, image_sizes_px
from anchor_core import Pair
from anchor_core.geometry import median

OPENED_IMAGES = 31


def typical_image_px(datasets: Sequence[Dataset]) -> Pair | None:
    """Of the largest dataset. Where the labels were read without sizes, a few images are opened."""
    dataset = max(datasets, key=lambda each: len(each.boxes))
    wh_px = dataset.boxes.image_wh_px
    if wh_px.max() <= 1:
        labelled = np.flatnonzero(np.bincount(dataset.boxes.image_index)).tolist()
        paths = sorted(map(dataset.image_path, labelled))
        with any_image_size():
            wh_px = image_sizes_px(paths[:: len(paths) // OPENED_IMAGES + 1])
        wh_px = wh_px[:, wh_px[0] > 0]
    if not wh_px.size:
        return None
    w, h = map(median, wh_px)
    return w, h
