"""A config for each family and rule, and datasets of the kinds that mislead a fit."""

import json
from pathlib import Path

import numpy as np

from support import ROOT, module, put

SIDE_PX = 640
YOLO_ROWS = [
    [(10, 13), (16, 30), (33, 23)],
    [(30, 61), (62, 45), (59, 119)],
    [(116, 90), (156, 198), (373, 326)],
]
CFG = (ROOT / "examples/darknet/small.cfg").read_text().replace("=416", f"={SIDE_PX}")


def yolov5(rows=YOLO_ROWS, finest_stride_px=8):
    last = finest_stride_px.bit_length() - 2 + (3 if isinstance(rows, int) else len(rows))
    anchors = rows if isinstance(rows, int) else [np.ravel(row).tolist() for row in rows]
    inputs = list(range(finest_stride_px.bit_length() - 2, last))
    backbone = "  - [-1, 1, Conv, [16, 3, 2]]\n" * last
    return (
        f"nc: 1\nanchors: {anchors}\nbackbone:\n{backbone}head:\n  - [{inputs}, 1, Detect, [nc, anchors]]\n"
    )


def mmdet(head, assigner, **generator):
    model = {
        "type": "Detector",
        "bbox_head": {"type": head, "anchor_generator": {"type": "AnchorGenerator", **generator}},
        "train_cfg": {"assigner": {"type": "MaxIoUAssigner", **assigner}},
    }
    pipeline = [{"type": "Resize", "scale": (SIDE_PX, SIDE_PX), "keep_ratio": True}]
    loader = {"dataset": {"type": "CocoDataset", "pipeline": pipeline}}
    return f"model = {model}\ntrain_dataloader = {loader}\n"


RATIOS, P3_TO_P7 = [0.5, 1.0, 2.0], [8, 16, 32, 64, 128]
AT_HALF = {"pos_iou_thr": 0.5, "min_pos_iou": 0}
CONFIGS = {
    "yolov3.cfg": CFG,
    "yolov4.cfg": CFG.replace("ignore_thresh=.7", "ignore_thresh=.7\niou_thresh=0.213"),
    "yolov5.yaml": yolov5(),
    "retinanet.py": mmdet(
        "RetinaHead", AT_HALF, octave_base_scale=4, scales_per_octave=3, ratios=RATIOS, strides=P3_TO_P7
    ),
    "rpn.py": mmdet(
        "RPNHead",
        {"pos_iou_thr": 0.7, "min_pos_iou": 0.3},
        scales=[8],
        ratios=RATIOS,
        strides=[4, 8, 16, 32, 64],
    ),
    "atss.py": mmdet(
        "ATSSHead", {"type": "ATSSAssigner", "topk": 9}, scales=[8], ratios=[1.0], strides=P3_TO_P7
    ),
    "ssd.py": mmdet(
        "SSDHead",
        AT_HALF,
        type="SSDAnchorGenerator",
        scale_major=False,
        strides=[8, 16, 32, 64, 128, 256],
        min_sizes=[20, 51, 133, 215, 296, 378],
        max_sizes=[51, 133, 215, 296, 378, 460],
        ratios=[[2], [2, 3], [2, 3], [2, 3], [2], [2]],
    ),
    "yolov3.py": mmdet(
        "YOLOV3Head", AT_HALF, type="YOLOAnchorGenerator", base_sizes=YOLO_ROWS[::-1], strides=[32, 16, 8]
    ),
}


def config(name):
    if name.endswith(".py"):
        module("mmengine")
    return put(name, CONFIGS[name])


def scenes(rng, *kinds, per_image=4, spread=0.2):
    """Images as rows of class, x, y, w, h in pixels. Each kind is a class: (w, h, boxes)."""
    classes = rng.permutation(np.repeat(np.arange(len(kinds)), [count for *_, count in kinds]))
    wh_px = np.array(kinds)[classes, :2] * np.exp(rng.normal(0, spread, (len(classes), 2)))
    wh_px = wh_px.clip(0.5, SIDE_PX - 1)
    rows = np.column_stack([classes, rng.random(wh_px.shape) * (SIDE_PX - wh_px), wh_px])
    return [rows[start : start + per_image] for start in range(0, len(rows), per_image)]


def copies(rng, images, times, jitter_px=1.0, flips=False):
    """As video frames or an augmented export would hold them."""
    made = []
    for image in images * times:
        image = image + rng.uniform(-jitter_px, jitter_px, image.shape) * [0, 1, 1, 1, 1]
        if flips and rng.random() < 0.5:
            image[:, 1] = SIDE_PX - image[:, 1] - image[:, 3]
        made.append(image)
    return made


def saved(images, path="boxes.json"):
    rows = [(number, *row) for number, image in enumerate(images) for row in image.tolist()]
    coco = {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": SIDE_PX, "height": SIDE_PX}
            for n in range(len(images))
        ],
        "annotations": [
            {"id": n, "image_id": image, "category_id": int(label), "bbox": box}
            for n, (image, label, *box) in enumerate(rows)
        ],
        "categories": [{"id": n, "name": f"kind{n}"} for n in sorted({int(row[1]) for row in rows})],
    }
    return put(Path(path), json.dumps(coco))


def _size(rng, low_px, high_px, aspect=2.0):
    size_px, root = np.exp(rng.uniform(*np.log([low_px, high_px]))), aspect ** rng.uniform(-0.5, 0.5)
    return size_px * root, size_px / root


def _thin(rng):
    return tuple(rng.permutation([rng.uniform(100, 500), rng.uniform(6, 14)]))


DATASETS = {
    "tiny": lambda rng: scenes(rng, (*_size(rng, 6, 12), 600)),
    "unlearnable": lambda rng: scenes(rng, (*_size(rng, 1.2, 1.5, 1), 500), (*_size(rng, 9, 90), 100)),
    "large": lambda rng: scenes(rng, (*_size(rng, 300, 450), 300), per_image=1),
    "thin": lambda rng: scenes(rng, (*_thin(rng), 600)),
    "two clusters": lambda rng: scenes(rng, (*_size(rng, 8, 20, 4), 400), (*_size(rng, 120, 300, 4), 300)),
    "rare class": lambda rng: scenes(rng, (*_thin(rng), 2500), (*_size(rng, 40, 300, 4), 22)),
    "copies": lambda rng: copies(rng, scenes(rng, (*_thin(rng), 32)), 30, 0.5, flips=True),
    "few boxes": lambda rng: scenes(rng, (*_size(rng, 8, 300, 9), 24)),
}
