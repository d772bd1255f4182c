"""Boxes from a dataset object that MMDetection has built."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from anchor_adapters.labels.dataset import IGNORED, Dataset, ReadOptions, Tallies
from anchor_adapters.labels.images import image_sizes_px
from anchor_adapters.labels.rows import Rows
from anchor_adapters.mmdet.loading import one_line
from anchor_adapters.mmdet.tree import Tree, kind
from anchor_core.errors import AnchorError


def build_and_read(leaf: Tree, config: Tree, options: ReadOptions) -> Dataset:
    """For dataset classes that our own readers do not know."""
    try:
        with redirect_stdout(sys.stderr):
            import torch  # noqa: F401  (fail here, before mmengine logs its own complaints)
            from mmengine.registry import DATASETS, init_default_scope
            from mmengine.utils import import_modules_from_strings

            init_default_scope(config.get("default_scope") or "mmdet")
            with _importable_from_here():
                import_modules_from_strings(**config.get("custom_imports") or {"imports": None})
            return read_live(
                DATASETS.build({**leaf, "pipeline": []}), str(leaf.get("ann_file") or kind(leaf)), options
            )
    except Exception as error:  # another project's code, on the user's settings
        what = kind(leaf) + " with `indices`" * (leaf.get("indices") is not None)
        raise AnchorError(
            f"its {what} can be read only through MMDetection, which failed ({one_line(error)}): "
            "use the environment that you train in, or give --data"
        ) from error


@contextmanager
def _importable_from_here() -> Iterator[None]:
    """`custom_imports` often names a module in the working directory."""
    sys.path.append("")
    try:
        yield
    finally:
        sys.path.remove("")


def live_leaves(dataset: Any) -> list[Any]:
    """The datasets inside any wrappers, each once however often training repeats it."""
    inner = getattr(dataset, "datasets", None) or [getattr(dataset, "dataset", None)]
    return [dataset] if inner[0] is None else [leaf for child in inner for leaf in live_leaves(child)]


def read_live(dataset: Any, source: str, options: ReadOptions) -> Dataset:
    found, sizes_px = array("d"), array("d")
    paths: list[str] = []
    # Each record is a fresh copy with all its masks, so none is kept.
    for record in map(dataset.get_data_info, range(len(dataset))):
        for image in record.get("images", [record]):  # videos hold frames
            for item in image.get("instances", []):
                found.fromlist([len(paths), item["bbox_label"], item.get("ignore_flag", 0), *item["bbox"]])
            sizes_px.extend((image.get("width") or 0, image.get("height") or 0))
            paths.append(str(image.get("img_path")))
    table = np.array(found).reshape(-1, 7).T
    image_index, class_index, flagged = table[:3].astype(np.intp)
    image_wh_px = np.array(sizes_px).reshape(-1, 2).T
    unsized = np.flatnonzero(np.minimum(*image_wh_px) <= 0)
    image_wh_px[:, unsized] = image_sizes_px([paths[number] for number in unsized])

    names = list(dataset.metainfo.get("classes") or ())
    names += [f"class {number}" for number in range(len(names), class_index.max(initial=0) + 1)]
    rows = Rows.from_pixels(
        table[3:], image_index, class_index, image_wh_px, lambda row: paths[image_index[row]]
    )
    skipped = Tallies()
    faults = [] if options.include_ignored else [(IGNORED, (flagged > 0) | (class_index < 0))]
    return Dataset(source, rows.checked(names, skipped, faults), len(paths), skipped)
