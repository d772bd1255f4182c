"""A stand-in for Darknet: YOLOv3's matching, loss, decoding and crop jitter on a ResNet-18 with an FPN."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from tiles import INPUT_PX, Split, Tile
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18
from torchvision.ops import batched_nms, box_convert, box_iou
from training import MIN_SCORE, Detector, forward_bf16

STRIDES_PX = (8, 16, 32)
NECK_CHANNELS = 64
NMS_IOU = 0.45
IMAGENET_MEAN = torch.tensor([123.675, 116.28, 103.53]).view(3, 1, 1)
IMAGENET_STD = torch.tensor([58.395, 57.12, 57.375]).view(3, 1, 1)


def _block(in_channels: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(in_channels, NECK_CHANNELS, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(NECK_CHANNELS), nn.LeakyReLU(0.1))


class Network(nn.Module):
    """Gives (image, slot, field). Slots: level, row, column, anchor. Fields: x, y, w, h, object, classes."""

    def __init__(self, anchor_counts: list[int], classes: int, resnet18_weights: Path) -> None:
        super().__init__()
        resnet = resnet18()
        resnet.load_state_dict(torch.load(resnet18_weights, weights_only=True))
        # The high-resolution layers cost the most to train and need it the least.
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool, resnet.layer1)
        self.stem.requires_grad_(False)
        self.stages = nn.ModuleList([resnet.layer2, resnet.layer3, resnet.layer4])
        self.laterals = nn.ModuleList(_block(channels, 1) for channels in (128, 256, 512))
        self.fields = 5 + classes
        self.heads = nn.ModuleList(self._head(count) for count in anchor_counts)

    def _head(self, anchor_count: int) -> nn.Module:
        output = nn.Conv2d(NECK_CHANNELS, anchor_count * self.fields, 1)
        nn.init.normal_(output.weight, std=0.01)
        nn.init.zeros_(output.bias)
        # Otherwise much of a short run goes into learning that most slots are empty.
        output.bias.data[4 :: self.fields] = -5
        return nn.Sequential(_block(NECK_CHANNELS, 3), _block(NECK_CHANNELS, 3), output)

    def forward(self, rgb: Tensor) -> Tensor:
        features = self.stem((rgb - IMAGENET_MEAN) / IMAGENET_STD)
        pyramid = []
        for stage, lateral in zip(self.stages, self.laterals):
            features = stage(features)
            pyramid.append(lateral(features))
        for level in (1, 0):
            pyramid[level] = pyramid[level] + functional.interpolate(pyramid[level + 1], scale_factor=2)
        maps = [head(features).permute(0, 2, 3, 1) for head, features in zip(self.heads, pyramid)]
        return torch.cat([output.reshape(len(rgb), -1, self.fields) for output in maps], 1).float()


def jittered(tile: Tile, jitter: float) -> tuple[Tensor, Tensor, Tensor]:
    """Move each edge by up to `jitter` of the side, stretch back and maybe mirror, like AlexeyAB's fork."""
    left, top, right, bottom = np.random.uniform(-jitter, jitter, 4) * INPUT_PX
    zoom = INPUT_PX / (INPUT_PX - np.array([left + right, top + bottom]))
    shift_px = -zoom * [left, top]
    # OpenCV counts from pixel centres, and boxes from pixel corners.
    matrix = np.column_stack([np.diag(zoom), shift_px + (zoom - 1) / 2])
    rgb = tile.read_rgb()
    rgb = cv2.warpAffine(rgb, matrix, (INPUT_PX, INPUT_PX), borderValue=cv2.mean(rgb))
    boxes = (tile.boxes_xyxy_px * np.tile(zoom, 2) + np.tile(shift_px, 2)).clip(0, INPUT_PX)
    if np.random.rand() < 0.5:
        rgb = cv2.flip(rgb, 1)
        boxes[:, [0, 2]] = INPUT_PX - boxes[:, [2, 0]]
    kept = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 1
    image = torch.from_numpy(rgb).permute(2, 0, 1).float()
    return image, torch.from_numpy(boxes[kept]).float(), torch.from_numpy(tile.classes[kept])


