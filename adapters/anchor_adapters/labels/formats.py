"""Telling which format a folder, list or file holds, and reading its training split."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import read_lines, relative
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.folders import HELD_OUT, TRAIN, training_only, walk
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.layout import is_mostly_xml, the_one, training_lists, unread_notes
from anchor_adapters.labels.lists import read_image_list
from anchor_adapters.labels.pairing import LabelFinder
from anchor_adapters.labels.yolo import read_yolo
from anchor_core.errors import AnchorError

NOT_A_LABEL = re.compile(
    r"(classes|labels|readme.*|licen[cs]e.*|(autosplit_)?(train|val|valid|test))\.txt", re.IGNORECASE
)
LABEL_FOLDER = re.compile(r"(.*/|)labels(/.*|)", re.IGNORECASE)
PROBED_IMAGES = 200

# The XML and JSON readers are imported where they are used: their libraries slow every other start.


def read_labels(path: Path, options: ReadOptions) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, options)
    if suffix == ".json":
        from anchor_adapters.labels.coco import read_coco

        return read_coco(path, options)
    if suffix == ".xml":
        return _read_xml(path, [str(path)], options)
    annotations = path.absolute().parent.parent.parent / "Annotations"
    if path.absolute().parent.parent.name == "ImageSets" and annotations.is_dir():
        from anchor_adapters.labels.voc import voc_files

        return _read_xml(path, voc_files(path, relative(annotations)), options)
    return read_yolo(str(path), read_image_list(path), options, _class_names(path.parent, []))


def _read_folder(folder: Path, options: ReadOptions) -> Dataset:
    files = walk(folder, skip_held_out=True)
    texts, xmls, jsons = ([f for f in files if f.lower().endswith(end)] for end in (".txt", ".xml", ".json"))
    all_labels = [f for f in texts if not NOT_A_LABEL.fullmatch(os.path.basename(f))]
    if lists := training_lists(folder, texts, all_labels):
        return read_labels(the_one(folder, lists), options)

    images, finder = training_only(list(filter(is_image, files)), folder), LabelFinder()
    has_text = any(finder.read(image)[1] is not None for image in images[:: len(images) // PROBED_IMAGES + 1])
    if has_text and not (xmls and is_mostly_xml(folder, images, all_labels, xmls)):
        notes = unread_notes(folder, all_labels, images)
        return read_yolo(str(folder), images, options, _class_names(folder, texts)).noting(notes)
    if xmls:
        training = training_only(xmls, folder)
        notes = unread_notes(folder, xmls + all_labels * has_text, training)
        return _read_xml(folder, training, options).noting(notes)
    labels = training_only(all_labels, folder)
    jsons = [f for f in jsons if not HELD_OUT.search(os.path.basename(f))]
    if jsons and not (labels and LABEL_FOLDER.fullmatch(os.path.dirname(labels[0]))):
        for hint in (TRAIN, re.compile("instances|coco")):
            jsons = [f for f in jsons if hint.search(str(relative(f, folder)))] or jsons
        return read_labels(the_one(folder, jsons), options)
    if labels:
        notes = unread_notes(folder, all_labels, labels)
        return read_yolo(str(folder), _images_of(labels), options, _class_names(folder, texts)).noting(notes)
    raise AnchorError(
        f"{folder}: no YOLO text, VOC XML or COCO JSON outside its val and test splits: "
        "give the folder or file that holds the training labels"
    )


def _read_xml(source: Path, files: list[str], options: ReadOptions) -> Dataset:
    from anchor_adapters.labels.voc import read_voc

    return read_voc(str(source), files, options)


def _images_of(labels: list[str]) -> list[str]:
    """For a folder of labels alone: each one's image in the matching `images` folder, or else itself."""
    images: dict[str, str] = {}
    for folder in {os.path.dirname(label) for label in labels}:
        found = LABEL_FOLDER.fullmatch(Path(folder).absolute().as_posix())
        for twin in [f"{found[1]}{name}{found[2]}" for name in ("images", "JPEGImages")] if found else []:
            for image in filter(is_image, walk(Path(twin))):
                images[f"{folder}/{Path(image).stem}"] = image
    return [images.get(label[: -len(".txt")], label) for label in labels]


def _class_names(folder: Path, texts: list[str]) -> Sequence[str]:
    beside = [Path(text) for text in texts if text.endswith("/classes.txt")]
    files = [*beside, *folder.glob("classes.txt"), *folder.glob("obj.names")]
    return read_lines(files[0]) if files else ()
