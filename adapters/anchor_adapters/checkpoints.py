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
STORAGE_TYPES = {
    **{"Half": "<f2", "Float": "<f4", "Double": "<f8", "Byte": "u1", "Bool": "u1"},
    **{"Char": "i1", "Short": "<i2", "Int": "<i4", "Long": "<i8"},
}
OLDER_FORMAT_MARK = 0x1950A86A20F9469CFC6C
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # `zipfile` expands the others all at once


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            self._format = _Zip(file) if file.read(2) == b"PK" else _Pickles(file)
        self.content: Any = self._format.content

    def array(self, tensor: Any) -> Array:
        """A small tensor's values."""
        (_, storage, key, *_), offset, shape, steps = tensor.arguments[:4]
        is_plain = all(isinstance(number, int) for number in (offset, *shape, *steps))
        if not (is_plain and len(shape) <= 4 and min(shape) > 0 and math.prod(shape) <= MAX_TENSOR_VALUES):
            raise ValueError("not a small tensor")
        dtype = _dtype(storage)
        with self._opened() as file:
            data = self._format.storage(file, key)
        return np.asarray(np.frombuffer(data, dtype)[offset + np.tensordot(steps, np.indices(shape), 1)])

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedReader]:
        with self.path.open("rb") as file:
            try:
                yield file
            except Exception as error:  # a damaged archive or pickle can raise anything
                raise AnchorError(
                    f"{self.path}: not a PyTorch checkpoint, or damaged, "
                    "or far more complex than a detector's"
                ) from error


class _Zip:
    """The format since PyTorch 1.6."""

    def __init__(self, file: io.BufferedReader) -> None:
        archive = zipfile.ZipFile(file)
        index = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        self._folder = index.removesuffix("data.pkl")
        self.content, _ = unpickle(_member(archive, index, MAX_INDEX_BYTES))

    def storage(self, file: io.BufferedReader, key: str) -> bytes:
        member = _member(zipfile.ZipFile(file), self._folder + "data/" + key, MAX_TENSOR_BYTES)
        return member.read(MAX_TENSOR_BYTES)


class _Pickles:
    """The older format, in which MMDetection still publishes: five pickles, then each storage in turn."""

    def __init__(self, file: io.BufferedReader) -> None:
        file.seek(0)
        if unpickle(file)[0] != OLDER_FORMAT_MARK:
            raise ValueError("not PyTorch's")
        for _ in ("its version", "the machine that saved it"):
            unpickle(file)
        self.content, self._storages = unpickle(file)
        self._keys, _ = unpickle(file)
        self._start = file.tell()

    def storage(self, file: io.BufferedReader, key: str) -> bytes:
        types = {own_key: storage for _, storage, own_key, *_ in self._storages}
        file.seek(self._start)
        for each in self._keys:
            dtype = "<u2" if types[each].name == "BFloat16Storage" else _dtype(types[each])  # NumPy lacks it
            size_bytes = int.from_bytes(file.read(8), "little") * np.dtype(dtype).itemsize
            if each == key and size_bytes <= MAX_TENSOR_BYTES:
                return file.read(size_bytes)
            file.seek(size_bytes, io.SEEK_CUR)
        raise ValueError(f"no small storage is called {key}")


def _dtype(storage: Any) -> str:
    return STORAGE_TYPES[storage.name.removesuffix("Storage")]


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> io.BufferedIOBase:
    entry = archive.getinfo(name)
    if entry.file_size > most_bytes or entry.compress_type not in BOUNDED_METHODS:
        raise ValueError(f"{name} may be too large")
    return io.BufferedReader(archive.open(entry))  # type: ignore[type-var]
