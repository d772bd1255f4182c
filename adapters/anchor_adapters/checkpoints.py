"""Looking inside a PyTorch checkpoint without torch, and without running anything that it names."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from anchor_adapters.unpickling import unpickle
from anchor_core import AnchorError, Array

MAX_INDEX_BYTES, MAX_TENSOR_BYTES, MAX_TENSOR_VALUES = 2**28, 2**20, 2**13
HALF_PRECISION = 2e-3  # weights are often saved so, and the anchors with them
# What looking for anchors raises in a checkpoint of another shape.
FOREIGN_CONTENT = (
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError),
    *(StopIteration, SyntaxError, RecursionError),
)
STORAGE_TYPES = {"Half": "<f2", "Float": "<f4", "Double": "<f8", "Byte": "u1", "Long": "<i8", "Int": "<i4"}
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # `zipfile` expands the others all at once


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._archive() as archive:
            index = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            self._folder = index.removesuffix("data.pkl")
            self.content: Any = unpickle(_member(archive, index, MAX_INDEX_BYTES))

    def array(self, tensor: Any) -> Array:
        """A small tensor's values."""
        (_, storage, key, *_), offset, shape, steps = tensor.arguments[:4]
        is_plain = all(isinstance(number, int) for number in (offset, *shape, *steps))
        if not (is_plain and len(shape) <= 4 and min(shape) > 0 and math.prod(shape) <= MAX_TENSOR_VALUES):
            raise ValueError("not a small tensor")
        dtype = STORAGE_TYPES[storage.name.removesuffix("Storage")]
        with self._archive() as archive:
            data = _member(archive, self._folder + "data/" + key, MAX_TENSOR_BYTES).read(MAX_TENSOR_BYTES)
        return np.asarray(np.frombuffer(data, dtype)[offset + np.tensordot(steps, np.indices(shape), 1)])

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        with self.path.open("rb") as file:
            try:
                yield zipfile.ZipFile(file)
            except Exception as error:  # a damaged archive or pickle can raise anything
                raise AnchorError(
                    f"{self.path}: not a checkpoint in the format of PyTorch 1.6 or later, "
                    "or damaged, or far more complex than a detector's"
                ) from error


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> io.BufferedIOBase:
    entry = archive.getinfo(name)
    if entry.file_size > most_bytes or entry.compress_type not in BOUNDED_METHODS:
        raise ValueError(f"{name} may be too large")
    return io.BufferedReader(archive.open(entry))  # type: ignore[type-var]
