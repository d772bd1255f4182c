"""The one place that writes users' files."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from anchor_adapters.config import Config
from anchor_adapters.files import to_bytes
from anchor_core.errors import AnchorError
from anchor_plugin.sources import PathLike
from anchor_plugin.unified import unified_diff

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
SYSTEM_FOLDER = Path("/usr/share")

Edit = Callable[[Optional[Path]], str]  # the new text for the config itself, or for a file elsewhere


def is_installed(path: Path) -> bool:
    real = path.resolve()
    return bool(PACKAGE_FOLDERS.intersection(real.parts)) or SYSTEM_FOLDER in real.parents


@dataclass(frozen=True)
class Written:
    path: Path
    backup: Path | None
    diff: str
    outcome: tuple[str, ...]  # what was done and why, in words


def write_edit(config: Config, edit: Edit, output: PathLike | None, in_place: bool) -> Written:
    if output and (os.path.isdir(output) or str(output).endswith(("/", os.sep))):
        output = Path(output, config.path.name)
    target, why = _choose_target(config, edit, Path(output) if output else None, in_place)
    if is_installed(target):
        raise AnchorError(f"{target} is inside an installed package: choose another place with -o")
    is_same_file = target.resolve() == config.path.resolve()
    text = edit(None if is_same_file else target)
    backup = write(target, text, replacing=config.text if is_same_file else None)
    is_child = not is_same_file and config.path.suffix == ".py"
    diff = unified_diff(target, "" if is_child else config.text, text)
    done = (
        f"Wrote {target}" + (f"; the old file is {backup}" if backup else "")
        if diff
        else f"{target} needs no change"
    )
    return Written(target, backup, diff, (why, done) if why else (done,))


def _choose_target(config: Config, edit: Edit, output: Path | None, in_place: bool) -> tuple[Path, str]:
    """Where the edit goes, and why if that is not where the user expects."""
    path = config.path
    if output and output.resolve() != path.resolve():
        return output, ""
    if is_installed(path):
        path, why = Path(path.name), f"{path} belongs to an installed package, so it stays as it is"
    elif weights := not in_place and config.find_weights():
        why = (
            f"{weights} was trained with the old anchors and would predict wrong boxes with the new ones, "
            f"so {path} stays as it is (--in-place overrides)"
        )
    else:
        return path, ""
    # A sibling that holds anything else may have weights of its own by now.
    names = _numbered(path, f"{path.stem}_anchors", path.suffix)
    return next(n for n in names if not n.exists() or n.read_bytes() == to_bytes(edit(n))), why


def write(
    path: Path, text: str | bytes, *, replacing: str | None = None, keep_old: bool = True
) -> Path | None:
    """Replace the file atomically, and return the backup of the old one, if there was one.

    With `replacing`, the file must still hold that text.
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
            backup = next(
                name for name in _numbered(path, f"{path.name}.bak", "") if not os.path.lexists(name)
            )
            shutil.move(shutil.copy2(real, Path(folder, "old")), backup)
        os.replace(draft, real)
    return backup


def write_output(path: Path, content: str | bytes) -> None:
    """For a file that we generate, whose earlier versions need no backup."""
    write(path, content, keep_old=False)


def _numbered(path: Path, stem: str, suffix: str) -> Iterator[Path]:
    for number in itertools.count(1):
        yield path.with_name(f"{stem}{number if number > 1 else ''}{suffix}")
