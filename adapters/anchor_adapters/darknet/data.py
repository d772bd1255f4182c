"""`.data` files: reading one, and finding the one that goes with a cfg."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from anchor_adapters.darknet.syntax import Section, parse
from anchor_adapters.files import as_path, read_config, read_lines
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.lists import around, read_image_list, relocations
from anchor_adapters.labels.yolo import read_yolo
from anchor_core.errors import AnchorError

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
        """Darknet takes relative paths from the folder it runs in, which we may not be in."""
        written = as_path(self.written(key))
        # If this file lies outside the working directory, namesakes there are likely another dataset's.
        roots = around(self.path)
        roots.insert(len(roots) if os.path.relpath(self.path).startswith("..") else 0, Path())
        exists = os.path.isdir if key == "backup" else os.path.isfile
        places = [root / written for root in roots]
        if moved:
            places += relocations(written, roots[:2])[:-2]
        return next(filter(exists, places), None) if written.parts else None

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
        return replace(dataset, declared_classes=self.section.integer("classes", 0))


def data_files_near(cfg: Path) -> list[DataFile]:
    # Training runs above a `cfg` folder.
    above = (
        [Path(os.path.relpath(cfg.absolute().parent.parent))] if cfg.absolute().parent.name == "cfg" else []
    )
    found: dict[Path, DataFile] = {}
    for root in dict.fromkeys([cfg.parent, Path(), *above]):
        for path in (
            path for place in USUAL_PLACES for path in sorted(root.glob(f"{place}.[dD][aA][tT][aA]"))
        ):
            try:
                found.setdefault(path.resolve(), DataFile.load(path))
            except (AnchorError, OSError):
                continue  # other programs use this suffix too
    return list(found.values())


def find_data_file(cfg: Path, classes: int) -> DataFile:
    nearby = data_files_near(cfg)
    # A clone's stock files name a train.txt on their author's computer, so an exact find comes first.
    usable = [data for data in nearby if data.find("train", moved=False)]
    usable = usable or [data for data in nearby if data.find("train")]
    usable = [data for data in usable if data.written("classes") == str(classes)] or usable
    if len({(data.find("train") or Path()).resolve() for data in usable}) == 1:
        return usable[0]
    if usable:
        listed = "".join(f"\n  {data.path}" for data in usable)
        raise AnchorError(f"{cfg}: several datasets could be meant. Choose one with --data:{listed}")
    listed = "".join(f"\n  {data.section.place('train')}: {data.written('train')}" for data in nearby[:8])
    raise AnchorError(
        f"{cfg}: found no .data file whose `train` list exists. Give the dataset with --data"
        + (f", or correct the path in one of these:{listed}" if nearby else "")
    )
