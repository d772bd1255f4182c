"""The one place that writes users' files, and the guards that every route passes."""

from __future__ import annotations

import itertools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Callable, Optional

from anchor_adapters.files import PathLike, names_of, peek, real, to_bytes
from anchor_adapters.framework import Editable, Settings
from anchor_adapters.registry import open_model, owner_of
from anchor_core.errors import AnchorError, MissingTool
from anchor_plugin.interrupts import interrupts_held
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.results import Written

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
REPORT_SUFFIXES, PLOT_SUFFIXES = (".html", ".htm"), (".png", ".svg")
DATA_SUFFIXES = ".txt .xml .json .data .names .weights .backup .pt .pth".split()  # of use even when empty
SYSTEM_FOLDER = Path("/usr/share")
PLOT_MARK, HEADER_BYTES = b"Software\0Matplotlib", 1024

Edit = Callable[[Optional[Path]], str]  # the new text for the config itself, or for a file elsewhere


def is_installed(path: Path) -> bool:
    return bool(PACKAGE_FOLDERS.intersection(real(path).parts)) or SYSTEM_FOLDER in real(path).parents


class Destination:
    """Where the edit of a config goes. It is made before the fit, to know what the output held then."""

    def __init__(self, config: Editable, output: PathLike | None) -> None:
        self._config, self._path = config, Path(output or config.path)
        if output and (os.path.isdir(output) or str(output).endswith(("/", os.sep))):
            self._path /= config.path.name
        self._is_own = real(self._path) == real(config.path)
        self._old = to_bytes(config.text) if self._is_own else _other_config(self._path, config)

    def write(self, edit: Edit, data: Sequence[Path] = (), *, in_place: bool = False) -> Written:
        """`in_place` sets the guard for weights aside."""
        config, target, old, weights = self._config, self._path, self._old, None
        is_fixed = self._is_own and (config.is_stock or is_installed(config.path))
        if self._is_own and not (in_place or is_fixed):
            weights = _weights(config, [config.path, target], data)
        if is_fixed or weights:
            target, old = _sibling(Path(config.path.name) if is_fixed else config.path, edit)
        if is_installed(target):
            raise AnchorError(f"{target} is inside an installed package: choose another place with -o")
        is_own = real(target) == real(config.path)
        target = config.path if is_own else target
        text = edit(None if is_own else target)
        if old and old != to_bytes(text) and not (is_own or in_place):
            _refuse_trained(target, config, data)
        backup = _replace(target, old, to_bytes(text), keep_old=True)
        diff = unified_diff(target, "" if config.inherits and not is_own else config.text, text)
        return Written(target, backup, diff, config.path if is_fixed or weights else None, weights)

    def write_same_anchors(self, edit: Edit) -> Written:
        """The config's own weights stay right, but not those of another file that is replaced."""
        return self.write(edit, in_place=self._is_own)


def _other_config(path: Path, config: Editable) -> bytes | None:
    """What is there, which must be nothing or a config of the same framework."""
    if not _exists(path):
        return None
    text = peek(path)
    is_blank = not text.strip() and real(path).suffix.lower() not in DATA_SUFFIXES
    owner = owner_of(real(path), text)
    if not (is_blank or (owner and owner is owner_of(config.path, config.text))):
        raise AnchorError(f"{path} is not one of the {config.kind}, so it stays: give -o another name")
    return path.read_bytes()


def _weights(config: Editable, paths: Sequence[Path], data: Sequence[Path]) -> Path | None:
    names = dict.fromkeys(name for path in paths for name in names_of(path))
    return next(filter(None, (config.find_weights(name, data) for name in names)), None)


def _refuse_trained(path: Path, config: Editable, data: Sequence[Path]) -> None:
    with suppress(AnchorError):  # if it opens, it may say where its weights are
        other = open_model(path, Settings())
        config = other if isinstance(other, Editable) else config
    if weights := _weights(config, [path], data):
        raise AnchorError(
            f"{weights} was trained with the anchors in {path}, and would predict wrong boxes with others: "
            "give -o another name (`patch --in-place` overrides)"
        )


