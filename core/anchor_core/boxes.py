"""A dataset's boxes as arrays, and a split by image that no file order can change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from anchor_core.geometry import Array

SHARE_STEPS = 100_000
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Boxes:
    wh_share: Array  # (2, n): each side as a share of its image's
    centre_share: Array  # (2, n): crops keep or lose a box by where it lies
    image_index: Array
    class_index: Array
    class_names: tuple[str, ...]
    image_wh_px: Array  # (2, n): each box's image size, or ones where it was not needed
    dataset_index: Array | None = None  # which of a config's datasets, where each may have its own resize

    def __len__(self) -> int:
        return len(self.image_index)

    @property
    def image_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.image_index)))

    def class_counts(self) -> dict[str, int]:
        """Commonest first."""
        counts = np.bincount(self.class_index)
        return {self.class_names[n]: int(counts[n]) for n in np.argsort(-counts, kind="stable") if counts[n]}

    def take(self, index: Array) -> Boxes:
        wh, centre, image_wh = (
            a.take(index, axis=1) for a in (self.wh_share, self.centre_share, self.image_wh_px)
        )
        indices = self.image_index[index], self.class_index[index]
        dataset_index = None if self.dataset_index is None else self.dataset_index[index]
        return Boxes(wh, centre, *indices, self.class_names, image_wh, dataset_index)

    def shuffled(self, most: int, per_class: int = 0) -> Boxes:
        """Those that `chosen` gives, with their images renumbered in that order."""
        index, box_rank = self.chosen(most, per_class)
        return replace(self, image_index=box_rank).take(index)

    def chosen(self, most: int, per_class: int = 0) -> tuple[Array, Array]:
        """Whole images, up to about `most` boxes, in an order that depends only on their boxes.

        A class that this would leave with under `per_class` boxes gets more, from the next images.
        Returns those boxes' numbers, and for every box its image's place in that order.
        """
        box_key = np.zeros(len(self), np.uint64)
        for shares in (*self.wh_share, *self.centre_share):
            box_key = box_key * MIXER + shares.view(np.uint32)
        # Small whole numbers add exactly as floats, in any order.
        box_key = (scramble(box_key) >> np.uint64(32)).astype(float)
        image_key = scramble(np.bincount(self.image_index, box_key).astype(np.uint64))
        counts = np.bincount(self.image_index)
        order = np.flatnonzero(counts)
        order = order[np.argsort(image_key[order])]
        rank = np.zeros(len(counts), np.intp)
        rank[order] = np.arange(len(order))
        wanted = np.searchsorted(counts[order].cumsum(), most) + 1
        box_rank = rank[self.image_index]
        by_class = np.maximum(wanted, len(order) * per_class // np.bincount(self.class_index).clip(1))
        index = np.flatnonzero(box_rank < by_class[self.class_index])
        return index[np.argsort(box_rank[index] * 2.0**32 + box_key[index])], box_rank


def snap_shares(wh_share: Array) -> Array:
    """Round to five decimals, so that every label format gives the same numbers.

    The offset puts each boundary where YOLO text's six decimals already have one.
    """
    snapped: Array = np.floor(wh_share * SHARE_STEPS + 0.55) / SHARE_STEPS
    return snapped.astype(np.float32)


def scramble(keys: Array) -> Array:
    """A quick 64-bit hash."""
    for _ in range(2):
        keys = keys * MIXER
        keys ^= keys >> np.uint64(29)
    return keys


def pool(parts: list[Boxes], image_counts: Sequence[int]) -> Boxes:
    """Several sets as one. Classes of one name are one class. It empties `parts`, to save memory."""
    if len(parts) == 1:
        return parts.pop()
    count = sum(map(len, parts))
    names = dict.fromkeys(name for part in parts for name in part.class_names)
    numbers = {name: number for number, name in enumerate(names)}
    pairs, indices = np.empty((3, 2, count), np.float32), np.empty((2, count), np.int32)
    numbered = [part.dataset_index for part in parts if part.dataset_index is not None]
    dataset_index = np.concatenate(numbered) if len(numbered) == len(parts) else None
    start = 0
    for first_image in accumulate(image_counts[:-1], initial=0):
        part = parts.pop(0)
        span = slice(start, start := start + len(part))
        for row, values in enumerate((part.wh_share, part.centre_share, part.image_wh_px)):
            pairs[row, :, span] = values
        indices[0, span] = part.image_index + first_image
        indices[1, span] = np.array([numbers[name] for name in part.class_names], np.int32)[part.class_index]
    return Boxes(pairs[0], pairs[1], indices[0], indices[1], tuple(numbers), pairs[2], dataset_index)
