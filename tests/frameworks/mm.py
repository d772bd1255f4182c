"""Small training runs of stock MMDetection and MMYOLO configs."""

import copy
import csv
import gzip
import itertools
import json
from pathlib import Path

from support import module, put, put_image, shared

FIVE = {
    "faster_rcnn": "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
    "retinanet": "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py",
    "ssd": "mmdet::ssd/ssdlite_mobilenetv2-scratch_8xb24-600e_coco.py",
    "yolov3": "mmdet::yolo/yolov3_mobilenetv2_8xb24-320-300e_coco.py",
    "yolov5": "mmyolo::yolov5/yolov5_n-v61_syncbn_fast_8xb16-300e_coco.py",
}
RUNS = itertools.count()


def stock(name):
    package, relative = name.split("::")
    return Path(module(package).__file__).parent / ".mim/configs" / relative


def load(path):
    config = module("mmengine").Config.fromfile(str(path))
    module("mmengine.registry").init_default_scope(config.default_scope)
    return config


def real_boxes(name, image_count):
    """Real boxes on blank images, as a COCO file."""
    with gzip.open(shared(f"data/boxes/{name}.csv.gz"), "rt") as file:
        rows = (row for row in csv.DictReader(file) if row["flag"] == "0")
        groups = itertools.islice(itertools.groupby(rows, lambda row: row["image"]), image_count)
        images = [list(group) for _, group in groups]
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "person"}]}
    for number, rows in enumerate(images):
        width, height = int(float(rows[0]["image_w"])), int(float(rows[0]["image_h"]))
        if not Path(file_name := f"{width}x{height}.jpg").exists():
            put_image(file_name, (width, height))
        coco["images"].append({"id": number, "file_name": file_name, "width": width, "height": height})
        for row in rows:
            box = {
                "bbox": [float(row[key]) for key in "xywh"],
                "area": 1,
                "category_id": 1,
                "image_id": number,
            }
            coco["annotations"].append({"id": len(coco["annotations"]), **box})
    return put("real.json", json.dumps(coco))


def without_albumentations(pipeline):
    return [step for step in pipeline if "Albu" not in step["type"]]


def small_config(name, data, path="small.py"):
    """The stock config, shrunk to train for two iterations on the drawn dataset, and written out whole."""
    config = load(stock(FIVE[name]))
    dataset = config.train_dataloader.dataset
    dataset = dataset.get("dataset", dataset)
    steps = without_albumentations(dataset.pipeline)
    config.model.backbone.init_cfg = None
    if name == "faster_rcnn":
        config.model.backbone.depth, config.model.neck.in_channels = 18, [64, 128, 256, 512]
        config.model.train_cfg.rcnn.sampler.num = config.model.test_cfg.rpn.max_per_img = 32
    for step in steps:
        if step.get("scale") == (1333, 800):
            step["scale"] = (256, 192)
    files = {"data_root": str(data), "ann_file": "train.json", "data_prefix": {"img": ""}}
    dataset.update(files, metainfo={"classes": ("word", "line")}, pipeline=steps)
    config.train_dataloader.dataset = dataset
    config.train_dataloader.update(batch_size=2, num_workers=0, persistent_workers=False)
    config.train_dataloader.pin_memory = False
    config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": 2, "val_interval": 99}
    config.val_cfg = config.val_dataloader = config.val_evaluator = config.param_scheduler = None
    config.test_dataloader.update(num_workers=0, persistent_workers=False, pin_memory=False)
    config.test_dataloader.dataset.update(files, metainfo=dataset.metainfo, indices=2, batch_shapes_cfg=None)
    if name != "yolov5":
        del config.test_dataloader.dataset["batch_shapes_cfg"]
    config.test_evaluator = {"type": "DumpResults", "out_file_path": "results.pkl", "_scope_": "mmengine"}
    config.default_hooks.update(checkpoint={"type": "CheckpointHook", "by_epoch": False, "interval": 1})
    config.default_hooks.param_scheduler = {"type": "ParamSchedulerHook"}
    config.custom_hooks = [hook for hook in config.get("custom_hooks", []) if hook["type"] == "EMAHook"]
    config.log_processor.by_epoch, config.log_level, config.randomness = False, "ERROR", {"seed": 0}
    return put(path, config.pretty_text)


def runner(path, work_dir="run", **overrides):
    config = load(path)
    config.merge_from_dict({"work_dir": work_dir, **copy.deepcopy(overrides)})
    if "visualizer" in config:
        config.visualizer.name = f"run{next(RUNS)}"  # or runners in one process share one
    config.experiment_name = f"run{next(RUNS)}"
    return module("mmengine.runner").Runner.from_cfg(config)


def head_of(model):
    return model.rpn_head if hasattr(model, "rpn_head") else model.bbox_head


def sizes_of(generator):
    """A real generator's anchor sizes, finest level first, flattened."""
    levels = sorted(zip(generator.strides, generator.base_anchors), key=lambda level: level[0])
    return [side for _, corners in levels for side in (corners[:, 2:] - corners[:, :2]).flatten().tolist()]


def flat(levels):
    return [side for level in levels for pair in level.anchors_px for side in pair]
