"""The one place that writes users' files."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Callable, Optional

from anchor_adapters.files import PathLike, to_bytes
from anchor_adapters.framework import Editable
from anchor_core.errors import AnchorError, MissingTool
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.results import Written

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
REPORT_SUFFIXES, PLOT_SUFFIXES = (".html", ".htm"), (".png", ".svg")
SYSTEM_FOLDER = Path("/usr/share")

Edit = Callable[[Optional[Path]], str]  # the new text for the config itself, or for a file elsewhere


def is_installed(path: Path) -> bool:
    real = path.resolve()
    return bool(PACKAGE_FOLDERS.intersection(real.parts)) or SYSTEM_FOLDER in real.parents


def write_edit(config: Editable, edit: Edit, output: PathLike | None, *, in_place: bool) -> Written:
    path, weights, spared = config.path, None, None
    if output and (os.path.isdir(output) or str(output).endswith(("/", os.sep))):
        output = Path(output, path.name)
    if output and Path(output).resolve() != path.resolve():
        target = Path(output)
    elif is_installed(path):
        target, spared = _sibling(Path(path.name), edit), path
    elif weights := None if in_place else config.find_weights():
        target, spared = _sibling(path, edit), path
    else:
        target = path
    if is_installed(target):
        raise AnchorError(f"{target} is inside an installed package: choose another place with -o")
    is_same_file = target.resolve() == path.resolve()
    text = edit(None if is_same_file else target)
    backup = write(target, text, replacing=config.text if is_same_file else None)
    old_text = "" if config.inherits and not is_same_file else config.text
    return Written(target, backup, unified_diff(target, old_text, text), spared, weights)


def _sibling(path: Path, edit: Edit) -> Path:
    """One that holds anything else may have weights of its own by now."""
    names = _numbered(path, f"{path.stem}_anchors", path.suffix)
    return next(name for name in names if not name.exists() or name.read_bytes() == to_bytes(edit(name)))


def write(
    path: Path, text: str | bytes, *, replacing: str | None = None, keep_old: bool = True
) -> Path | None:
    """Replace the file atomically, and return the backup of the old one, if there was one.

    With `replacing`, the file must still hold that text. Files that we generate need no `keep_old`.
    """
    real, data = path.resolve(), to_bytes(text) if isinstance(text, str) else text
    if not real.parent.is_dir():
        raise AnchorError(f"{path.parent} is not a folder: create it, or choose another place with -o")
    old = real.read_bytes() if real.exists() else None
    if replacing is not None and old != to_bytes(replacing):
        raise AnchorError(f"{path} changed while we were fitting, so it was left alone: run again")
    if old == data:
        return None
    # Renaming would get past a file's own permissions, and root is past them anyway.
    protected = old is not None and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK))
    if protected or not os.access(real.parent, os.W_OK):
        raise AnchorError(f"{path} is read-only: make it writable, or write elsewhere with -o")

    with tempfile.TemporaryDirectory(dir=real.parent, prefix=".anchor-plugin-") as folder:
        draft = Path(folder, "new")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        backup = None
        if old is not None:
            shutil.copymode(real, draft)
            if hasattr(os, "geteuid") and os.geteuid() == 0:
                os.chown(draft, real.stat().st_uid, real.stat().st_gid)
        if old is not None and keep_old:
            names = _numbered(path, f"{path.name}.bak", "")
            backup = next(name for name in names if not os.path.lexists(name))
            shutil.move(shutil.copy2(real, Path(folder, "old")), backup)
        os.replace(draft, real)
    return backup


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
    if not can_draw():
        raise MissingTool(
            "reports and plots need Matplotlib and Jinja2: install this package's `report` extra"
        )
