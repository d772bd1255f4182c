"""A dataset's boxes as arrays, and a split by image that no file order can change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
        return replace(
            self,
            wh_share=self.wh_share.take(index, axis=1),
            centre_share=self.centre_share.take(index, axis=1),
            image_index=self.image_index[index],
            class_index=self.class_index[index],
            image_wh_px=self.image_wh_px.take(index, axis=1),
        )

    def shuffled(self, most: int) -> Boxes:
        """Whole images, up to about `most` boxes, renumbered in an order that depends only on their boxes."""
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
        index = np.flatnonzero(box_rank < wanted)
        index = index[np.argsort(box_rank[index] * 2.0**32 + box_key[index])]
        return replace(self, image_index=box_rank).take(index)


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


def pool(parts: Sequence[Boxes]) -> Boxes:
    """Several datasets as one. Classes of one name are one class."""
    if len(parts) == 1:
        return parts[0]
    names = list(dict.fromkeys(name for part in parts for name in part.class_names))
    numbers = [np.array([names.index(name) for name in part.class_names], np.intp) for part in parts]
    first_images = np.cumsum([0, *(part.image_index.max(initial=0) + 1 for part in parts)])
    return Boxes(
        wh_share=np.hstack([part.wh_share for part in parts]),
        centre_share=np.hstack([part.centre_share for part in parts]),
        image_index=np.hstack([part.image_index + first for part, first in zip(parts, first_images)]),
        class_index=np.hstack([number[part.class_index] for part, number in zip(parts, numbers)]),
        class_names=tuple(names),
        image_wh_px=np.hstack([part.image_wh_px for part in parts]),
    )
