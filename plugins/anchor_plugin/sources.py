"""Which adapter opens which file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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


def open_config(path: Path, *, resize: Mode | None = None) -> Config:
    if path.suffix.lower() == ".data" or path.is_dir():
        raise AnchorError(f"{path} is a dataset: give the detector's config first, and this with --data")
    return DarknetConfig(path, read_config(path), resize)


def read_datasets(data: Paths, options: ReadOptions) -> list[Dataset]:
    paths = [data] if isinstance(data, (str, os.PathLike)) else data
    return [_read_dataset(Path(path), options) for path in paths]


def _read_dataset(path: Path, options: ReadOptions) -> Dataset:
    if path.suffix.lower() == ".data" and not path.is_dir():
        return DataFile.load(path).read(options)
    return read_labels(path, options)
