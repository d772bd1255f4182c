"""Dataset YAMLs, read without running `download:` or loading a `.cache`."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import as_path, read_config
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.folders import walk
from anchor_adapters.labels.formats import yolo
from anchor_adapters.labels.formats.yolo import (
    MAX_CLASSES,
    read_yolo,
)
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.lists import read_image_list, relocations, some_of
from anchor_adapters.labels.nearby import choose_dataset, load_nearby
from anchor_core import AnchorError

USUAL_PLACES = ("*.y*ml", "data/*.y*ml", "*/data.y*ml", "data/*/*.y*ml", "datasets/*/*.y*ml")
# By every trainer here, and by the YOLOv5 line.
MISREAD = (yolo.DECIMAL_COMMA, yolo.SIXTH_COLUMN, yolo.UPPER_SUFFIX, yolo.MIXED_ROWS, yolo.FAR_OUTSIDE)
YOLOV5_MISREAD = (*MISREAD, yolo.BOM, yolo.JUST_OUTSIDE)
# Other programs keep their training settings under this key, so a mapping does not count.
TRAINING_KEY = re.compile(r"""\btrain["']?[ \t]*:(?!\s*(\{|[\w"'][\w.-]*["']?:\s))""")
SETTINGS_HOMES = ("~/.config", "~/Library/Application Support", "~/AppData/Roaming")


class DatasetYaml:
    def __init__(self, path: Path) -> None:
        self.path, self._document = path, Document(path)
        self._values = self._document.values
        if "head" in self._values:
            raise AnchorError(
                f"{path} is a model, not a dataset: give the model first, and the dataset with --data"
            )
        train = self._values.get("train")
        if not train or not isinstance(train, (str, list)):
            raise self._document.error(
                "train", "no training split: add `train:` and the images' folder or list"
            )
        self._splits = [as_path(str(split)) for split in (train if isinstance(train, list) else [train])]

    @property
    def names(self) -> list[str]:
        names = self._values.get("names")
        if isinstance(names, dict):
            by_number = {
                int(k): name for k, name in names.items() if str(k).isdecimal() and int(k) < MAX_CLASSES
            }
            return [str(by_number.get(n, f"class {n}")) for n in range(max(by_number, default=-1) + 1)]
        return [str(name) for name in names] if isinstance(names, list) else []

    @property
    def classes(self) -> int:
        count = self._values.get("nc")
        return len(self.names) or (count if isinstance(count, int) else 0)

    @property
    def training_line(self) -> str:
        return f"{self._document.place('train')}: {', '.join(map(str, self._splits))}"

    def training_paths(self, *, moved: bool) -> list[Path]:
        found = [self._find(split, moved=moved) for split in self._splits]
        return [Path(os.path.normpath(path)) for path in found if path] if all(found) else []

    def read(self, options: ReadOptions) -> Dataset:
        paths = self.training_paths(moved=True)
        if not paths:
            absent = next(split for split in self._splits if not self._find(split, moved=True))
            raise self._document.error(
                "train", f"{absent} does not exist: correct `path` or `train` (we download nothing)"
            )
        images = _images(paths)
        if not images:
            raise AnchorError(
                f"{self.training_line} holds no images: point `train` at the images, not the labels"
            )
        dataset = read_yolo(
            str(self.path),
            images,
            options,
            self.names,
            keypoints="kpt_shape" in self._values,
            do_exist=all(map(Path.is_dir, paths)),
        )
        if not self.training_paths(moved=False):
            note = (
                f"the paths in {self.path} do not exist here, so {paths[0]} was read: correct them to train"
            )
            dataset = dataset.noting([note])
        return replace(
            dataset, declared_classes=self.classes, read_validation=partial(self._validation, options)
        )

    def _validation(self, options: ReadOptions) -> Dataset | None:
        val = self._values.get("val") or []
        splits = [as_path(str(split)) for split in (val if isinstance(val, list) else [val])]
        paths = [
            path for split in splits if split not in self._splits if (path := self._find(split, moved=True))
        ]
        images, keypoints = some_of(_images(paths)), "kpt_shape" in self._values
        return read_yolo(str(self.path), images, options, keypoints=keypoints) if images else None

    def _find(self, split: Path, *, moved: bool) -> Path | None:
        return next(filter(os.path.exists, self._places(split, moved)), None)

    def _places(self, split: Path, moved: bool) -> list[Path]:
        """Where the `ultralytics` package and the YOLOv5 repository would look, then beside this file."""
        here = self.path.parent
        roots = [here, Path()]
        if self._values.get("path"):
            root = as_path(str(self._values["path"]))
            roots = [home / root for home in (Path(), *_datasets_dirs(), here, here / "..")]
        # Roboflow writes ../train/images for a folder that lies beside the YAML.
        splits = [split, Path(*split.parts[1:])] if split.parts[:1] == ("..",) else [split]
        exact = [root / each for root in roots for each in splits]
        return exact + (relocations(split, [here])[: -2 if len(split.parts) > 1 else -1] if moved else [])


def _images(paths: list[Path]) -> list[str]:
    images: list[str] = []
    for path in paths:
        images += (
            filter(is_image, walk(path)) if path.is_dir() else read_image_list(path, [path.parent, Path()])
        )
    return images


def find_dataset(model: Path, classes: int) -> DatasetYaml:
    return choose_dataset(model, "dataset YAML", datasets_near(model), classes)


def datasets_near(model: Path) -> list[DatasetYaml]:
    def load(path: Path) -> DatasetYaml:
        if not TRAINING_KEY.search(read_config(path)):  # parsing every YAML of a large project takes seconds
            raise AnchorError(f"{path} names no training split")
        return DatasetYaml(path)

    return load_nearby(model, "models", USUAL_PLACES, load)


def _datasets_dirs() -> list[Path]:
    """The `datasets_dir` setting of the `ultralytics` package, if it has been run here."""
    homes = [os.environ.get("YOLO_CONFIG_DIR"), os.environ.get("XDG_CONFIG_HOME"), *SETTINGS_HOMES]
    for folder in (as_path(home) / sub for home in homes if home for sub in ("Ultralytics", "")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return [Path(json.loads((folder / "settings.json").read_bytes())["datasets_dir"])]
    return []
