"""The boxes of a dataset that is registered in the `DatasetCatalog`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anchor_adapters.detectron2.installed import Catalogs
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats.coco import read_coco
from anchor_adapters.labels.held import Labelled, read_labelled
from anchor_adapters.running import one_line, quietly, seeded
from anchor_core import AnchorError

COCO_LOADER = "register_coco_instances.<locals>.<lambda>"
CORNERS, CORNER_AND_SIZE = 0, 1  # BoxMode's XYXY_ABS and XYWH_ABS


def read_registered(name: str, catalogs: Catalogs, options: ReadOptions) -> Dataset:
    if name not in catalogs.loaders:
        raise AnchorError(
            f"the dataset {name!r:.80} is not registered: give its labels with --data, "
            "or call us in your script once it is"
        )
    load = catalogs.loaders[name]
    if getattr(load, "__qualname__", "") == COCO_LOADER:  # our reader is several times quicker
        json_file = str(catalogs.metadata[name].json_file)
        if os.path.isfile(json_file):
            return read_coco(Path(json_file), options)
        if "://" not in json_file:
            raise AnchorError(f"the labels of {name}, {json_file}, do not exist: give them with --data")
    if not options.runs_code:
        raise AnchorError(f"only running its code would read the dataset {name}: give --data")
    try:
        with catalogs.in_force(), quietly(), seeded():
            records = load()
            classes = getattr(catalogs.metadata.get(name), "thing_classes", ())
            return read_labelled(name, map(_labelled, records), dict(enumerate(map(str, classes))), options)
    except AnchorError:
        raise
    except Exception as error:  # the user's code
        raise AnchorError(f"the dataset {name} could not be read ({one_line(error)}): give --data") from error


def _labelled(record: Mapping[str, Any]) -> Labelled:
    place, rows = str(record.get("file_name", record.get("image_id"))), []
    for box in record.get("annotations", ()):
        if box["bbox_mode"] not in (CORNERS, CORNER_AND_SIZE) or len(box["bbox"]) != 4:
            raise AnchorError(f"{place}: its boxes are rotated or relative: give XYXY_ABS or XYWH_ABS")
        x, y, right, bottom = map(float, box["bbox"])
        if box["bbox_mode"] == CORNER_AND_SIZE:
            right, bottom = x + right, y + bottom
        rows.append((box["category_id"], box.get("iscrowd", 0), x, y, right, bottom))
    return Labelled(place, record.get("width"), record.get("height"), rows)
