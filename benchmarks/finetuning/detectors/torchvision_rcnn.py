"""torchvision's Faster R-CNN on an ImageNet ResNet-18, slimmed for a CPU, and patched as a built model.

Anchors, matcher, losses, resize and NMS are torchvision's own. There is no augmentation.
"""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from dataset import Image
from torchvision.io import decode_image
from torchvision.models import detection, resnet18
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import FrozenBatchNorm2d, box_convert

import anchor_plugin
from detectors import Anchors, Detector
from detectors.training import batches, seed_everything, train_plainly

CHANNELS, BATCH_IMAGES = 64, 1


class FasterRCNN(Detector):
    """`sizes` and `aspect_ratios` are the generator's arguments, and a JSON file of them is the config."""

    short_steps = 300

    def write_config(self, anchors: Anchors | None = None) -> Path:
        path = self.work / "anchors.json"
        path.write_text(json.dumps(anchors or _anchors_of(self._pretrained())))
        return path

    def read_anchors(self, config: Path) -> Anchors:
        return json.loads(config.read_text())

    def usual_anchors(self) -> Anchors:
        """There is no tool, so people keep the stock ones."""
        return self.read_anchors(self.write_config())

    def patched_in_script(self) -> Anchors:
        model = self._pretrained()
        anchor_plugin.patch(model, data=self.train.coco_json, force=True)
        return json.loads(json.dumps(_anchors_of(model)))

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        seed_everything(seed)
        model, images = self._pretrained(anchors), self.train.images
        order = batches(len(images), BATCH_IMAGES, steps, seed)
        train_plainly(
            model,
            model.backbone.body,
            lambda batch: model(*zip(*(_item(images[index]) for index in batch))),
            order,
        )
        tables = []
        for image_id, image in enumerate(self.val.images):
            with torch.no_grad():
                [found] = model.eval()([_item(image)[0]])
            rows = torch.column_stack([found["boxes"], found["scores"], found["labels"] - 1]).numpy()
            tables.append(np.insert(rows, 0, image_id, axis=1))
        return np.concatenate(tables)

    def _pretrained(self, anchors: Anchors | None = None) -> torch.nn.Module:
        trunk = resnet18(norm_layer=FrozenBatchNorm2d)
        trunk.load_state_dict(torch.load(self.weights, weights_only=True))
        for layer in (trunk.conv1, trunk.layer1):
            layer.requires_grad_(False)
        layers = {f"layer{n + 1}": str(n) for n in range(4)}
        norm = partial(torch.nn.GroupNorm, 32)
        model = detection.FasterRCNN(
            BackboneWithFPN(trunk, layers, [64, 128, 256, 512], CHANNELS, norm_layer=norm),
            min_size=self.input_px,
            max_size=self.input_px,
            rpn_anchor_generator=anchors and AnchorGenerator(**anchors),
            # A quarter or so of the stock counts, which are meant for five times the pixels.
            rpn_pre_nms_top_n_train=500,
            rpn_post_nms_top_n_train=300,
            rpn_post_nms_top_n_test=300,
            box_batch_size_per_image=128,
            box_head=TwoMLPHead(CHANNELS * 7**2, 256),
            box_predictor=FastRCNNPredictor(256, len(self.train.names) + 1),
        )
        return model.to(memory_format=torch.channels_last)


def _anchors_of(model: torch.nn.Module) -> Anchors:
    return {key: getattr(model.rpn.anchor_generator, key) for key in ("sizes", "aspect_ratios")}


def _item(image: Image) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    corners_px = box_convert(torch.tensor(image.boxes_xywh_px).float(), "xywh", "xyxy")
    target = {"boxes": corners_px, "labels": torch.tensor(image.classes).long() + 1}  # 0 is the background
    return decode_image(str(image.path), "RGB") / 255, target
