"""Choosing between the things in a folder that could be its training labels."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path

from anchor_adapters.files import read_lines, relative
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.lists import read_image_list
from anchor_adapters.labels.pairing import label_folders
from anchor_core.errors import AnchorError

# By their paths below the folder, best first.
OWN_LISTS = (
    "train.txt",
    "(.*/)?imagesets/main/train.txt",
    "trainval.txt",
    "(.*/)?imagesets/main/trainval.txt",
)
OTHER_LIST = re.compile(r".*/(\w+_)?train(val|20\d\d)?\.txt", re.IGNORECASE)
PROBED_LINES = 200
NEARLY_ALL = 0.9


def training_lists(folder: Path, texts: list[str], labels: list[str]) -> list[str]:
    """Splits often share a folder, and then only their lists tell them apart."""
    named = list(filter(OTHER_LIST.fullmatch, texts))
    for pattern in OWN_LISTS:
        own = [f for f in named if re.fullmatch(pattern, relative(f, folder).as_posix(), re.IGNORECASE)]
        if lists := own if "imagesets" in pattern else list(filter(_lists_images, own)):
            return lists
    # Any other may be for only a part of what is here.
    return [f for f in named if _lists_images(f) and _covers(f, labels)]


def is_mostly_xml(folder: Path, images: list[str], labels: list[str], xmls: list[str]) -> bool:
    """For a folder with both kinds, as a labelling tool leaves it when its format is switched."""
    stems = set(map(_stem, images))
    with_text = stems.intersection(map(_stem, labels))
    xml_only = stems.intersection(map(_stem, xmls)) - with_text
    labelled = len(with_text) + len(xml_only)
    if max(len(with_text), len(xml_only)) < NEARLY_ALL * labelled:
        raise AnchorError(
            f"{folder}: {len(with_text):,} images have YOLO text, and {len(xml_only):,} others have VOC XML: "
            "convert one kind, or give each kind's own folder"
        )
    return len(xml_only) > len(with_text)


def unread_notes(folder: Path, labels: list[str], training: list[str]) -> list[str]:
    """For labels that go with none of the `training` files. If most lie elsewhere, we chose wrongly."""
    stems = set(map(_stem, training))
    unread = [label for label in labels if _stem(label) not in stems]
    if len(unread) > len(training):
        used = {os.path.dirname(label) for label in set(labels).difference(unread)}
        elsewhere = [label for label in unread if os.path.dirname(label) not in used]
        if len(elsewhere) > len(training):
            raise AnchorError(
                f"{folder}: most labels lie outside its training folders (first: {elsewhere[0]}): "
                "give each folder that you train on"
            )
    return [f"{len(unread):,} label files are for no training image (first: {each})" for each in unread[:1]]


def the_one(folder: Path, candidates: list[str]) -> Path:
    if len(candidates) > 1:
        listed = "".join(f"\n  {candidate}" for candidate in candidates[:8])
        raise AnchorError(
            f"{folder}: {len(candidates)} files could be the training set. Name one or more:{listed}"
        )
    return Path(candidates[0])


def _stem(path: str) -> str:
    return path[path.rfind("/") + 1 : path.rfind(".")]


def _lists_images(path: str) -> bool:
    return any(is_image(line.strip('"')) for line in read_lines(Path(path))[:PROBED_LINES])


def _covers(image_list: str, labels: list[str]) -> bool:
    """Whether nearly all of `labels` lie in the folders that hold this list's."""
    listed = {image[: image.rfind("/") + 1] for image in read_image_list(Path(image_list))}
    own = {os.path.realpath(folder) for each in listed for folder in label_folders(each)}
    counts = Counter(map(os.path.dirname, labels))
    covered = sum(count for folder, count in counts.items() if os.path.realpath(folder) in own)
    return covered > NEARLY_ALL * len(labels)
