"""`.data` files: reading one, and finding the one that goes with a cfg."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from anchor_adapters.darknet.syntax import Section, parse
from anchor_adapters.files import as_path, read_config, read_lines
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats.yolo import read_yolo
from anchor_adapters.labels.lists import around, read_image_list, relocations, some_of
from anchor_adapters.labels.nearby import load_nearby
from anchor_core import AnchorError

PROBED_IMAGES = 100
USUAL_PLACES = ("*", "cfg/*", "data/*", "data/*/*", "build/darknet/x64/data/*")


@dataclass(frozen=True)
class DataFile:
    section: Section
    text: str

    @classmethod
    def load(cls, path: Path) -> DataFile:
        text = read_config(path)
        return cls(parse(text, path)[0], text)

    @property
    def path(self) -> Path:
        return self.section.path

    def written(self, key: str) -> str:
        option = self.section.options.get(key)
        if option is None:
            return ""
        # A path may hold # or ;. Only after a space do they start a comment.
        line = self.text[option.start :].splitlines()[0] if option.value else ""
        return line.split(" #")[0].split("\t#")[0].split(" ;")[0].strip()

    def find(self, key: str, *, moved: bool = True) -> Path | None:
        return next(filter(os.path.isfile, self.places(key, moved=moved)), None)

    def places(self, key: str, *, moved: bool = True) -> list[Path]:
        """Darknet takes relative paths from the folder it runs in, which we may not be in."""
        written = as_path(self.written(key))
        # If this file lies outside the working directory, namesakes there are likely another dataset's.
        roots = around(self.path)
        is_below = Path.cwd() in Path(os.path.abspath(self.path)).parents
        roots.insert(0 if is_below else len(roots), Path())
        places = [root / written for root in roots]
        if moved:
            places += relocations(written, roots[:2])[:-2]
        return places if self.written(key) else []

    @property
    def classes(self) -> int:
        count = self.written("classes")
        return int(count) if re.fullmatch(r"\d{1,9}", count) else 0

    @property
    def training_line(self) -> str:
        return f"{self.section.place('train')}: {self.written('train')}"

    def training_paths(self, *, moved: bool) -> list[Path]:
        found = self.find("train", moved=moved)
        return [found] if found else []

    def read(self, options: ReadOptions) -> Dataset:
        if not self.written("train"):
            raise AnchorError(f"{self.path}: no `train` line: add `train = ` and the path of the image list")
        image_list, names = self.find("train"), self.find("names")
        if image_list is None:
            raise self.section.error(
                "train", f"the list {self.written('train')} does not exist: correct the path"
            )
        images = read_image_list(image_list, [Path(), *around(self.path)])
        dataset = read_yolo(str(self.path), images, options, read_lines(names) if names else ())
        # Stretching opens no image, and looking for every one would add a third to the reading.
        absent = [image for image in images[:: len(images) // PROBED_IMAGES + 1] if not os.path.isfile(image)]
        notes = [f"{image_list} names images that Darknet will not find, such as {one}" for one in absent[:1]]
        validation = partial(self._validation, options)
        return replace(dataset, declared_classes=self.classes, read_validation=validation).noting(notes)

    def _validation(self, options: ReadOptions) -> Dataset | None:
        image_list = self.find("valid")
        if not image_list or image_list == self.find("train"):
            return None
        images = read_image_list(image_list, [Path(), *around(self.path)])
        return read_yolo(str(image_list), some_of(images), options)


def data_files_near(cfg: Path) -> list[DataFile]:
    return load_nearby(cfg, "cfg", [f"{place}.[dD][aA][tT][aA]" for place in USUAL_PLACES], DataFile.load)
