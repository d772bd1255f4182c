"""COCO JSON."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Union

import msgspec
import numpy as np

from anchor_adapters.files import as_path, relative
from anchor_adapters.labels.dataset import MAX_BOXES, Dataset, ReadOptions, Reason, Tallies
from anchor_adapters.labels.folders import HELD_OUT, LABEL_FOLDER, TRAIN, Folder, the_one
from anchor_adapters.labels.foreign import foreign_format, head_of
from anchor_adapters.labels.images import image_sizes_px
from anchor_adapters.labels.rows import IGNORED, OTHER_CLASS, Rows, as_numbers
from anchor_core import AnchorError, Array

# msgspec reads these annotations at run time, so they are spelled for Python 3.9.
Id = Union[int, float, str, None]

NO_SUCH_IMAGE = Reason("its image_id is not among the images", "add the image, or remove the annotation")
NO_AREA = Reason("an `area` of 0", "MMDetection drops such boxes, so set it to width times height")
NO_BOX = (np.nan,) * 4
BATCH_BOXES = 600  # too few objects at a time to start the garbage collector
EXPECTED = "expected COCO JSON in UTF-8, with images and annotations"
MARK = re.compile(r'"(images|annotations|licenses)"\s*:\s*\[|"supercategory"')
NOT_FINITE = re.compile(rb"(?:NaN|-?Infinity)(?=\s*[,\]}])")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: Any = ""
    width: Any = 0
    height: Any = 0


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id = None
    bbox: Any = None
    area: Any = 1
    iscrowd: Any = 0
    ignore: Any = 0


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: Any = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[msgspec.Raw]
    categories: list[_Category] = []


def read_file(path: Path, options: ReadOptions) -> Dataset | None:
    return read_coco(path, options) if path.suffix.lower() == ".json" else None


def read_folder(folder: Folder, options: ReadOptions) -> Dataset | None:
    """Other programs write JSON too, so YOLO text comes first."""
    jsons = [file for file in folder.files(".json") if not HELD_OUT.search(os.path.basename(file))]
    if folder.foreign:  # whose tools leave settings in JSON too
        jsons = list(filter(_looks_like_coco, jsons))
    if not jsons or folder.images_have_text:
        return None
    if any(LABEL_FOLDER.fullmatch(os.path.dirname(label)) for label in folder.training(folder.labels)[:1]):
        return None
    for hint in (TRAIN, re.compile("instances|coco")):
        jsons = [file for file in jsons if hint.search(str(relative(file, folder.path)))] or jsons
    return read_coco(the_one(folder.path, jsons), options)


def files_beside(path: Path) -> list[Path]:
    jsons = (file for file in path.parent.glob("*.[jJ][sS][oO][nN]") if not HELD_OUT.search(file.name))
    return [file for file in jsons if _looks_like_coco(str(file))]


def _looks_like_coco(path: str) -> bool:
    return bool(MARK.search(head_of(path))) and not foreign_format(path)


def read_coco(
    path: Path, options: ReadOptions, classes: Collection[str] | None = None, *, needs_area: bool = False
) -> Dataset:
    """Read the boxes of `classes`, or of every class. With `needs_area`, only those that state an area."""
    try:
        images, names, table = _decode(path)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise AnchorError(f"{path}: {error}: {EXPECTED}") from error
    image_index, class_index, flagged = table[:3].astype(np.int32)
    corners_px = table[3:]
    corners_px[2:] += corners_px[:2]

    # One more column stands for the missing image.
    image_wh_px = np.array([[*as_numbers(_column(images, side)), 0] for side in ("width", "height")])
    files = _column(images, "file_name")
    unsized = np.flatnonzero(~(np.minimum(*image_wh_px[:, :-1]) > 0))
    if unsized.size:
        image_wh_px[:, unsized] = image_sizes_px([_image_path(path, files[number]) for number in unsized])

    faults = [(NO_SUCH_IMAGE, image_index == len(images))]
    if classes is not None:
        faults.append((OTHER_CLASS, np.array([name not in classes for name in names], bool)[class_index]))
    if not options.include_ignored:
        faults.append((IGNORED, flagged & 1 > 0))
    skipped, quirks = Tallies(), Tallies()
    place = f"{path}: annotations"
    rows = Rows.from_pixels(corners_px, image_index, class_index, image_wh_px, lambda row: f"{place}[{row}]")
    has_no_area = (flagged > 1) & (corners_px[2:] > corners_px[:2]).all(axis=0)
    if needs_area:
        faults.append((NO_AREA, has_no_area))
    else:
        quirks.add_where(NO_AREA, has_no_area, rows.place)
    del table, corners_px
    boxes = rows.checked(names, skipped, faults)
    return Dataset(
        str(path), boxes, len(images), skipped, quirks, image_path=lambda n: _image_path(path, files[n])
    )


def _decode(path: Path) -> tuple[list[_Image], list[str], Array]:
    """The images, the class names, and a column of (image, class, flag, x, y, w, h) for each box.

    The flag is 1 for a crowd or ignored box, plus 2 for one with no area.
    Annotations stay text until their batch's turn. As objects, all at once, they take several times the file.
    """
    data = _parse(path)
    if len(data.annotations) > MAX_BOXES:
        raise AnchorError(f"{path}: over {MAX_BOXES:,} boxes, which is our limit: give a part of it")
    image_numbers = {_key(image.id): number for number, image in enumerate(data.images)}
    class_numbers = {key: n for n, key in enumerate(dict.fromkeys(_key(each.id) for each in data.categories))}
    image_of = cache(lambda id_: image_numbers.get(_key(id_), len(data.images)))
    class_of = cache(lambda id_: class_numbers.setdefault(_key(id_), len(class_numbers)))
    table = np.empty((7, len(data.annotations)))
    for start in range(0, len(data.annotations), BATCH_BOXES):
        text = b"[%b]" % b",".join(data.annotations[start : start + BATCH_BOXES])
        notes = msgspec.json.decode(text, type=list[_Annotation])
        boxes = [box if type(box := note.bbox) is list and len(box) == 4 else NO_BOX for note in notes]
        is_ignored = (as_numbers([n.iscrowd for n in notes]) > 0) | (
            as_numbers([n.ignore for n in notes]) > 0
        )
        columns = [
            as_numbers([image_of(note.image_id) for note in notes]),
            as_numbers([class_of(note.category_id) for note in notes]),
            is_ignored + 2 * (as_numbers([note.area for note in notes]) <= 0),
            as_numbers(list(chain.from_iterable(boxes))).reshape(-1, 4).T,
        ]
        table[:, start : start + BATCH_BOXES] = np.vstack(columns)
    named = {_key(each.id): str(each.name) for each in data.categories if each.name is not None}
    return data.images, [named.get(key, f"class {key}") for key in class_numbers], table


def _parse(path: Path) -> _File:
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=_File)
    text = NOT_FINITE.sub(b"null", text)  # Python writes these into JSON, and the trainers read them
    try:
        return msgspec.json.decode(text, type=_File)
    except msgspec.DecodeError as error:
        problem, _, offset = str(error).rstrip(")").partition(" (byte ")
        if not offset.isdecimal():
            raise
        line = text.count(b"\n", 0, int(offset)) + 1
        raise AnchorError(f"{path}:{line}: {problem}: {EXPECTED}") from error


def _column(items: Sequence[object], name: str) -> list[Any]:
    return list(map(attrgetter(name), items))


def _image_path(json_path: Path, file_name: object) -> str:
    """Beside the file, or in the usual folders near it: instances_train2017.json goes with train2017/."""
    split = json_path.stem.rpartition("_")[2]
    homes, subs = (json_path.parent, json_path.parent / ".."), ("", split, "images", f"images/{split}")
    places = (str(home / sub / as_path(str(file_name))) for home in homes for sub in subs)
    return next(filter(os.path.isfile, places), "")


def _key(id_: Id) -> str:
    """Exporters mix 7, 7.0 and "7"."""
    return str(id_).removesuffix(".0")
