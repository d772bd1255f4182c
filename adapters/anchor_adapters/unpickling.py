"""Reading a pickle in bounded time and memory, without running anything that it names."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import Any, ClassVar

MAX_STEPS = 800_000  # a large detector with its averaged copy and its optimiser takes a quarter of these
MAX_NAMES, MAX_ARGUMENTS, MAX_LINE_BYTES = 2000, 32, 1000
MAX_KEPT_BYTES = 2**25
MAX_VALUE_BYTES = 2**18  # longer values, such as a run's logged history, are passed over


class Inert(dict[Any, Any]):
    """Stands in for every class and function in the pickle, and only keeps what it is given."""

    name = ""
    state: Any = None
    arguments: tuple[Any, ...] = ()
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Inert:
        if len(arguments) + len(keywords) > MAX_ARGUMENTS:  # each call copies them
            raise ValueError("too many arguments")
        return super().__new__(cls)

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, _: Any) -> None:
        pass

    append = add = extend


class _Opaque(tuple[Any, ...]):
    """Tuples that share their parts can take for ever to hash or print, or overflow the stack."""

    __slots__ = ()
    __hash__ = object.__hash__
    __repr__ = object.__repr__


class _Thinned:
    """A stream whose long values come out empty."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream, self._kept_bytes = stream, 0

    def read(self, count: int) -> bytes:
        if count <= MAX_VALUE_BYTES:
            return self._kept(self._stream.read(count))
        self._stream.seek(count, io.SEEK_CUR)
        return b""

    def readline(self) -> bytes:
        return self._kept(self._stream.readline(MAX_LINE_BYTES))

    def _kept(self, data: bytes) -> bytes:
        self._kept_bytes += len(data)
        if self._kept_bytes > MAX_KEPT_BYTES:
            raise ValueError("too many bytes")
        return data


def _counted(load: Callable[[Any], None]) -> Callable[[Any], None]:
    def step(unpickler: Any) -> None:
        unpickler.steps += 1
        if unpickler.steps > MAX_STEPS:
            raise ValueError("too many steps")
        load(unpickler)
        if unpickler.stack and type(unpickler.stack[-1]) in (tuple, frozenset):
            unpickler.stack[-1] = _Opaque(unpickler.stack[-1])

    return step


class _Unpickler(pickle._Unpickler):
    """The one in Python: the one in C has no way in between steps, and sets aside any memory it is asked."""

    steps = 0
    dispatch: ClassVar = {
        code: _counted(load)
        for code, load in pickle._Unpickler.dispatch.items()
        if code not in pickle.BYTEARRAY8 + pickle.LONG4  # one allocates unread, the other is slow to hash
    }

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._classes: dict[str, type] = {}
        self.storages: list[Any] = []

    def find_class(self, module: str, name: str) -> Any:
        if name not in self._classes:
            if len(self._classes) == MAX_NAMES:
                raise ValueError("too many names")
            self._classes[name] = type("Inert", (Inert,), {"name": name})
        return self._classes[name]

    def persistent_load(self, key: Any) -> Any:
        if key[0] == "module":  # before PyTorch 1.6 a model's classes came with their source
            return key[1]
        self.storages.append(key)
        return key


def unpickle(stream: io.BufferedIOBase) -> tuple[Any, list[Any]]:
    """Its content, and the storages that it refers to. A damaged or hostile pickle can raise anything."""
    unpickler = _Unpickler(_Thinned(stream))
    return unpickler.load(), unpickler.storages
