"""Image lists: one path a line, perhaps written on another computer or before the dataset moved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import as_path, read_lines, relative
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.pairing import LabelFinder
from anchor_core.errors import AnchorError

PROBED_FILES = 20
ROOT_DEPTH = 3  # a list usually lies within this many folders of the one that training runs in


def read_image_list(path: Path, roots: Sequence[Path] = ()) -> list[str]:
    """Paths that open from here. Relative lines are tried from `roots`, then around the list."""
    lines = read_lines(path)
    by_folder: dict[str, list[str]] = {}
    for line in lines:
        folder, slash, name = line.strip('"').replace("\\", "/").rpartition("/")
        by_folder.setdefault(folder + slash, []).append(name)
    roots = [*(roots or [Path()]), *around(path)]
    images: list[str] = []
    for folder, names in by_folder.items():
        found = _locate(folder, names, roots)
        images += [found + name for name in names if name[:1] != "." and is_image(name)]
    if not images:
        start = f", but it starts with {lines[0][:60]!r}" if lines else ", but it is empty"
        raise AnchorError(f"{path}: expected a list with one image path a line{start}")
    return images


def around(path: Path) -> list[Path]:
    """The folders that paths in this file may be relative to, nearest first."""
    return [relative(parent) for parent in list(path.absolute().parents)[:ROOT_DEPTH]]


def relocations(written: Path, roots: Sequence[Path]) -> list[Path]:
    """Where `written` may be: as it stands under each root, then with more and more of its start cut off."""
    return [root.joinpath(*written.parts[cut:]) for cut in range(len(written.parts) + 1) for root in roots]


def _locate(folder: str, names: list[str], roots: Sequence[Path]) -> str:
    finder, probes = LabelFinder(), names[:: -(-len(names) // PROBED_FILES)]
    for candidate in relocations(as_path(folder), roots):
        prefix = candidate.as_posix() + "/"
        if any(os.path.isfile(prefix + name) or finder.read(prefix + name)[1] is not None for name in probes):
            return prefix
    return folder
