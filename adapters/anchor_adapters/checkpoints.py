"""Looking inside a PyTorch checkpoint without torch, and without running anything that it names."""

import io
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from anchor_core import AnchorError, Array

MAX_INDEX_BYTES, MAX_TENSOR_BYTES = 2**28, 2**20
HALF_PRECISION = 2e-3  # weights are often saved so, and the anchors with them
# What looking for anchors raises in a checkpoint of another shape.
FOREIGN_CONTENT = (LookupError, TypeError, ValueError, AttributeError, StopIteration, SyntaxError)
STORAGE_TYPES = {"Half": "<f2", "Float": "<f4", "Double": "<f8", "Byte": "u1", "Long": "<i8", "Int": "<i4"}


class Inert(dict[Any, Any]):
    """Stands in for every class and function in the pickle, and only keeps what it is given."""

    name = ""
    state: Any = None
    arguments: tuple[Any, ...] = ()
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, _: Any) -> None:
        pass

    append = add = extend


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return type("Inert", (Inert,), {"name": name})

    def persistent_load(self, key: Any) -> Any:
        return key


def _unpickle(data: bytes) -> Any:
    """The unpickler sets aside whatever memory a damaged length or slot asks for, so check those first."""
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name.endswith("PUT") and (argument or 0) > len(data):
            raise ValueError("a memo slot lies beyond the pickle")
    return _Unpickler(io.BytesIO(data)).load()


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                index = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            self._folder = index.removesuffix("data.pkl")
            self.content: Any = _unpickle(self._read("data.pkl", MAX_INDEX_BYTES))
        except OSError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            raise AnchorError(
                f"{path}: not a checkpoint in the format of PyTorch 1.6 or later, or damaged"
            ) from error

    def array(self, tensor: Any) -> Array:
        """A small tensor's values."""
        (_, storage, key, *_), offset, shape, steps = tensor.arguments[:4]
        dtype = STORAGE_TYPES[storage.name.removesuffix("Storage")]
        values = np.frombuffer(self._read(f"data/{key}", MAX_TENSOR_BYTES), dtype)
        if np.prod(shape, dtype=float) > len(values):
            raise ValueError("the tensor is larger than its storage")
        return np.asarray(values[offset + np.tensordot(steps, np.indices(shape), 1)])

    def _read(self, name: str, most_bytes: int) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            if archive.getinfo(self._folder + name).file_size > most_bytes:
                raise ValueError(f"{name} is too large")
            return archive.read(self._folder + name)
