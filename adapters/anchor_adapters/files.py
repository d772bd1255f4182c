"""Reading files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Union

from anchor_core import AnchorError

PathLike = Union[str, "os.PathLike[str]"]
Paths = Union[PathLike, Sequence[PathLike]]

MAX_CONFIG_BYTES = 2**20
READ_BYTES, READ_FLAGS = 2**16, os.O_RDONLY | getattr(os, "O_BINARY", 0)


def read_text(path: Path) -> str:
    """Text that `to_bytes` turns back into the same bytes, whatever their encoding and line ends."""
    return path.read_bytes().decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_config(path: Path) -> str:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise AnchorError(f"{path}: over {MAX_CONFIG_BYTES >> 20} MB, which is too large for a config")
    return _refuse_binary(path, read_text(path))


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


def _refuse_binary(path: Path, text: str) -> str:
    if "\0" in text:
        raise AnchorError(f"{path}: not plain text (UTF-16, or a binary file): save it as UTF-8")
    return text


def as_paths(data: Paths) -> list[Path]:
    return [Path(data)] if isinstance(data, (str, os.PathLike)) else list(map(Path, data))
