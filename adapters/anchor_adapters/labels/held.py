"""Labels that a framework holds in memory."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchor_adapters.labels.dataset import Dataset, ReadOptions, Tallies
from anchor_adapters.labels.images import image_sizes_px
from anchor_adapters.labels.rows import IGNORED, Rows


class Labelled(NamedTuple):
    place: str  # the image's path, if it has one
    width_px: float | None
    height_px: float | None
    rows: Iterable[Sequence[float]]  # class number, whether it is ignored, left, top, right, bottom


def read_labelled(
    source: str, images: Iterable[Labelled], names: Mapping[int, str], options: ReadOptions
) -> Dataset:
    """No image's labels are kept, as they may come with masks."""
    found, sizes_px = array("d"), array("d")
    places: list[str] = []
    for image in images:
        for row in image.rows:
            found.fromlist([len(places), *row])
        sizes_px.extend((image.width_px or 0, image.height_px or 0))
        places.append(image.place)
    table = np.array(found).reshape(-1, 7).T
    image_index, labels, flagged = table[:3].astype(np.intp)
    image_wh_px = np.array(sizes_px).reshape(-1, 2).T
    unsized = np.flatnonzero(np.minimum(*image_wh_px) <= 0)
    image_wh_px[:, unsized] = image_sizes_px([places[number] for number in unsized])

    numbers = sorted({*names, *np.unique(labels).tolist()})
    class_index = np.searchsorted(numbers, labels)
    rows = Rows.from_pixels(
        table[3:], image_index, class_index, image_wh_px, lambda n: places[image_index[n]]
    )
    skipped = Tallies()
    faults = [] if options.include_ignored else [(IGNORED, (flagged > 0) | (labels < 0))]
    boxes = rows.checked([names.get(number, f"class {number}") for number in numbers], skipped, faults)
    return Dataset(source, boxes, len(places), skipped, image_path=places.__getitem__)