def _sibling(path: Path, edit: Edit) -> tuple[Path, bytes | None]:
    """And what it holds. One that holds anything else may have weights of its own by now."""
    for name in _numbered(path, f"{path.stem}_anchors", path.suffix):
        if not os.path.lexists(name):
            break
        if os.path.isfile(name) and (old := name.read_bytes()) == to_bytes(edit(name)):
            return name, old
    return name, None


def write(path: Path, text: str | bytes, *, keep_old: bool = True) -> Path | None:
    """For what we generate: reports, plots and a run's records. Returns the backup, if one was made."""
    return _replace(path, _earlier_output(path), to_bytes(text) if isinstance(text, str) else text, keep_old)


def _earlier_output(path: Path) -> bytes | None:
    if not _exists(path):
        return None
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        is_foreign = b"\0" in header and PLOT_MARK not in header  # weights, or a dataset's image
        if is_foreign or real(path).suffix.lower() != path.suffix.lower():
            raise AnchorError(f"{path} is a file of another kind, so it stays: choose another name")
        return header + file.read()


def _exists(path: Path) -> bool:
    """Opening a pipe would hang, and a rename would put a file in a device's place."""
    try:
        if stat.S_ISREG(path.stat().st_mode):
            return True
    except FileNotFoundError:
        return False
    raise AnchorError(f"{path} is not a regular file, so it stays: choose another name")


def _replace(path: Path, old: bytes | None, new: bytes, keep_old: bool) -> Path | None:
    """Atomically, and only if the file still holds `old`, or is still absent."""
    target, backup = real(path), None
    if not target.parent.is_dir():
        raise AnchorError(f"{path.parent} is not a folder: create it, or choose another place with -o")
    if old == new:
        return None
    # Renaming would get past a file's own permissions, and root is past them anyway.
    is_protected = _exists(path) and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK))
    if is_protected or not os.access(target.parent, os.W_OK):
        raise AnchorError(f"{path} is read-only: make it writable, or write elsewhere with -o")

    with (
        interrupts_held(),
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".anchor-plugin-") as folder,
    ):
        draft = Path(folder, "new")
        with draft.open("wb") as file:
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        with _claimed(path, old):
            if old is not None:
                shutil.copymode(target, draft)
                if hasattr(os, "geteuid") and os.geteuid() == 0:
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            if old is not None and keep_old:
                names = _numbered(path, f"{path.name}.bak", "")
                backup = next(name for name in names if not os.path.lexists(name))
                shutil.move(shutil.copy2(target, Path(folder, "old")), backup)
            os.replace(draft, target)
    return backup


@contextmanager
def _claimed(path: Path, old: bytes | None) -> Iterator[None]:
    """Of two runs, only one can create the file, or lock it while it holds `old`."""
    changed = AnchorError(f"{path} changed while we were fitting, so it was left alone: run again")
    try:
        file = real(path).open("xb" if old is None else "r+b")
    except (FileExistsError, FileNotFoundError):
        raise changed from None
    with file:
        if sys.platform == "win32":
            file.close()  # an open file cannot be replaced there
        else:
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise changed from None
            except OSError:
                pass  # some network drives have no locks
        if path.read_bytes() != (old or b""):  # by name: the file that we hold may have been replaced
            raise changed
        yield


def _numbered(path: Path, stem: str, suffix: str) -> Iterator[Path]:
    for number in itertools.count(1):
        yield path.with_name(f"{stem}{number if number > 1 else ''}{suffix}")


def can_draw() -> bool:
    return all(map(find_spec, ("matplotlib", "jinja2")))


def require_drawable(path: PathLike, suffixes: tuple[str, ...]) -> None:
    """To ask before any work is done. The suffix also keeps a slip of the hand from writing over a config."""
    if Path(path).suffix.lower() not in suffixes:
        raise AnchorError(f"{path}: give a name that ends in {' or '.join(suffixes)}")
    if not Path(path).parent.is_dir():
        raise AnchorError(f"{Path(path).parent} is not a folder: create it first")
    _earlier_output(Path(path))
    if not can_draw():
        raise MissingTool(
            "reports and plots need Matplotlib and Jinja2: install this package's `report` extra"
        )
