"""Reading files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Union

from anchor_core import AnchorError

PathLike = Union[str, "os.PathLike[str]"]
Paths = Union[PathLike, Sequence[PathLike]]
Texts = Mapping[Path, str]  # stand-ins for files, by their whole paths

MAX_CONFIG_BYTES, MAX_PEEK_BYTES = 2**20, 2**24
READ_BYTES, READ_FLAGS = 2**16, os.O_RDONLY | getattr(os, "O_BINARY", 0)
_STAND_INS: ContextVar[Texts | None] = ContextVar("stand_ins", default=None)


def read_text(path: Path) -> str:
    return from_bytes(path.read_bytes())


def from_bytes(data: bytes) -> str:
    """Text that `to_bytes` turns back into the same bytes, whatever their encoding and line ends."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@contextmanager
def standing_in(texts: Texts) -> Iterator[None]:
    """Meanwhile configs, dataset specs and hyp files at these paths hold these texts."""
    token = _STAND_INS.set(texts)
    try:
        yield
    finally:
        _STAND_INS.reset(token)


def stand_in(path: Path, texts: Texts | None = None) -> str | None:
    texts = _STAND_INS.get() if texts is None else texts
    if not texts:
        return None
    name = whole_path(path)
    return texts.get(name if name in texts or not os.path.islink(name) else real(name))


def is_there(path: Path) -> bool:
    return os.path.isfile(path) or stand_in(path) is not None


def peek(path: Path) -> str:
    """Enough of any file to tell whether it is a config, even one that is too large."""
    if (text := stand_in(path)) is not None:
        return text
    with path.open("rb") as file:
        data = file.read(READ_BYTES)  # a larger request sets its memory aside, which is slow for small files
        return from_bytes(data + file.read(MAX_PEEK_BYTES) if len(data) == READ_BYTES else data)


def legible(text: str) -> str:
    """The ASCII of a file, whatever its encoding and line ends, for telling its kind."""
    return text.encode("ascii", "ignore").replace(b"\0", b"").replace(b"\r", b"\n").decode()


def read_config(path: Path) -> str:
    return checked_config(path, peek(path))


def checked_config(path: Path, text: str) -> str:
    if len(to_bytes(text)) > MAX_CONFIG_BYTES:
        raise AnchorError(f"{path}: over {MAX_CONFIG_BYTES >> 20} MB, which is too large for a config")
    return _refuse_binary(path, text)


def read_lines(path: Path) -> list[str]:
    """The lines that hold something, trimmed."""
    text = _refuse_binary(path, read_text(path)).lstrip("\ufeff")
    return [line for line in map(str.strip, text.splitlines()) if line]


def read_small(path: str) -> bytes | None:
    """None if there is no such file. Under half the cost of `open`, which counts with 100,000 files."""
    try:
        descriptor = os.open(path, READ_FLAGS)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        data = os.read(descriptor, READ_BYTES)
        if len(data) == READ_BYTES:
            with open(descriptor, "rb", closefd=False) as file:
                data += file.read()
        return data
    except OSError as error:
        raise AnchorError(f"{path}: {error.strerror}") from error
    finally:
        os.close(descriptor)


def as_path(written: str) -> Path:
    """A path from a user's file, which may have been written on Windows."""
    return Path(os.path.expanduser(written.strip("\"'").replace("\\", "/")))


def relative(path: Path | str, start: Path | str = ".") -> Path:
    """The way from `start`, or the whole path if it is on another Windows drive."""
    try:
        return Path(os.path.relpath(path, start))  # noqa: TID251
    except ValueError:
        return Path(os.path.abspath(path))


def real(path: PathLike) -> Path:
    """With every link followed. Unlike `Path.resolve`, it leaves a loop to be reported when it is opened."""
    return Path(os.path.realpath(path))


def whole_path(path: Path) -> Path:
    """Of the name itself, even if it is a link."""
    return real(path.parent) / path.name


def whole_paths(path: Path) -> set[Path]:
    """The name, and the file that it leads to."""
    return {whole_path(path), real(path)} if os.path.islink(path) else {real(path)}


def names_of(path: Path) -> list[Path]:
    """The file's names: this one, those that its links lead through, and other links in their folders."""
    names = [path]
    while names[-1].is_symlink():
        names.append(names[-1].parent / names[-1].readlink())
    beside = (other for name in names for other in name.parent.glob(f"*{glob.escape(name.suffix)}"))
    return [*dict.fromkeys([*names, *(o for o in beside if o.is_symlink() and real(o) == real(path))])]


def _refuse_binary(path: Path, text: str) -> str:
    if "\0" in text:
        raise AnchorError(f"{path}: not plain text (UTF-16, or a binary file): save it as UTF-8")
    return text


def as_paths(data: Paths) -> list[Path]:
    return [Path(data)] if isinstance(data, (str, os.PathLike)) else list(map(Path, data))
