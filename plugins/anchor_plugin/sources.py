"""Which adapter opens which file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Union

from anchor_adapters.config import Config
from anchor_adapters.darknet.config import DarknetConfig
from anchor_adapters.darknet.data import DataFile
from anchor_adapters.files import read_config
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError
from anchor_core.resize import Mode

PathLike = Union[str, "os.PathLike[str]"]
Paths = Union[PathLike, Sequence[PathLike]]


@contextmanager
def file_errors() -> Iterator[None]:
    """A file that cannot be opened is the user's to mend, like any other bad input."""
    try:
        yield
    except OSError as error:
        raise AnchorError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error


@dataclass(frozen=True)
class ConfigOptions:
    """Settings that a framework keeps outside its config file."""

    resize: Mode | None = None
    cfg_options: Sequence[str] = ()
    skip_transform: Sequence[str] = ()

    def only(self, framework: str, *names: str) -> None:
        """An option that would do nothing is refused."""
        for field in fields(ConfigOptions):
            if getattr(self, field.name) and field.name not in names:
                flag = field.name.replace("_", "-")
                raise AnchorError(f"--{flag} does not apply to {framework}: leave it out")


def open_config(path: Path, options: ConfigOptions) -> Config:
    suffix = path.suffix.lower()
    if suffix in (".data", ".json", ".txt") or path.is_dir():
        raise AnchorError(f"{path} is a dataset: give the detector's config first, and this with --data")
    if suffix == ".py":
        from anchor_adapters.mmdet.config import MmdetConfig

        options.only("MMDetection configs", "cfg_options", "skip_transform")
        return MmdetConfig(path, read_config(path), options.cfg_options, options.skip_transform)
    options.only("Darknet cfgs", "resize")
    return DarknetConfig(path, read_config(path), options.resize)


def read_datasets(data: Paths, options: ReadOptions) -> list[Dataset]:
    paths = [data] if isinstance(data, (str, os.PathLike)) else data
    return [dataset for path in paths for dataset in _read(Path(path), options)]


def _read(path: Path, options: ReadOptions) -> list[Dataset]:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix == ".data":
        return [DataFile.load(path).read(options)]
    if suffix == ".py":
        return open_config(path, ConfigOptions()).read_data(options)
    return [read_labels(path, options)]
