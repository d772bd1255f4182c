"""Image lists, perhaps written on another computer or before a move, and each image's YOLO label file."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import as_path, read_lines, read_small, relative
from anchor_adapters.labels.dataset import LabelFolders
from anchor_adapters.labels.images import is_image
from anchor_core import AnchorError

PROBED_FILES, GLANCED_IMAGES = 20, 300
ROOT_DEPTH = 3  # a list usually lies within this many folders of the one that training runs in
IMAGE_FOLDER = re.compile(r"(?<![^/])(images|JPEGImages)(?=/)", re.IGNORECASE)


def read_image_list(path: Path, roots: Sequence[Path] = ()) -> list[str]:
    """Paths that open from here. Relative lines are tried from `roots`, then around the list."""
    lines = read_lines(path)
    by_folder: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        folder, slash, name = line.strip('"').replace("\\", "/").rpartition("/")
        by_folder[folder + slash].append(name)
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


def label_folders(image_folder: str) -> list[str]:
    """Likeliest first. Folders end in a slash, or are empty for the working directory."""
    swapped = [
        f"{image_folder[: found.start()]}{name}{image_folder[found.end() :]}"
        for found in reversed(list(IMAGE_FOLDER.finditer(image_folder)))
        for name in ("labels", "Labels")
    ]
    folders = dict.fromkeys([*swapped, image_folder, original_darknet_folder(image_folder)])
    return [folder for folder in folders if os.path.isdir(folder or ".")] or [image_folder]


def original_darknet_folder(image_folder: str) -> str:
    for word in ("images", "JPEGImages", "raw"):
        image_folder = image_folder.replace(word, "labels", 1)
    return image_folder


class LabelFinder:
    def __init__(self, folders_of: LabelFolders | None = None) -> None:
        self._folders_of = folders_of or label_folders
        self._folders: dict[str, list[str]] = {}

    def read(self, image: str) -> tuple[str, bytes | None]:
        """The label's path and bytes; or where it was expected, and None. `image` has forward slashes."""
        folder, slash, name = image.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = self._folders_of(folder + slash)
        stem = name.rpartition(".")[0]
        for suffix in (".txt", ".TXT"):
            for label_folder in self._folders[folder]:
                path = label_folder + stem + suffix
                text = read_small(path)
                if text is not None:
                    return path, text
        return f"{self._folders[folder][0]}{stem}.txt", None


def some_of(images: Sequence[str]) -> list[str]:
    """Enough to tell their boxes' typical size, whatever their order."""
    return sorted(images)[:: len(images) // GLANCED_IMAGES + 1]
