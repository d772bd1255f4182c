"""The training set of a resolved config."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anchor_adapters.files import as_path, read_lines
from anchor_adapters.labels.coco import read_coco
from anchor_adapters.labels.dataset import OTHER_CLASS, Dataset, ReadOptions, Reason, Tallies
from anchor_adapters.labels.lists import around
from anchor_adapters.labels.voc import read_voc, voc_files
from anchor_adapters.mmdet.live import build_and_read
from anchor_adapters.mmdet.stock_classes import COCO_CLASSES, VOC_CLASSES
from anchor_adapters.mmdet.tree import Tree, kind
from anchor_core.errors import AnchorError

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

    classes = _classes(leaf, {**COCO_STYLE, **VOC_STYLE}[name])
    filters = leaf.get("filter_cfg") or {}
    if name in COCO_STYLE:
        dataset, min_box_px = read_coco(home / written, options, classes), 1
    else:
        folder = home / data_root / (leaf.get("data_prefix") or {}).get("sub_data_root", "")
        files = voc_files(home / written, folder / leaf.get("ann_subdir", "Annotations"))
        dataset = read_voc(str(home / written), files, options, classes)
        min_box_px = 0 if options.include_ignored else filters.get("bbox_min_size") or 0
    if classes is not None and OTHER_CLASS in dataset.skipped and not len(dataset.boxes):
        raise AnchorError(
            f"it expects the classes {_some(classes)}, "
            f"but {dataset.source} has {_some(dataset.boxes.class_names)}: "
            "set `metainfo=dict(classes=(...))` in the training dataset"
        )
    return _filtered(dataset, min_box_px, filters.get("min_size") or 0)


def _classes(leaf: Tree, default: Collection[str] | None) -> Collection[str] | None:
    classes: Any = (leaf.get("metainfo") or {}).get("classes", default)
    if isinstance(classes, str):  # a file of names, or a tuple of one that lacks its comma
        return read_lines(Path(classes)) if os.path.isfile(classes) else [classes]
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
