"""The training set of a resolved config: by our own readers, or from a dataset that MMDetection built."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anchor_adapters.files import as_path, read_lines
from anchor_adapters.labels.dataset import Dataset, ReadOptions, Reason, Tallies
from anchor_adapters.labels.formats.coco import read_coco
from anchor_adapters.labels.formats.voc import read_voc, voc_files
from anchor_adapters.labels.held import Labelled, read_labelled
from anchor_adapters.labels.lists import around
from anchor_adapters.labels.rows import OTHER_CLASS
from anchor_adapters.mmdet import version2
from anchor_adapters.mmdet.building import build_dataset
from anchor_adapters.mmdet.tree import WRITTEN, Tree, kind, walk
from anchor_adapters.running import one_line, quietly
from anchor_core import AnchorError

COCO_CLASSES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
    "surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
    "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,"
    "mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,"
    "teddy bear,hair drier,toothbrush"
).split(",")
VOC_CLASSES = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,person,"
    "pottedplant,sheep,sofa,train,tvmonitor"
).split(",")
# With the classes that apply when `metainfo` names none. None means all that the file has.
COCO_STYLE: dict[str, Collection[str] | None] = {
    **dict.fromkeys(["CocoDataset", "YOLOv5CocoDataset"], COCO_CLASSES),
    **dict.fromkeys("CityscapesDataset DeepFashionDataset Objects365V1Dataset Objects365V2Dataset".split()),
    **dict.fromkeys("LVISDataset LVISV05Dataset LVISV1Dataset V3DetDataset iSAIDDataset".split()),
}
VOC_STYLE = {"VOCDataset": VOC_CLASSES, "YOLOv5VOCDataset": VOC_CLASSES, "XMLDataset": None}
FILTERED = Reason("under the config's size filters")


def leaves(dataset: Tree, after: Sequence[Tree] = ()) -> Iterator[tuple[Tree, list[Tree]]]:
    """The datasets inside any wrappers, each with its whole pipeline."""
    pipeline = [*(dataset.get("pipeline") or []), *after]
    inner = dataset.get("datasets") or dataset.get("dataset")
    if not inner:
        yield dataset, pipeline
    for child in [inner] if isinstance(inner, dict) else inner or []:
        yield from leaves(child, pipeline)


def read_leaf(leaf: Tree, config_path: Path, config: Tree, options: ReadOptions) -> Dataset:
    name = kind(leaf)
    if (name not in COCO_STYLE and name not in VOC_STYLE) or leaf.get("indices") is not None:
        return build_and_read(leaf, config, options)
    data_root = as_path(str(leaf.get("data_root") or ""))
    written = data_root / as_path(str(leaf.get("ann_file", "")))
    # MMDetection takes relative paths from the folder it runs in, which we may not be in.
    home = next((root for root in [Path(), *around(config_path)] if (root / written).is_file()), None)
    if home is None:
        raise AnchorError(
            f"its training annotations {written} do not exist: correct the path, or give --data"
        )

    stock_classes, count = {**COCO_STYLE, **VOC_STYLE}[name], class_count(config)
    # 2.x insists that the counts agree, so its users have edited the list in its source.
    is_edited = WRITTEN in leaf and not leaf["metainfo"] and stock_classes and count
    is_edited = is_edited and count != len(stock_classes or ())
    classes = _classes(leaf, None if is_edited else stock_classes, home)
    setting = "classes=(...)" if WRITTEN in leaf else "metainfo=dict(classes=(...))"
    filters = leaf.get("filter_cfg") or {}
    if name in COCO_STYLE:
        dataset, min_box_px = read_coco(home / written, options, classes, needs_area=True), 1
    else:
        folder = home / data_root / (leaf.get("data_prefix") or {}).get("sub_data_root", "")
        files = voc_files(home / written, folder / leaf.get("ann_subdir", "Annotations"))
        dataset = read_voc(str(home / written), files, options, classes)
        min_box_px = 0 if options.include_ignored else filters.get("bbox_min_size") or 0
    if classes is not None and OTHER_CLASS in dataset.skipped and not len(dataset.boxes):
        raise AnchorError(
            f"it expects the classes {_some(classes)}, "
            f"but {dataset.source} has {_some(dataset.boxes.class_names)}: "
            f"set `{setting}` in the training dataset"
        )
    if is_edited and count not in (len(dataset.boxes.class_names), len(dataset.boxes.class_counts())):
        raise AnchorError(
            f"its model has {count} classes, but {dataset.source} has "
            f"{_some(dataset.boxes.class_names)}: set `{setting}` in the training dataset"
        )
    return _filtered(dataset, min_box_px, filters.get("min_size") or 0)


def class_count(config: Tree) -> int | None:
    heads = [node for path, node in walk(config.get("model")) if "bbox_head" in path]
    return next((head["num_classes"] for head in heads if "num_classes" in head), None)


def _classes(leaf: Tree, default: Collection[str] | None, home: Path) -> Collection[str] | None:
    classes: Any = (leaf.get("metainfo") or {}).get("classes", default)
    if isinstance(classes, str):  # a file of names, or a tuple of one that lacks its comma
        return read_lines(home / classes) if os.path.isfile(home / classes) else [classes]
    return classes and list(classes)


def _filtered(dataset: Dataset, min_box_px: float, min_image_px: float) -> Dataset:
    boxes = dataset.boxes
    side_px = np.minimum(*(boxes.wh_share * boxes.image_wh_px)).round(1)
    dropped = (side_px < min_box_px) | (np.minimum(*boxes.image_wh_px) < min_image_px)
    skipped = Tallies(dataset.skipped)
    skipped.add_where(FILTERED, dropped, lambda _: dataset.source)
    return replace(dataset, boxes=boxes.take(np.flatnonzero(~dropped)), skipped=skipped)


def _some(names: Collection[str]) -> str:
    return ", ".join(map(repr, list(names)[:6])) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def numbered(datasets: list[Dataset]) -> list[Dataset]:
    """With each box's dataset, so that it goes through that dataset's pipeline."""
    if len(datasets) == 1:
        return datasets
    return [
        replace(each, boxes=replace(each.boxes, dataset_index=np.full(len(each.boxes), number, np.int16)))
        for number, each in enumerate(datasets)
    ]


def build_and_read(leaf: Tree, config: Tree, options: ReadOptions) -> Dataset:
    """For dataset classes that our own readers do not know."""
    if not options.runs_code:
        raise AnchorError(f"only running its code would read its {kind(leaf)}: give the labels with --data")
    try:
        with quietly():
            dataset = build_dataset(leaf.get(WRITTEN) or {**leaf, "pipeline": []}, config)
            return read_live(dataset, str(leaf.get("ann_file") or kind(leaf)), options)
    except Exception as error:  # another project's code, on the user's settings
        what = kind(leaf) if leaf.get("indices") is None else f"{kind(leaf)} with `indices`"
        raise AnchorError(
            f"its {what} can be read only through MMDetection, which failed ({one_line(error)}): "
            "use the environment that you train in, or give --data"
        ) from error


def live_leaves(dataset: Any) -> list[Any]:
    """The datasets inside any wrappers, each once however often training repeats it."""
    inner = getattr(dataset, "datasets", None) or [getattr(dataset, "dataset", None)]
    return [dataset] if inner[0] is None else [leaf for child in inner for leaf in live_leaves(child)]


def read_live(dataset: Any, source: str, options: ReadOptions) -> Dataset:
    is_old = not hasattr(dataset, "get_data_info")
    records = version2.records(dataset) if is_old else map(dataset.get_data_info, range(len(dataset)))
    images = (image for record in records for image in record.get("images", [record]))  # videos hold frames
    names = (dataset.CLASSES if is_old else dataset.metainfo.get("classes")) or ()
    return read_labelled(source, map(_labelled, images), dict(enumerate(names)), options)


def _labelled(image: Tree) -> Labelled:
    rows = (
        (box["bbox_label"], box.get("ignore_flag", 0), *box["bbox"]) for box in image.get("instances", [])
    )
    return Labelled(str(image.get("img_path")), image.get("width"), image.get("height"), rows)
