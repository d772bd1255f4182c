"""MMDetection 2.x's datasets and pipelines, restated in 3.x's terms, which are the ones that we read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from anchor_adapters.mmdet.tree import WRITTEN, Tree, kind, pair
from anchor_core import AnchorError

OWN_KEYS = ("data", "lr_config", "optimizer_config", "log_config", "checkpoint_config")
MIN_IMAGE_PX = 32
# These are (height, width) in 2.x, and (width, height) in 3.x.
TURNED = {"Pad": "size", "Mosaic": "img_scale", "RandomAffine": "border", "RandomCrop": "crop_size"}
PER_FILE_KEYS = ("ann_file", "img_prefix", "seg_prefix", "proposal_file")


@cache
def has_old_mmcv() -> bool:
    """Whether this is a 2.x environment. Importing mmcv to ask would import torch."""
    spec = find_spec("mmcv")
    return bool(spec and spec.origin and Path(spec.origin).with_name("runner").is_dir())


def is_version2(config: Tree) -> bool:
    """A config that was moved to 3.x often keeps some of its old keys."""
    has_own_keys = any(isinstance(config.get(key), dict) for key in OWN_KEYS)
    has_loader = any((config.get(f"{use}_dataloader") or {}).get("dataset") for use in ("train", "test"))
    return (has_own_keys or not has_loader) if has_old_mmcv() else (has_own_keys and not has_loader)


def dataset(config: Tree, split: str) -> Tree | None:
    written = (config.get("data") or {}).get(split)
    return _dataset(written) if written else None


def records(dataset: Any) -> Iterator[Tree]:
    """Of a dataset that MMDetection built."""
    for number, image in enumerate(dataset.data_infos):
        notes = dataset.get_ann_info(number)
        boxes = [{"bbox": box, "bbox_label": label} for box, label in zip(notes["bboxes"], notes["labels"])]
        path = Path(dataset.img_prefix or "", image.get("filename", ""))
        yield {**image, "img_path": path, "instances": boxes}


def _dataset(written: Any) -> Tree:
    if isinstance(written, (list, tuple)):
        return {"datasets": [_dataset(each) for each in written]}
    pipeline = _transform(written.get("pipeline") or [])
    if inner := written.get("datasets") or written.get("dataset"):
        return {"dataset": _dataset(inner), "pipeline": pipeline}
    if isinstance(written.get("ann_file"), (list, tuple)):
        return _dataset(list(_per_file(written)))
    return {
        **{key: written[key] for key in ("type", "data_root", "ann_file", "ann_subdir") if key in written},
        "data_prefix": {"sub_data_root": written.get("img_prefix") or ""},
        "metainfo": {"classes": written["classes"]} if written.get("classes") else {},
        "filter_cfg": {"min_size": MIN_IMAGE_PX, "bbox_min_size": written.get("min_size")},
        "pipeline": pipeline,
        WRITTEN: {**written, "pipeline": []},
    }


def _per_file(written: Tree) -> Iterator[Tree]:
    shared = {key: value for key, value in written.items() if key != "separate_eval"}
    listed = [key for key in PER_FILE_KEYS if isinstance(written.get(key), (list, tuple))]
    for number in range(len(written["ann_file"])):
        yield {**shared, **{key: written[key][number] for key in listed}}


def _transform(written: Any) -> Any:
    if isinstance(written, (list, tuple)):
        return [_transform(each) for each in written]
    name = kind(written)
    if name == "Resize":
        return {**_resize(written), "keep_ratio": written.get("keep_ratio", True), WRITTEN: written}
    if name == "MultiScaleFlipAug":  # only tests use it, and it gives its size to the Resize inside
        return _transform([{**each, "img_scale": written.get("img_scale")} for each in written["transforms"]])
    if name in ("AutoAugment", "Compose"):
        key = "policies" if name == "AutoAugment" else "transforms"
        return {**written, key: _transform(written[key])}
    is_turned = name in TURNED and not written.get("crop_type", "").endswith("_range")
    if is_turned and written.get(TURNED[name]):
        written = {**written, TURNED[name]: pair(written[TURNED[name]])[::-1]}
    if name == "RandomAffine" and not written.get("skip_filter", True):
        return {"min_area_ratio": 0.2, **written, "type": "YOLOv5RandomAffine", WRITTEN: written}
    return written


def _resize(written: Tree) -> Tree:
    scales = written.get("img_scale")
    if not scales:
        raise AnchorError("the training pipeline's Resize has no `img_scale`, which 2.x needs: add it")
    scales = scales if isinstance(scales[0], (list, tuple)) else [scales]
    if written.get("ratio_range"):
        return {"type": "RandomResize", "scale": scales[0], "ratio_range": written["ratio_range"]}
    if len(scales) == 1:
        return {"type": "Resize", "scale": scales[0]}
    if written.get("multiscale_mode", "range") == "value":
        return {"type": "RandomChoiceResize", "scales": scales}
    if len(scales) > 2:
        raise AnchorError("Resize has over two sizes, which is no range: add `multiscale_mode='value'`")
    longs, shorts = sorted(map(max, scales)), sorted(map(min, scales))
    return {"type": "RandomResize", "scale": list(zip(longs, shorts))}