class StandIn(Detector):
    learning_rate = 1e-3

    def __init__(
        self,
        anchors_px: list[np.ndarray],
        split: Split,
        resnet18_weights: Path,
        *,
        jitter: float,
        ignore_iou: float,
    ) -> None:
        super().__init__()
        self.network = Network([len(level) for level in anchors_px], len(split.categories), resnet18_weights)
        self.tiles, self.jitter, self.ignore_iou = split.tiles, jitter, ignore_iou
        self.anchors_px = torch.tensor(np.concatenate(anchors_px)).float()

        slots, layout = [], []
        for stride, level in zip(STRIDES_PX, anchors_px):
            layout += [(stride, len(slots) + index, len(level)) for index in range(len(level))]
            cells = range(INPUT_PX // stride)
            slots += [(column, row, *anchor, stride) for row in cells for column in cells for anchor in level]
        self.slot_cell, self.slot_anchor_px, self.slot_stride_px = torch.tensor(slots).float().split(2, dim=1)
        self.anchor_stride_px, self.anchor_first_slot, self.anchor_slots_per_cell = torch.tensor(layout).T

    def loss(self, tile_indices: Sequence[int]) -> Tensor:
        images, boxes, classes = zip(*(jittered(self.tiles[index], self.jitter) for index in tile_indices))
        outputs = forward_bf16(self.network, torch.stack(images))
        return torch.stack([self._image_loss(*image) for image in zip(outputs, boxes, classes)]).mean()

    def detect(self, rgb: Tensor) -> Tensor:
        output = forward_bf16(self.network, rgb)[0]
        scores = output[:, 4:5].sigmoid() * output[:, 5:].sigmoid()
        slots, classes = torch.nonzero(scores > MIN_SCORE, as_tuple=True)
        boxes, scores = self._decode(output)[slots].clamp(0, INPUT_PX), scores[slots, classes]
        return torch.column_stack([boxes, scores, classes])[batched_nms(boxes, scores, classes, NMS_IOU)]

    def _decode(self, output: Tensor) -> Tensor:
        centres_px = (self.slot_cell + output[:, :2].sigmoid()) * self.slot_stride_px
        sizes_px = self.slot_anchor_px * output[:, 2:4].exp()
        return torch.cat([centres_px - sizes_px / 2, centres_px + sizes_px / 2], 1)

    def _match(self, centres_px: Tensor, sizes_px: Tensor) -> Tensor:
        """Give each box one slot: its best anchor by centred IoU, in the cell of its centre."""
        overlap = torch.minimum(sizes_px[:, None], self.anchors_px).prod(2)
        best = (overlap / (sizes_px.prod(1, keepdim=True) + self.anchors_px.prod(1) - overlap)).argmax(1)
        stride_px = self.anchor_stride_px[best]
        column, row = (centres_px / stride_px[:, None]).long().T
        cell = row * (INPUT_PX // stride_px) + column
        return self.anchor_first_slot[best] + cell * self.anchor_slots_per_cell[best]

    def _image_loss(self, output: Tensor, boxes_xyxy_px: Tensor, classes: Tensor) -> Tensor:
        """The loss whose gradients are the deltas of Darknet's [yolo] layer."""
        cross_entropy = nn.BCEWithLogitsLoss(reduction="none")
        centres_px, sizes_px = box_convert(boxes_xyxy_px, "xyxy", "cxcywh").split(2, dim=1)
        slots = self._match(centres_px, sizes_px)
        matched = output[slots]

        offsets = centres_px / self.slot_stride_px[slots] - self.slot_cell[slots]
        log_sizes = (sizes_px / self.slot_anchor_px[slots]).log()
        errors = cross_entropy(matched[:, :2], offsets) + (matched[:, 2:4] - log_sizes).square() / 2
        box_loss = errors * (2 - sizes_px.prod(1, keepdim=True) / INPUT_PX**2)
        class_loss = cross_entropy(matched[:, 5:], torch.eye(output.shape[1] - 5)[classes])

        is_object = torch.zeros(len(output)).index_fill_(0, slots, 1)
        is_near = (box_iou(self._decode(output.detach()), boxes_xyxy_px) > self.ignore_iou).any(1)
        object_loss = cross_entropy(output[:, 4], is_object)[is_object.bool() | ~is_near]
        return box_loss.sum() + class_loss.sum() + object_loss.sum()
