"""Training torchvision's RetinaNet, on an ImageNet ResNet-18, with anchors in MMDetection's terms.

The two frameworks match boxes alike, and this one needs no compiled extension on a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from dataset import Image, Split
from torch import Tensor
from torchvision.models import resnet18
from torchvision.models.detection import RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou, sigmoid_focal_loss
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from detectors import Anchors
from detectors.lockstep import DEVICE, Learner, as_rgb, train
from detectors.training import batches, seed_everything

CHANNELS, HEAD_CONVS = 64, 2  # slimmed from 256 and 4, for a CPU
BATCH_IMAGES = 4
LEARNING_RATE = 1e-3  # for AdamW: the stock SGD barely starts in so few steps
WARMUP_STEPS = 50
STRIDES_PX = (8, 16, 32, 64, 128)
BACKGROUND, IGNORED = -1, -2  # as the matcher marks them
MEAN, DEVIATION = 0.45, 0.225  # ImageNet's, near enough for each colour


def train_together(
    splits: tuple[Split, Split], input_px: int, weights: Path, arms: Sequence[Anchors], steps: int, seed: int
) -> list[np.ndarray]:
    images, held_out = (split.images for split in splits)
    pixels = [_resized(image, input_px) for image in images]
    learners = []
    for anchors in arms:
        seed_everything(seed)
        model = _pretrained(weights, anchors, len(splits[0].names))
        learners.append(_Learner(model, images, input_px, steps))

    def flipped_batches() -> Iterator[tuple[Tensor, Any]]:
        dice = np.random.default_rng(seed)
        for batch in batches(len(images), BATCH_IMAGES, steps, seed):
            views = [(index, dice.random() < 0.5) for index in batch]
            yield _padded([pixels[i][:, ::-1] if flip else pixels[i] for i, flip in views], input_px), views

    train(learners, flipped_batches())
    squares = _padded([_resized(image, input_px) for image in held_out], input_px)
    return [learner.detect(squares, held_out) for learner in learners]


def _resized(image: Image, input_px: int) -> np.ndarray:
    size_wh_px = (image.size_wh_px * input_px / image.size_wh_px.max()).round().astype(int).tolist()
    return cv2.resize(cv2.imread(str(image.path)), size_wh_px, interpolation=cv2.INTER_AREA)[..., ::-1].copy()


def _padded(pictures: Sequence[np.ndarray], input_px: int) -> Tensor:
    squares = np.full((len(pictures), input_px, input_px, 3), round(255 * MEAN), np.uint8)
    for square, picture in zip(squares, pictures):
        square[: picture.shape[0], : picture.shape[1]] = picture
    return torch.from_numpy(squares).permute(0, 3, 1, 2)


class _Unrounded(AnchorGenerator):
    """MMDetection does not round anchors to whole pixels."""

    def generate_anchors(self, scales: list[float], *rest: Any) -> Tensor:
        return super().generate_anchors([1000 * scale for scale in scales], *rest) / 1000


def _pretrained(weights: Path, anchors: Anchors, classes: int) -> RetinaNet:
    trunk = resnet18()
    trunk.load_state_dict(torch.load(weights, weights_only=True))
    for layer in (trunk.conv1, trunk.bn1, trunk.layer1):  # as the stock config does
        layer.requires_grad_(False)
    layers = {"layer2": "0", "layer3": "1", "layer4": "2"}
    backbone = BackboneWithFPN(trunk, layers, [128, 256, 512], CHANNELS, LastLevelP6P7(CHANNELS, CHANNELS))
    sizes_px = tuple(tuple(base * scale for scale in anchors["scales"]) for base in anchors["base_sizes"])
    generator = _Unrounded(sizes_px, (tuple(anchors["ratios"]),) * len(sizes_px))
    model = RetinaNet(backbone, classes, anchor_generator=generator, detections_per_img=100)
    for branch in (model.head.classification_head, model.head.regression_head):
        branch.conv = branch.conv[:HEAD_CONVS]
    return model


class _Learner(Learner):
    max_gradient_norm = 35

    def __init__(self, model: RetinaNet, images: Sequence[Image], input_px: int, steps: int) -> None:
        self.model = model.to(DEVICE, memory_format=torch.channels_last).train()
        self.images, self.input_px, self.steps = images, input_px, steps
        maps = [torch.empty(1, 1, *[math.ceil(input_px / stride_px)] * 2) for stride_px in STRIDES_PX]
        frame = ImageList(torch.empty(1, 3, input_px, input_px), [(input_px, input_px)])
        [self.anchors_px] = model.anchor_generator(frame, maps)
        per_cell = model.anchor_generator.num_anchors_per_location()[0]
        self.level_counts = [per_cell * each.numel() for each in maps]
        self.optimizer = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.99), weight_decay=0, fused=DEVICE.type == "cuda"
        )
        self.targets = cache(self._targets)  # without scale augmentation an image has only two views

    def forward(self, rgb: Tensor) -> Sequence[Tensor]:
        outputs = self.model.head(list(self.model.backbone((rgb - MEAN) / DEVIATION).values()))
        return outputs["cls_logits"], outputs["bbox_regression"]

    def _targets(self, index: int, is_flipped: bool) -> Tensor:
        """For each anchor that is not background: its number, its class or IGNORED, and four offsets."""
        image = self.images[index]
        if not len(image.classes):
            return torch.zeros(0, 6)
        scale = self.input_px / image.size_wh_px.max()
        corners_px = torch.tensor(image.boxes_xywh_px * scale, dtype=torch.float32)
        if is_flipped:
            corners_px[:, 0] = round(image.size_wh_px[0] * scale) - corners_px[:, 0] - corners_px[:, 2]
        corners_px[:, 2:] += corners_px[:, :2]
        owner = self.model.proposal_matcher(box_iou(corners_px, self.anchors_px))
        [number] = torch.where(owner != BACKGROUND)
        box = owner[number].clamp(min=0)
        label = torch.where(owner[number] == IGNORED, IGNORED, torch.tensor(image.classes).float()[box])
        offsets = self.model.box_coder.encode_single(corners_px[box], self.anchors_px[number])
        return torch.column_stack([number, label, offsets])

    def loss(self, outputs: Sequence[Tensor], targets: Any) -> Tensor:
        """The model's own loss, for the whole batch at once so that nothing waits for the GPU."""
        logits, offsets = outputs
        tables = [self.targets(*view) for view in targets]
        rows = torch.cat([torch.nn.functional.pad(table, (1, 0), value=n) for n, table in enumerate(tables)])
        rows = rows.pin_memory().to(DEVICE, non_blocking=True) if logits.is_cuda else rows
        dense = logits.new_full((*logits.shape[:2], 5), BACKGROUND)
        dense[rows[:, 0].long(), rows[:, 1].long()] = rows[:, 2:]
        label = dense[..., :1]
        is_class = (label == torch.arange(logits.shape[2], device=DEVICE)).float()
        class_loss = (sigmoid_focal_loss(logits, is_class) * (label != IGNORED)).sum((1, 2))
        box_loss = ((offsets - dense[..., 1:]).abs() * (label >= 0)).sum((1, 2))
        return ((class_loss + box_loss) / (label >= 0).sum((1, 2)).clamp(min=1)).mean()

    def update(self, step: int) -> None:
        share = min(1, (step + 1) / WARMUP_STEPS) * (1 + math.cos(math.pi * step / self.steps)) / 2
        self.optimizer.param_groups[0]["lr"] = share * LEARNING_RATE
        self.optimizer.step()

    @torch.no_grad()
    def detect(self, squares: Tensor, images: Sequence[Image]) -> np.ndarray:
        self.model.eval()
        parts = [self.forward(as_rgb(batch)) for batch in squares.split(BATCH_IMAGES)]
        logits, offsets = (torch.cat(each).cpu().split(self.level_counts, dim=1) for each in zip(*parts))
        scales = [self.input_px / image.size_wh_px.max() for image in images]
        found = self.model.postprocess_detections(
            {"cls_logits": logits, "bbox_regression": offsets},
            [self.anchors_px.split(self.level_counts)] * len(images),
            [tuple(image.size_wh_px[::-1] * scale) for image, scale in zip(images, scales)],
        )
        tables = [
            np.insert(
                torch.column_stack([each["boxes"] / scale, each["scores"], each["labels"]]).numpy(), 0, n, 1
            )
            for n, (each, scale) in enumerate(zip(found, scales))
        ]
        return np.concatenate(tables)
