"""Detectron2's Faster R-CNN on an ImageNet ResNet-18, with neck and heads slimmed for a CPU.

Anchors, matchers, losses, NMS and the mapper (resize and flip) are those of the zoo's config.
"""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import torch
import yaml
from detectron2 import model_zoo
from detectron2.config import CfgNode, get_cfg
from detectron2.data import DatasetMapper
from detectron2.data.datasets import load_coco_json
from detectron2.modeling import build_model
from detectron2.utils.events import EventStorage

from detectors import Anchors, Detector
from detectors.training import batches, seed_everything, train_plainly

CHANNELS, BATCH_IMAGES = 64, 1
# From torchvision's names for a ResNet's weights to Detectron2's.
RENAMED = {
    r"^(conv1|bn1)": r"stem.\1",
    r"layer(\d)": lambda found: f"res{int(found[1]) + 1}",
    r"bn(\d)": r"conv\1.norm",
    r"downsample\.0": "shortcut",
    r"downsample\.1": "shortcut.norm",
}


class FasterRCNN(Detector):
    """`SIZES` and `ASPECT_RATIOS` are the anchor generator's."""

    short_steps = 300

    def write_config(self, anchors: Anchors | None = None) -> Path:
        model = {
            "DEVICE": "cpu",
            "PIXEL_MEAN": [123.675, 116.28, 103.53],
            "PIXEL_STD": [58.395, 57.12, 57.375],
            "RESNETS": {"DEPTH": 18, "RES2_OUT_CHANNELS": 64},
            "FPN": {"OUT_CHANNELS": CHANNELS, "NORM": "GN"},
            # A quarter or so of the stock counts, which are meant for five times the pixels.
            "RPN": {"PRE_NMS_TOPK_TRAIN": 500, "POST_NMS_TOPK_TRAIN": 300, "POST_NMS_TOPK_TEST": 300},
            "ROI_HEADS": {"NUM_CLASSES": len(self.train.names), "BATCH_SIZE_PER_IMAGE": 128},
            "ROI_BOX_HEAD": {"FC_DIM": 256},
            "ANCHOR_GENERATOR": anchors or {},
        }
        sizes = dict.fromkeys(["MAX_SIZE_TRAIN", "MIN_SIZE_TEST", "MAX_SIZE_TEST"], self.input_px)
        config = {
            "_BASE_": model_zoo.get_config_file("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"),
            "MODEL": model,
            "INPUT": {**sizes, "MIN_SIZE_TRAIN": [self.input_px], "FORMAT": "RGB"},
        }
        path = self.work / "model.yaml"
        path.write_text(yaml.safe_dump(config))
        return path

    def read_anchors(self, config: Path) -> Anchors:
        return {key: _loaded(config).MODEL.ANCHOR_GENERATOR[key] for key in ("SIZES", "ASPECT_RATIOS")}

    def usual_anchors(self) -> Anchors:
        """There is no tool, so people keep the stock ones."""
        return self.read_anchors(self.write_config())

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        seed_everything(seed)
        cfg = _loaded(self.write_config(anchors))
        model = self._pretrained(cfg)
        train, val = (load_coco_json(s.coco_json, s.coco_json.parent) for s in (self.train, self.val))
        mapper, order = DatasetMapper(cfg, is_train=True), batches(len(train), BATCH_IMAGES, steps, seed)
        with EventStorage():
            train_plainly(
                model,
                model.backbone.bottom_up,
                lambda batch: model([mapper(train[index]) for index in batch]),
                order,
            )
        tables = []
        for image in map(DatasetMapper(cfg, is_train=False), val):
            with torch.no_grad():
                found = model.eval()([image])[0]["instances"]
            rows = torch.column_stack([found.pred_boxes.tensor, found.scores, found.pred_classes]).numpy()
            tables.append(np.insert(rows, 0, image["image_id"], axis=1))
        return np.concatenate(tables)

    def _pretrained(self, cfg: CfgNode) -> torch.nn.Module:
        model, tensors = build_model(cfg), {}
        for name, tensor in torch.load(self.weights, weights_only=True).items():
            for old, new in RENAMED.items():
                name = re.sub(old, new, name)
            tensors[name] = tensor
        trunk = model.backbone.bottom_up
        trunk.load_state_dict({name: tensors[name] for name in trunk.state_dict()})
        return model.to(memory_format=torch.channels_last)


def _loaded(config: Path) -> CfgNode:
    cfg = get_cfg()
    cfg.merge_from_file(str(config))
    return cfg
