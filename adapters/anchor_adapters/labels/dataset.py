"""What a reader returns: the boxes, and counts of what it skipped."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable

import numpy as np

from anchor_core import AnchorError, Array, Boxes
from anchor_core.boxes import pool

LabelFolders = Callable[[str], list[str]]  # where an image folder's YOLO text may be, likeliest first

MAX_BOXES = 50_000_000  # about 6 GB of memory
MAX_UNREADABLE_SHARE = 0.1  # beyond this, what is left may not represent the dataset


@dataclass(frozen=True)
class ReadOptions:
    image_sizes: bool = True
    include_ignored: bool = False
    progress: Callable[[int, int], None] = lambda done, total: None
    runs_code: bool = True  # a dataset class that we do not know may be imported and built
    label_folders: LabelFolders | None = None  # where the trainer has its own order
    samples_sizes: bool = False  # of a large dataset's images, only those that a verdict rests on are opened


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
    is_yolo_text: bool = False
    read_validation: Callable[[], Dataset | None] = lambda: None  # a sample will do

    def noting(self, notes: Iterable[str]) -> Dataset:
        return replace(self, notes=(*self.notes, *notes))

    def notes_for(self, trainer: str, misread: Collection[Reason], config: Path, classes: int) -> list[str]:
        """What would go wrong when `trainer` reads this dataset with a config for `classes` classes."""
        ours = self.declared_classes or np.count_nonzero(np.bincount(self.boxes.class_index))
        notes = []
        if classes and ours != classes:
            counts = f"{config} has {classes} classes, but {self.source} has {ours}"
            notes.append(f"{counts}: every box is counted here")
        unnamed = self.boxes.image_index[self.boxes.class_index >= (self.declared_classes or np.inf)]
        if unnamed.size:
            notes.append(
                f"{self.source} has {self.declared_classes} classes, and {trainer} cannot train on the "
                f"{unnamed.size:,} boxes with higher numbers (first: {self.image_path(unnamed[0])}): "
                "add their classes, or mend them"
            )
        return notes + self.notes_of_quirks(trainer, misread)

    def notes_of_quirks(self, trainer: str, misread: Collection[Reason]) -> list[str]:
        return [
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
    skipped = Tallies().merge(part.skipped for part in parts)
    quirks, unlabelled = (
        Tallies().merge(p.quirks for p in parts),
        Tallies().merge(p.unlabelled for p in parts),
    )
    notes = tuple(f"{t.count:,} images have {why.what} (first: {t.first})" for why, t in unlabelled.items())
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
