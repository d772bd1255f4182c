"""Finding an image's YOLO label file, wherever a Darknet fork or an Ultralytics trainer would look."""

from __future__ import annotations

import os
import re

from anchor_adapters.files import read_small

IMAGE_FOLDER = re.compile(r"(?<![^/])(images|JPEGImages)(?=/)", re.IGNORECASE)


def label_folders(image_folder: str) -> list[str]:
    """Likeliest first. Folders end in a slash, or are empty for the working directory."""
    swapped = [
        f"{image_folder[: found.start()]}{name}{image_folder[found.end() :]}"
        for found in reversed(list(IMAGE_FOLDER.finditer(image_folder)))
        for name in ("labels", "Labels")
    ]
    original_darknet = image_folder
    for word in ("images", "JPEGImages", "raw"):
        original_darknet = original_darknet.replace(word, "labels", 1)
    folders = dict.fromkeys([*swapped, image_folder, original_darknet])
    return [folder for folder in folders if os.path.isdir(folder or ".")] or [image_folder]


class LabelFinder:
    def __init__(self) -> None:
        self._folders: dict[str, list[str]] = {}

    def read(self, image: str) -> tuple[str, bytes | None]:
        """The label's path and bytes; or where it was expected, and None. `image` has forward slashes."""
        folder, slash, name = image.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = label_folders(folder + slash)
        stem = name.rpartition(".")[0]
        for suffix in (".txt", ".TXT"):
            for label_folder in self._folders[folder]:
                path = label_folder + stem + suffix
                text = read_small(path)
                if text is not None:
                    return path, text
        return f"{self._folders[folder][0]}{stem}.txt", None
