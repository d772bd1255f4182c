"""The checks that boxes from every format go through."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from anchor_adapters.labels.dataset import Reason, Tallies
from anchor_core import Array, Boxes
from anchor_core.boxes import scramble, snap_shares

ROUNDING_SHARE = 1e-4  # a box that overhangs its image by less was only rounded

NOT_NUMBERS = Reason("not a box", "mend or remove that entry")
NO_IMAGE_SIZE = Reason(
    "image missing or unreadable",
    "we need its size, so restore it beside its label or in the matching images folder",
)
OUTSIDE = Reason("outside the image", "check the coordinates' units and the image's size")
EMPTY = Reason("zero size")
IGNORED = Reason("difficult, crowd or ignored (--include-ignored keeps them)")
DUPLICATE = Reason("duplicate")
OTHER_CLASS = Reason("not one of the config's classes")


@dataclass(frozen=True)
class Rows:
    """Boxes as a reader found them, before any check."""

    corners_share: Array  # (4, n): left, top, right, bottom
    image_index: Array
    class_index: Array
    image_wh_px: Array  # (2, images); not positive where unknown
    place: Callable[[int], str]

    @classmethod
    def from_pixels(
        cls,
        corners_px: Array,
        image_index: Array,
        class_index: Array,
        image_wh_px: Array,
        place: Callable[[int], str],
    ) -> Rows:
        with np.errstate(all="ignore"):
            corners_share = corners_px / np.tile(image_wh_px[:, image_index], (2, 1))
        return cls(corners_share, image_index, class_index, image_wh_px, place)

    def checked(
        self, class_names: Sequence[str], skipped: Tallies, faults: Sequence[tuple[Reason, Array]] = ()
    ) -> Boxes:
        """The usable boxes, clipped to their images. The rest are counted in `skipped`, by first fault."""
        with np.errstate(all="ignore"):
            image_wh_px = self.image_wh_px.astype(np.float32).take(self.image_index, axis=1)
            first, second = np.split(self.corners_share, 2)
            start, end = np.minimum(first, second), np.maximum(first, second)
            flat = np.minimum(*snap_shares(end - start)) <= 0
            start[start < -ROUNDING_SHARE], end[end > 1 + ROUNDING_SHARE] = 0, 1
            wh_share, centre_share = snap_shares(end - start), snap_shares((start + end) / 2)
        kept = np.ones(len(self.image_index), bool)
        for reason, hit in (
            *faults,
            (NO_IMAGE_SIZE, ~((np.minimum(*image_wh_px) > 0) & (np.maximum(*image_wh_px) < np.inf))),
            (NOT_NUMBERS, ~np.isfinite(self.corners_share).all(axis=0)),
            (EMPTY, flat),
            (OUTSIDE, np.minimum(*wh_share) <= 0),
        ):
            skipped.add_where(reason, hit & kept, self.place)
            kept &= ~hit
        repeated = self._repeated(kept)
        skipped.add_where(DUPLICATE, repeated, self.place)
        indices = self.image_index.astype(np.int32), self.class_index.astype(np.int32)
        boxes = Boxes(wh_share, centre_share, *indices, tuple(class_names), image_wh_px)
        kept &= ~repeated
        return boxes if kept.all() else boxes.take(np.flatnonzero(kept))

    def _repeated(self, kept: Array) -> Array:
        key = self.image_index.astype(np.uint64) << np.uint64(32) | self.class_index.astype(np.uint64)
        for corner in self.corners_share:
            key = scramble(key) ^ corner.view(np.uint64)
        ordered = np.sort(key)
        repeated = np.zeros(len(key), bool)
        suspects = np.flatnonzero(np.isin(key, ordered[1:][ordered[1:] == ordered[:-1]]) & kept)
        repeated[suspects] = True
        repeated[suspects[np.unique(key[suspects], return_index=True)[1]]] = False
        return repeated


def as_number(value: object) -> float:
    """NaN for anything that is not a number, so that its box is counted and not fatal."""
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_numbers(values: Sequence[Any], read_one: Callable[[Any], float] = as_number) -> Array:
    """All at once, or by `read_one` if any is not plainly a number."""
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array(list(map(read_one, values)))
