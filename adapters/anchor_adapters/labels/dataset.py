"""What a reader returns, and the checks that boxes from every format go through."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

import numpy as np

from anchor_core.boxes import Boxes, pool, scramble, snap_shares
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array

MAX_BOXES = 50_000_000  # about 6 GB of memory
MAX_UNREADABLE_SHARE = 0.1  # beyond this, what is left may not represent the dataset
ROUNDING_SHARE = 1e-4  # a box that overhangs its image by less was only rounded


@dataclass(frozen=True)
class ReadOptions:
    image_sizes: bool = True
    include_ignored: bool = False
    progress: Callable[[int, int], None] = lambda done, total: None


@dataclass(frozen=True)
class Reason:
    what: str
    remedy: str = ""  # only where the label is unreadable, as opposed to left out by rule


@dataclass(frozen=True)
class Tally:
    count: int
    first: str  # file and line


class Tallies(dict[Reason, Tally]):
    def add(self, reason: Reason, count: int, first: str) -> None:
        known = self.get(reason, Tally(0, first))
        self[reason] = Tally(known.count + count, known.first)

    def add_where(self, reason: Reason, hit: Array, place: Callable[[int], str]) -> None:
        if hit.any():
            self.add(reason, int(hit.sum()), place(int(hit.argmax())))

    def merge(self, others: Iterable[Tallies]) -> Tallies:
        for other in others:
            for reason, tally in other.items():
                self.add(reason, tally.count, tally.first)
        return self


NOT_NUMBERS = Reason("not a box", "mend or remove that entry")
NO_IMAGE_SIZE = Reason("image missing or unreadable", "restore the image, as we need its size")
OUTSIDE = Reason("outside the image", "check the coordinates' units and the image's size")
EMPTY = Reason("zero size")
IGNORED = Reason("difficult, crowd or ignored (--include-ignored keeps them)")
DUPLICATE = Reason("duplicate")
OTHER_CLASS = Reason("not one of the config's classes")


@dataclass(frozen=True)
class Dataset:
    source: str
    boxes: Boxes
    image_count: int  # with backgrounds
    skipped: Tallies
    quirks: Tallies = field(default_factory=Tallies)  # read here, though a trainer may misread them
    notes: tuple[str, ...] = ()
    image_path: Callable[[int], str] = lambda image_index: ""
    declared_classes: int = 0  # where the dataset states a count

    def notes_for(self, trainer: str, misread: Collection[Reason], config: Path, classes: int) -> list[str]:
        """What would go wrong when `trainer` reads this dataset with a config for `classes` classes."""
        ours = self.declared_classes or np.count_nonzero(np.bincount(self.boxes.class_index))
        notes = [f"{config} has {classes} classes, but {self.source} has {ours}: every box is counted here"]
        return notes * bool(classes and ours != classes) + [
            f"{trainer} misreads or drops labels with {reason.what}: "
            f"mend all {tally.count:,} (first: {tally.first})"
            for reason, tally in self.quirks.items()
            if reason in misread
        ]

    def require_sound(self) -> None:
        unreadable = {reason: tally for reason, tally in self.skipped.items() if reason.remedy}
        lost = sum(tally.count for tally in unreadable.values())
        if lost > MAX_UNREADABLE_SHARE * (lost + len(self.boxes)):
            reason, tally = max(unreadable.items(), key=lambda item: item[1].count)
            raise AnchorError(
                f"{tally.first}: {reason.what}: {reason.remedy}. "
                f"{lost:,} of {lost + len(self.boxes):,} labels are unusable, too many to fit to the rest"
            )
        if not len(self.boxes):
            causes = [f"{tally.count:,} skipped: {reason.what}" for reason, tally in self.skipped.items()]
            raise AnchorError(
                f"{self.source}: no boxes in {self.image_count:,} images"
                + "".join(f"; {cause}" for cause in (*causes, *self.notes))
                + ". Point --data at labelled training images"
            )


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
            start, end = (
                np.minimum(*np.split(self.corners_share, 2)),
                np.maximum(*np.split(self.corners_share, 2)),
            )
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


@dataclass(frozen=True)
class Batch:
    """What was read from some of a dataset's files."""

    boxes: Boxes
    image_count: int
    skipped: Tallies
    quirks: Tallies = field(default_factory=Tallies)
    unlabelled: Tallies = field(default_factory=Tallies)


def gather(source: str, batches: Iterable[Batch], image_path: Callable[[int], str]) -> Dataset:
    parts, total = [], 0
    for batch in batches:
        parts.append(batch)
        total += len(batch.boxes)
        if total > MAX_BOXES:
            raise AnchorError(f"{source}: over {MAX_BOXES:,} boxes, which is our limit: give a part of it")
    skipped, quirks, unlabelled = (
        Tallies().merge(getattr(part, name) for part in parts) for name in ("skipped", "quirks", "unlabelled")
    )
    notes = tuple(
        f"{tally.count:,} images have {reason.what} (first: {tally.first})"
        for reason, tally in unlabelled.items()
    )
    counts, boxes = [part.image_count for part in parts], [part.boxes for part in parts]
    del parts, batch  # so that `pool` can free each part as it goes
    return Dataset(source, pool(boxes, counts), sum(counts), skipped, quirks, notes, image_path)


def sound_boxes(datasets: Sequence[Dataset]) -> Boxes:
    """All their boxes as one, unless a dataset is empty or too damaged to stand for itself."""
    if not datasets:
        raise AnchorError("no dataset was given")
    for dataset in datasets:
        dataset.require_sound()
    return pool([dataset.boxes for dataset in datasets], [dataset.image_count for dataset in datasets])


def as_number(value: object) -> float:
    """NaN for anything that is not a number, so that its box is counted and not fatal."""
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
