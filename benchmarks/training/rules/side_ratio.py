"""YOLOv5's rule: the `yolov5` package's nano model from scratch, with its own loader, loss and NMS."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import yaml
import yolov5
from tiles import INPUT_PX, Split, Tile
from training import MIN_SCORE, Detector, forward_bf16, seed_everything
from yolov5.models.yolo import Model
from yolov5.utils.autoanchor import kmean_anchors
from yolov5.utils.dataloaders import LoadImagesAndLabels
from yolov5.utils.general import non_max_suppression
from yolov5.utils.loss import ComputeLoss

PACKAGE = Path(yolov5.__file__).parent
HYPERPARAMETERS = PACKAGE / "data" / "hyps" / "hyp.scratch-low.yaml"
NMS_IOU = 0.6

SUFFIX = ".yaml"
STEPS = 1500
PLUGIN_OPTIONS = ("--imgsz", str(INPUT_PX), "--hyp", str(HYPERPARAMETERS))


def config_text(split: Split, anchors: list | None = None) -> str:
    """`anchors` holds (width, height) pairs for three equal levels, finest first, nested in any way."""
    model = yaml.safe_load((PACKAGE / "models" / "yolov5n.yaml").read_bytes())
    model["nc"] = len(split.categories)
    model["anchors"] = np.reshape(anchors or model["anchors"], (3, -1)).tolist()
    return yaml.safe_dump(model, default_flow_style=None, sort_keys=False)


def usual_text(stock_config: Path, split: Split) -> str:
    """Always refit, although YOLOv5's own training does so only when recall is 0.98 or less."""
    labels = [_yolo_rows(tile) for tile in split.tiles]
    dataset = SimpleNamespace(labels=labels, shapes=np.full((len(labels), 2), INPUT_PX))
    seed_everything(0)
    anchors_px = kmean_anchors(dataset, img_size=INPUT_PX, verbose=False)
    return config_text(split, anchors_px.astype(float).round(1).tolist())


def read_anchors_px(config: Path) -> list[np.ndarray]:
    return [np.reshape(level, (-1, 2)) for level in yaml.safe_load(config.read_text())["anchors"]]


def build(config: Path, split: Split, resnet18_weights: Path) -> Detector:
    return YoloV5(config, split)


class YoloV5(Detector):
    learning_rate = 4e-3

    def __init__(self, config: Path, split: Split) -> None:
        super().__init__()
        hyperparameters = yaml.safe_load(HYPERPARAMETERS.read_bytes())
        # The gains are tuned for 80 classes at 640 px; YOLOv5's training script rescales them likewise.
        hyperparameters["cls"] *= len(split.categories) / 80
        hyperparameters["obj"] *= (INPUT_PX / 640) ** 2
        self.model = Model(str(config))
        self.model.hyp = hyperparameters
        self.criterion = ComputeLoss(self.model)
        self.loader = _cached_loader(split, hyperparameters)

    def loss(self, tile_indices: Sequence[int]) -> torch.Tensor:
        images, targets, *_ = self.loader.collate_fn([self.loader[index] for index in tile_indices])
        outputs = forward_bf16(self.model, images / 255)
        return self.criterion([output.float() for output in outputs], targets)[0]

    def detect(self, rgb: torch.Tensor) -> torch.Tensor:
        # The model decodes boxes itself, and bfloat16 would round them to whole pixels.
        rows = non_max_suppression(self.model(rgb / 255)[0], MIN_SCORE, NMS_IOU, multi_label=True)[0]
        rows[:, :4].clamp_(0, INPUT_PX)
        return rows


def _yolo_rows(tile: Tile) -> np.ndarray:
    low, high = np.hsplit(tile.boxes_xyxy_px.clip(0, INPUT_PX) / INPUT_PX, 2)
    return np.column_stack([tile.classes, (low + high) / 2, high - low])


def _cached_loader(split: Split, hyperparameters: dict[str, float]) -> LoadImagesAndLabels:
    """Load a copy into memory: YOLOv5 wants its own layout, and writes into the dataset it scans."""
    with tempfile.TemporaryDirectory() as folder:
        for index, tile in enumerate(split.tiles):
            shutil.copyfile(tile.path, f"{folder}/{index:06}{tile.path.suffix}")
            np.savetxt(f"{folder}/{index:06}.txt", _yolo_rows(tile), fmt="%g")
        return LoadImagesAndLabels(folder, INPUT_PX, augment=True, hyp=hyperparameters, cache_images="ram")
