"""One module for each label format, and telling which of them a folder, list or file holds."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.folders import Folder, the_one, training_lists
from anchor_adapters.labels.formats import coco, voc, yolo
from anchor_core import AnchorError


class LabelFormat(Protocol):
    """A format's module. Both functions give None where the labels are not its own."""

    def read_file(self, path: Path, options: ReadOptions) -> Dataset | None: ...

    def read_folder(self, folder: Folder, options: ReadOptions) -> Dataset | None: ...


FORMATS: list[LabelFormat] = [voc, coco, yolo]  # the last takes any file for a list of images


def read_labels(path: Path, options: ReadOptions) -> Dataset:
    if not path.is_dir():
        return next(filter(None, (each.read_file(path, options) for each in FORMATS)))
    folder = Folder(path)
    if lists := training_lists(path, folder.texts, folder.labels):
        return read_labels(the_one(path, lists), options)
    for dataset in filter(None, (each.read_folder(folder, options) for each in FORMATS)):
        return dataset
    raise AnchorError(
        f"{path}: no YOLO text, VOC XML or COCO JSON outside its val and test splits: "
        "give the folder or file that holds the training labels"
    )
