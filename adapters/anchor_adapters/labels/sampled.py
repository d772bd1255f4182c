"""Image sizes for a large dataset, from only the images that a verdict rests on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchor_adapters.labels.batches import in_batches
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.images import any_image_size, image_sizes_px
from anchor_core.geometry import median
from anchor_core.judging.sample import sample_size

SAMPLED_NOTE = (
    "only the {:,} images that the verdict rests on were opened, so counts by box size are estimates"
)


def with_sampled_sizes(dataset: Dataset, images: Sequence[str], options: ReadOptions) -> Dataset | None:
    """The other images count as of the median size. None if an opened one is damaged."""
    boxes = dataset.boxes
    if not len(boxes):
        return None
    opened = np.flatnonzero(np.bincount(boxes.image_index[boxes.chosen(*sample_size(boxes))[0]]))
    with any_image_size():
        paths = [images[number] for number in opened.tolist()]
        read_px = np.hstack(list(in_batches(image_sizes_px, paths, options.progress)))
    if not read_px.all():
        return None
    sizes_px = np.tile(np.array([[median(side_px)] for side_px in read_px], np.float32), len(images))
    sizes_px[:, opened] = read_px
    sized = replace(dataset, boxes=replace(boxes, image_wh_px=sizes_px.take(boxes.image_index, axis=1)))
    return sized.noting([SAMPLED_NOTE.format(len(opened))] if len(opened) < boxes.image_count else [])


def all_exist(images: Sequence[str]) -> bool:
    """A folder's listing is far quicker than asking after each file."""
    absent = set(images)
    for folder in {image[: image.rfind("/") + 1] for image in images}:
        absent.difference_update(
            map(folder.__add__, os.listdir(folder or ".") if os.path.isdir(folder or ".") else ())
        )
    return not absent
