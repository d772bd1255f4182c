"""PASCAL VOC XML: one file an image."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from anchor_adapters.files import read_lines, read_small, relative
from anchor_adapters.labels.batches import in_batches
from anchor_adapters.labels.dataset import Batch, Dataset, ReadOptions, Reason, Tallies, gather
from anchor_adapters.labels.folders import Folder, is_mostly_xml, stem, unread_notes
from anchor_adapters.labels.images import IMAGE_SUFFIXES, image_sizes_px
from anchor_adapters.labels.rows import IGNORED, OTHER_CLASS, Rows, as_number, as_numbers

BAD_FILE = Reason("missing, or not VOC XML", "restore the file, or mend its XML")
DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*[\"']([\w.-]+)")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
FLAG_SET = ("1", "true", "yes")
SIZING_TURN = threading.Lock()  # see `any_image_size`


def read_file(path: Path, options: ReadOptions) -> Dataset | None:
    if path.suffix.lower() == ".xml":
        return read_voc(str(path), [str(path)], options)
    sets = path.absolute().parent.parent
    if sets.name == "ImageSets" and path.suffix.lower() != ".json" and (sets.parent / "Annotations").is_dir():
        return read_voc(str(path), voc_files(path, relative(sets.parent / "Annotations")), options)
    return None


def read_folder(folder: Folder, options: ReadOptions) -> Dataset | None:
    xmls, texts = folder.files(".xml"), folder.labels if folder.images_have_text else []
    if not xmls or (folder.images_have_text and not is_mostly_xml(folder.path, folder.images, texts, xmls)):
        return None
    training = folder.training(xmls)
    stems = set(map(stem, training))
    twins = [text for text in texts if stem(text) in stems]
    notes = unread_notes(folder.path, xmls + texts, training, twins)
    return read_voc(str(folder.path), training, options).noting(notes)


def voc_files(image_set: Path, annotations: Path) -> list[str]:
    """The XML files that an `ImageSets` list names. A per-class list has a second column."""
    ids = [re.sub(r"\s+(-1|0|1)$", "", line) for line in read_lines(image_set)]
    return [f"{annotations}/{id_}.xml" for id_ in ids]


def read_voc(
    source: str, files: Sequence[str], options: ReadOptions, classes: Collection[str] | None = None
) -> Dataset:
    """Read the boxes of `classes`, or of every class."""
    read = partial(_read_batch, include_ignored=options.include_ignored, classes=classes)
    return gather(source, in_batches(read, files, options.progress), lambda number: _image_of(files[number]))


def _read_batch(files: Sequence[str], include_ignored: bool, classes: Collection[str] | None) -> Batch:
    skipped = Tallies()
    sizes_px, counts = [], []
    corners: list[str | None] = []
    labels: list[str] = []
    flags: list[str] = []
    for path in files:
        root = _parse(path)
        if root is None:
            skipped.add(BAD_FILE, 1, path)
        items = [] if root is None else root.findall("object")  # not `iter`: parts have boxes too
        for item in items:
            box = item.find("bndbox")
            corners += [None] * 4 if box is None else map(box.findtext, CORNERS)
            labels.append(item.findtext("name", ""))
            flags.append(item.findtext("difficult", ""))
        counts.append(len(items))
        sizes_px.append((0.0, 0.0) if root is None else _size_px(root, path))

    names: dict[str, int] = {}
    class_of = cache(lambda label: names.setdefault(label.strip(), len(names)))
    class_index = np.fromiter(map(class_of, labels), np.intp)
    is_difficult = np.fromiter(map(cache(lambda flag: flag.strip().lower() in FLAG_SET), flags), bool)
    image_index = np.repeat(np.arange(len(files)), counts)
    image_wh_px = np.array(sizes_px).reshape(-1, 2).T

    def place(row: int) -> str:
        path = files[image_index[row]]
        data = Path(path).read_bytes()
        starts = [tag.start() for tag in re.finditer(rb"<object[\s>/]", data)][
            row - sum(counts[: image_index[row]]) :
        ]
        return f"{path}:{len(data[: starts[0] + 1].splitlines())}" if starts else path

    faults = [] if include_ignored else [(IGNORED, is_difficult)]
    if classes is not None:
        faults.insert(0, (OTHER_CLASS, np.array([name not in classes for name in names], bool)[class_index]))
    rows = Rows.from_pixels(
        as_numbers(corners, _number).reshape(-1, 4).T, image_index, class_index, image_wh_px, place
    )
    return Batch(rows.checked(list(names), skipped, faults), len(files), skipped)


def _parse(path: str) -> ElementTree.Element | None:
    data = (read_small(path) or b"").lstrip()
    # The XML parser knows no multi-byte encoding but Unicode's, and labelling tools do write GBK.
    declared = DECLARED_ENCODING.match(data)
    try:
        root = ElementTree.fromstring(data.decode(declared[1].decode(), "replace") if declared else data)
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    return root if root.tag.lower() == "annotation" else None


def _number(text: str | None) -> float:
    return as_number((text or "").replace(",", "."))


def _size_px(root: ElementTree.Element, path: str) -> tuple[float, float]:
    size = root.find("size")
    if size is not None:
        width, height = _number(size.findtext("width")), _number(size.findtext("height"))
        if width > 0 and height > 0:
            return width, height
    with SIZING_TURN:
        width, height = image_sizes_px([_image_of(path)])[:, 0]
    return width, height


def _image_of(path: str) -> str:
    xml = Path(path)
    folders = (xml.parent, xml.parent.parent / "JPEGImages", xml.parent.parent / "images")
    # Trying each suffix, since listing a folder for every file would take quadratic time.
    suffixes = ["jpg", *sorted(IMAGE_SUFFIXES)]
    names = [
        f"{xml.stem}.{case(suffix)}" for case in (str.lower, str.upper, str.title) for suffix in suffixes
    ]
    return next(filter(os.path.isfile, (f"{folder}/{name}" for name in names for folder in folders)), "")
