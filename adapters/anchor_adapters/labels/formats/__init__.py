"""One module for each label format, and telling which of them a folder, list or file holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.folders import HELD_OUT, Folder, the_one, training_lists
from anchor_adapters.labels.foreign import Foreign, foreign_format
from anchor_adapters.labels.formats import coco, voc, yolo
from anchor_adapters.labels.rows import NO_IMAGE_SIZE
from anchor_core import AnchorError


class LabelFormat(Protocol):
    """A format's module. Both functions give None where the labels are not its own."""

    def read_file(self, path: Path, options: ReadOptions) -> Dataset | None: ...

    def read_folder(self, folder: Folder, options: ReadOptions) -> Dataset | None: ...


FORMATS: list[LabelFormat] = [voc, coco, yolo]  # the last takes any file for a list of images


def read_labels(path: Path, options: ReadOptions) -> Dataset:
    if path.is_dir():
        return _read_folder(Folder(path), options)
    if not (other := foreign_format(str(path))):
        return next(filter(None, (each.read_file(path, options) for each in FORMATS)))
    copies = [] if HELD_OUT.search(path.name) else coco.files_beside(path)
    if len(copies) != 1:
        raise _foreign_error(str(path), other)
    return coco.read_coco(copies[0], options).noting([_passed_over(str(path), other, str(copies[0]))])


def _read_folder(folder: Folder, options: ReadOptions) -> Dataset:
    path = folder.path
    if lists := training_lists(path, folder.texts, folder.labels):
        return read_labels(the_one(path, lists), options)
    datasets = filter(None, (each.read_folder(folder, options) for each in FORMATS))
    if folder.foreign:
        return _read_beside_foreign(folder, datasets)
    for dataset in datasets:
        return dataset
    raise AnchorError(
        f"{path}: no YOLO text, VOC XML or COCO JSON outside its val and test splits: "
        "give the folder or file that holds the training labels"
    )


def _read_beside_foreign(folder: Folder, datasets: Iterator[Dataset]) -> Dataset:
    """What else lies there may be a copy that we can read, or only a tool's own notes and settings."""
    [(other, _)] = Counter(folder.foreign.values()).most_common(1)
    first = next(file for file, each in folder.foreign.items() if each == other)
    dataset = next(datasets, None)
    is_stray = dataset and not len(dataset.boxes) and NO_IMAGE_SIZE not in dataset.skipped
    if not dataset or is_stray:
        raise _foreign_error(first, other)
    return dataset.noting([_passed_over(first, other, "the other labels here")])


def _foreign_error(file: str, other: Foreign) -> AnchorError:
    return AnchorError(f"{file}: {other.reason.what}: {other.remedy}")


def _passed_over(file: str, other: Foreign, instead: str) -> str:
    return f"{file} holds {other.reason.what}, so we read {instead} instead"
