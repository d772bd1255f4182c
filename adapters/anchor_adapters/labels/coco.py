"""COCO JSON."""

from __future__ import annotations

import codecs
import os
from collections.abc import Collection
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Union

import msgspec
import numpy as np

from anchor_adapters.files import as_path
from anchor_adapters.labels.dataset import (
    IGNORED,
    OTHER_CLASS,
    Dataset,
    ReadOptions,
    Reason,
    Rows,
    Tallies,
    as_number,
)
from anchor_adapters.labels.images import image_sizes_px
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array

# msgspec reads these annotations at run time, so they are spelled for Python 3.9.
Id = Union[int, float, str, None]

NO_SUCH_IMAGE = Reason("its image_id is not among the images", "add the image, or remove the annotation")
NO_BOX = (np.nan,) * 4


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: Any = ""
    width: Any = 0
    height: Any = 0


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id = None
    bbox: Any = None
    iscrowd: Any = 0
    ignore: Any = 0


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: Any = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(path: Path, options: ReadOptions, classes: Collection[str] | None = None) -> Dataset:
    """Read the boxes of `classes`, or of every class."""
    try:
        data = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=_File)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise AnchorError(
            f"{path}: {error}: expected COCO JSON in UTF-8, with images and annotations"
        ) from error
    notes, count = data.annotations, len(data.annotations)

    def column(name: str) -> list[Any]:
        return list(map(attrgetter(name), notes))

    category_ids = column("category_id")
    names = {_key(id_): f"class {id_}" for id_ in sorted(set(category_ids), key=str)}
    names.update({_key(item.id): str(item.name) for item in data.categories if item.name is not None})
    class_index = _look_up(category_ids, list(names))
    image_index = _look_up(column("image_id"), [_key(image.id) for image in data.images])

    # One more column stands for the missing image.
    image_wh_px = np.array(
        [[*_floats(list(map(attrgetter(side), data.images))), 0] for side in ("width", "height")]
    )
    file_names = [image.file_name for image in data.images]
    unsized = np.flatnonzero(~(np.minimum(*image_wh_px[:, :-1]) > 0))
    if unsized.size:
        image_wh_px[:, unsized] = image_sizes_px(
            [_image_path(path, file_names[number]) for number in unsized]
        )

    boxes = (box if type(box) is list and len(box) == 4 else NO_BOX for box in column("bbox"))
    xywh = _floats(list(chain.from_iterable(boxes))).reshape(count, 4).T

    faults = [(NO_SUCH_IMAGE, image_index == len(data.images))]
    if classes is not None:
        faults.append(
            (OTHER_CLASS, np.array([name not in classes for name in names.values()], bool)[class_index])
        )
    if not options.include_ignored:
        faults.append((IGNORED, (_floats(column("iscrowd")) > 0) | (_floats(column("ignore")) > 0)))
    skipped = Tallies()
    rows = Rows.from_pixels(
        np.vstack([xywh[:2], xywh[:2] + xywh[2:]]),
        image_index,
        class_index,
        image_wh_px,
        lambda row: f"{path}: annotations[{row}]",
    )
    kept = rows.checked(list(names.values()), skipped, faults)
    return Dataset(
        str(path), kept, len(file_names), skipped, image_path=lambda n: _image_path(path, file_names[n])
    )


def _image_path(json_path: Path, file_name: object) -> str:
    """Beside the file, or in the usual folders near it: instances_train2017.json goes with train2017/."""
    split = json_path.stem.rpartition("_")[2]
    folders = [
        home / sub
        for home in (json_path.parent, json_path.parent / "..")
        for sub in ("", split, "images", f"images/{split}")
    ]
    return next(
        (str(found) for folder in folders if os.path.isfile(found := folder / as_path(str(file_name)))), ""
    )


def _key(id_: Id) -> str:
    """Exporters mix 7, 7.0 and "7"."""
    return str(id_).removesuffix(".0")


def _look_up(ids: list[Id], keys: list[str]) -> Array:
    """Each id's place in `keys`, or one past the end."""
    places = dict(zip(keys, range(len(keys))))
    by_id = {id_: places.get(_key(id_), len(keys)) for id_ in set(ids)}
    return np.fromiter(map(by_id.__getitem__, ids), np.intp, len(ids))


def _floats(values: list[Any]) -> Array:
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array([as_number(value) for value in values])
