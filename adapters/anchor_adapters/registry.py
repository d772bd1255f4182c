"""The one list of frameworks, and which of them opens which file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from anchor_adapters.checkpoints import FOREIGN_CONTENT, Checkpoint
from anchor_adapters.files import Texts, checked_config, legible, peek, stand_in, standing_in
from anchor_adapters.framework import Framework, Model, Settings, Trained
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError, BadOption, NotAConfig


class Entry(NamedTuple):
    framework: str  # as module:class
    config_suffixes: tuple[str, ...]
    dataset_suffixes: tuple[str, ...] = ()  # the empty one stands for folders
    other_suffixes: tuple[str, ...] = ()  # under which people also save its configs
    prefix: str = ""  # of the names of its stock models


# The suffixes only spare us importing every adapter: between those that share one, the content decides.
FRAMEWORKS = [
    Entry(
        "anchor_adapters.darknet.config:Darknet",
        (".cfg",),
        (".data",),
        ("", ".conf", ".config", ".ini", ".txt"),
    ),
    Entry(
        "anchor_adapters.ultralytics.framework:Ultralytics", (".yaml", ".yml", ".pt"), (".yaml", ".yml", "")
    ),
    Entry("anchor_adapters.mmdet.framework:Mmdet", (".py",), (".py",)),
    Entry("anchor_adapters.torchvision.framework:Torchvision", (), prefix="torchvision:"),
    Entry("anchor_adapters.detectron2.framework:Detectron2", (".yaml", ".yml", ".py"), prefix="detectron2:"),
]
BACKUP_SUFFIX = re.compile(r"(\.(bak|orig|old)\d*|~)$", re.IGNORECASE)


def frameworks_for(path: Path) -> list[Framework]:
    """Those that may have a config or a dataset spec of this name."""
    suffix = _suffix(path)
    return list(
        _load(e for e in FRAMEWORKS if suffix and suffix in (*e.config_suffixes, *e.dataset_suffixes))
    )


def claimants(path: Path) -> list[Framework]:
    """Those whose configs or dataset specs people train with under such a name, which is no backup's."""
    suffix = path.suffix.lower()
    entries = [
        e for e in FRAMEWORKS if suffix in (*e.config_suffixes, *e.dataset_suffixes, *e.other_suffixes)
    ]
    return [] if suffix == ".pt" or path.name.endswith("~") else list(_load(entries))


def owner_of(path: Path, text: str) -> Framework | None:
    """The framework whose config this is, sound or not."""
    suffix, text = _suffix(path), legible(text)
    entries = [entry for entry in FRAMEWORKS if suffix in entry.config_suffixes] or FRAMEWORKS
    return next((each for each in _load(entries) if each.recognises(path, text)), None)


def differ_in_comments_alone(path: Path, old: str, new: str) -> bool:
    """Two texts of a config, or of a file that goes with one. Layout counts as a comment, encoding not."""
    framework = owner_of(path, new) or next(iter(frameworks_for(path)), None)

    def meaning(text: str) -> object:
        is_wide, bare = "\0" in text, text.lstrip("\ufeff")
        return (
            is_wide,
            bare == text,
            framework.meaning(legible(text) if is_wide else bare) if framework else text,
        )

    return meaning(old) == meaning(new)


def open_model(path: Path, settings: Settings, texts: Texts | None = None) -> Model:
    """With `texts`, as it would be if those files held them."""
    with standing_in(texts or {}):
        for framework in _load(e for e in FRAMEWORKS if e.prefix and str(path).startswith(e.prefix)):
            stock = framework.stock_file(path)
            return framework.open(stock or path, peek(stock) if stock else "", settings, {})
        is_dataset = f"{path} is a dataset: give the detector's config first, and this with --data"
        if path.is_dir():
            raise NotAConfig(is_dataset)
        if _suffix(path) in (".pth", ".weights"):
            raise NotAConfig(f"{path} holds weights: give the config that they were trained with")
        if stand_in(path) is None:
            path = next(filter(None, (each.stock_file(path) for each in frameworks_for(path))), path)
        text = peek(path)
        if owner := owner_of(path, text):
            return owner.open(path, checked_config(path, text), settings, texts or {})
        if _suffix(path) in (".data", ".json", ".txt"):
            raise NotAConfig(is_dataset)
        try:  # to hear what is wrong with it
            framework = next(iter(frameworks_for(path) or _load(FRAMEWORKS)))
            return framework.open(path, checked_config(path, text), settings, texts or {})
        except AnchorError as error:
            raise (NotAConfig if type(error) is AnchorError else type(error))(str(error)) from error


def open_object(held: object, settings: Settings) -> Model:
    """A model or a config that the user's script holds."""
    for model in filter(None, (each.open_object(held, settings) for each in _load(FRAMEWORKS))):
        return model
    raise BadOption(f"config is {held!r:.60}: give a path, a torchvision detector or a Detectron2 config")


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
    raise AnchorError(
        f"{path}: not a YOLOv5 or MMDetection checkpoint whose anchors we can find, nor one of a "
        "torchvision model that we patched; or it is damaged"
    )


def _suffix(path: Path) -> str:
    return os.path.splitext(BACKUP_SUFFIX.sub("", path.name))[1].lower()


def _load(entries: Iterable[Entry]) -> Iterator[Framework]:
    return (_framework(entry.framework) for entry in entries)


@cache
def _framework(name: str) -> Framework:
    framework: Framework = resolve_name(name)()
    return framework
