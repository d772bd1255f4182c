"""The one list of frameworks, and which of them opens which file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from anchor_adapters.checkpoints import FOREIGN_CONTENT, Checkpoint
from anchor_adapters.files import read_config
from anchor_adapters.framework import Framework, Model, Settings, Texts, Trained
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError, NotAConfig


class Entry(NamedTuple):
    framework: str  # as module:class
    config_suffixes: tuple[str, ...]
    dataset_suffixes: tuple[str, ...] = ()  # the empty one stands for folders


# The suffixes only spare us importing every adapter: between those that share one, the content decides.
FRAMEWORKS = [
    Entry("anchor_adapters.darknet.config:Darknet", (".cfg",), (".data",)),
    Entry(
        "anchor_adapters.ultralytics.framework:Ultralytics", (".yaml", ".yml", ".pt"), (".yaml", ".yml", "")
    ),
    Entry("anchor_adapters.mmdet.framework:Mmdet", (".py",), (".py",)),
]
BACKUP_SUFFIX = re.compile(r"(\.(bak|orig|old)\d*|~)$", re.IGNORECASE)


def frameworks_for(path: Path) -> list[Framework]:
    """Those that may have a config of this name."""
    return list(_load(entry for entry in FRAMEWORKS if _suffix(path) in entry.config_suffixes))


def open_model(path: Path, settings: Settings, texts: Texts | None = None) -> Model:
    frameworks, texts = frameworks_for(path), texts or {}
    if path.is_dir() or (not frameworks and _suffix(path) in (".data", ".json", ".txt")):
        raise NotAConfig(f"{path} is a dataset: give the detector's config first, and this with --data")
    if _suffix(path) in (".pth", ".weights"):
        raise NotAConfig(f"{path} holds weights: give the config that they were trained with")
    if path.resolve() not in texts:
        path = next(filter(None, (each.stock_file(path) for each in frameworks)), path)
    text = texts[path.resolve()] if path.resolve() in texts else read_config(path)
    frameworks = frameworks or list(_load(FRAMEWORKS))
    framework = next((each for each in frameworks if each.recognises(path, text)), frameworks[0])
    return framework.open(path, text, settings, texts)


def read_datasets(paths: Sequence[Path], options: ReadOptions) -> list[Dataset]:
    """From frameworks' dataset specs, or straight from labels."""
    datasets = []
    for path in paths:
        suffix = "" if path.is_dir() else path.suffix.lower()
        frameworks = _load(entry for entry in FRAMEWORKS if suffix in entry.dataset_suffixes)
        specified = next(filter(None, (each.read_dataset(path, options) for each in frameworks)), None)
        datasets += specified or [read_labels(path, options)]
    return datasets


def is_checkpoint(path: Path) -> bool:
    """A bare `.pt` name that is not there may be a stock model's."""
    is_file = path.exists() or path.parent != Path()
    return path.suffix.lower() == ".pth" or (path.suffix.lower() == ".pt" and is_file)


def read_checkpoint(path: Path) -> Trained:
    checkpoint = Checkpoint(path)
    for framework in _load(FRAMEWORKS):
        with suppress(*FOREIGN_CONTENT):
            if trained := framework.read_checkpoint(checkpoint):
                return trained
    raise AnchorError(f"{path}: not a YOLOv5 or MMDetection checkpoint whose anchors we can find")


def _suffix(path: Path) -> str:
    return Path(BACKUP_SUFFIX.sub("", str(path))).suffix.lower()


def _load(entries: Iterable[Entry]) -> Iterator[Framework]:
    return (resolve_name(entry.framework)() for entry in entries)
