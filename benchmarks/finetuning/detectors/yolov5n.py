"""YOLOv5n from COCO weights, with the `yolov5` package's loader, loss, optimiser and NMS."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
import torch
import yaml
import yolov5
from torch import Tensor
from yolov5.models.yolo import Model
from yolov5.utils import autoanchor
from yolov5.utils.dataloaders import LoadImagesAndLabels
from yolov5.utils.general import non_max_suppression
from yolov5.utils.loss import ComputeLoss
from yolov5.utils.torch_utils import smart_optimizer

from anchor_adapters.absorbing import absorb_sigmoid
from detectors import Anchors, Detector
from detectors.checkpoint import read_state_dict
from detectors.lockstep import DEVICE, Learner, as_rgb, train
from detectors.training import batches, seed_everything

PACKAGE = Path(yolov5.__file__).parent
HYP_YAML = PACKAGE / "data/hyps/hyp.scratch-low.yaml"  # the trainer's default, for fine-tuning too
HYP = yaml.safe_load(HYP_YAML.read_bytes())
BATCH_IMAGES = 16
WARMUP_STEPS = 100
MAX_GRADIENT_NORM = 10
MIN_SCORE = 0.001
NMS_IOU = 0.6
MAX_DETECTIONS = 100
PRETRAINED_LAYERS = 24
GREY = 114


class YoloV5n(Detector):
    """`anchors` has a flat row of width,height pixels for each head, finest first.

    With `pretrained_head`, the outputs for box and objectness are COCO's, as when the class count stays.
    With `switch_step`, training starts on the stock anchors, and takes these then as the callback would.
    """

    short_steps = 400

    def write_config(self, anchors: Anchors | None = None) -> Path:
        model = yaml.safe_load((PACKAGE / "models/yolov5n.yaml").read_bytes())
        model.update(anchors=(anchors or model)["anchors"], nc=len(self.train.names))
        config = self.work / "model.yaml"
        config.write_text(yaml.safe_dump(model, default_flow_style=None, sort_keys=False))
        return config

    def read_anchors(self, config: Path) -> Anchors:
        return {"anchors": yaml.safe_load(config.read_bytes())["anchors"]}

    def plugin_options(self) -> list[str]:
        return ["--imgsz", str(self.input_px), "--hyp", str(HYP_YAML)]

    def usual_anchors(self) -> Anchors:
        """AutoAnchor's fit, whether or not its recall test fires."""
        seed_everything(0)
        pairs_px = autoanchor.kmean_anchors(self._loader, img_size=self.input_px, verbose=False)
        return {"anchors": pairs_px.astype(float).round(1).reshape(3, -1).tolist()}

    def autoanchor_fires(self) -> bool:
        model = Model(str(self.write_config()))
        seed_everything(0)
        # The real test decides, and the refit that would follow is only noted.
        with mock.patch.object(autoanchor, "kmean_anchors", return_value=np.ones((1, 2))) as refit:
            autoanchor.check_anchors(self._loader, model, HYP["anchor_t"], self.input_px)
        return refit.called

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        return self.train_together([anchors], steps, seed)[0]

    def train_together(self, arms: Sequence[Anchors], steps: int, seed: int) -> list[np.ndarray]:
        loader, learners = self._loader, []
        for anchors in arms:
            seed_everything(seed)
            learners.append(self._learner(anchors, steps))
        order = batches(len(loader), BATCH_IMAGES, steps, seed)
        train(learners, (loader.collate_fn([loader[index] for index in batch])[:2] for batch in order))
        return [self._detect(learner.model.eval()) for learner in learners]

    @cached_property
    def _loader(self) -> LoadImagesAndLabels:
        folder = self.work / "train"
        self.train.write_yolo(folder)
        return LoadImagesAndLabels(str(folder), self.input_px, augment=True, hyp=HYP, cache_images="ram")

    def _learner(self, anchors: Anchors, steps: int) -> Learner:
        model = self._pretrained(Model(str(self.write_config(None if "switch_step" in anchors else anchors))))
        tensors = read_state_dict(self.weights) if anchors.get("pretrained_head") else {}
        for name, own in model.state_dict().items():
            if name in tensors and name.startswith(f"model.{PRETRAINED_LAYERS}.m."):
                own.unflatten(0, (3, -1))[:, :5] = tensors[name].unflatten(0, (3, -1))[:, :5]
        return _Learner(model, self.input_px, steps, anchors)

    def _pretrained(self, model: torch.nn.Module) -> torch.nn.Module:
        """With another class count the output layers start afresh, as they do for any user."""

        def is_pretrained(name: str) -> bool:
            return int(name.split(".")[1]) < PRETRAINED_LAYERS

        body = {name: value for name, value in read_state_dict(self.weights).items() if is_pretrained(name)}
        if any(map(is_pretrained, model.load_state_dict(body, strict=False).missing_keys)):
            raise ValueError(f"{self.weights} does not hold a YOLOv5n")
        return model

    @cached_property
    def _held_out(self) -> tuple[Tensor, list[tuple[float, np.ndarray]]]:
        """The images in the middle of grey squares, and each one's scale and corner."""
        squares = np.full((len(self.val.images), self.input_px, self.input_px, 3), GREY, np.uint8)
        placements = []
        for square, image in zip(squares, self.val.images):
            scale = self.input_px / image.size_wh_px.max()
            width, height = (image.size_wh_px * scale).round().astype(int).tolist()
            left, top = (self.input_px - width) // 2, (self.input_px - height) // 2
            # Shrunk by area and enlarged linearly, as in the package's validation.
            interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
            bgr = cv2.resize(cv2.imread(str(image.path)), (width, height), interpolation=interpolation)
            square[top : top + height, left : left + width] = bgr[..., ::-1]
            placements.append((scale, np.array([left, top] * 2)))
        return torch.from_numpy(squares).permute(0, 3, 1, 2), placements

    def _candidates(self, model: torch.nn.Module, rgb: Tensor) -> Tensor:
        """For each image, rows of centre, size, objectness and class scores."""
        return model(rgb)[0]

    @torch.no_grad()
    def _detect(self, model: torch.nn.Module) -> np.ndarray:
        squares, placements = self._held_out
        candidates = torch.cat(
            [self._candidates(model, as_rgb(batch)) for batch in squares.split(BATCH_IMAGES)]
        )
        tables = []
        for image_id, (own, (scale, corner_px)) in enumerate(zip(candidates.cpu(), placements)):
            [kept] = non_max_suppression(
                own[None], MIN_SCORE, NMS_IOU, multi_label=True, max_det=MAX_DETECTIONS
            )
            rows, size_wh_px = kept.numpy(), self.val.images[image_id].size_wh_px
            rows[:, :4] = ((rows[:, :4] - corner_px) / scale).clip(0, np.tile(size_wh_px, 2))
            tables.append(np.insert(rows, 0, image_id, axis=1))
        return np.concatenate(tables)


class _Learner(Learner):
    max_gradient_norm = MAX_GRADIENT_NORM
    loss_device = torch.device("cpu")  # on a GPU it would stop to wait dozens of times a step

    def __init__(self, model: Model, input_px: int, steps: int, anchors: Anchors) -> None:
        # The loss gains hold for 80 classes at 640 px. The trainer rescales them likewise.
        gains = {"cls": model.yaml["nc"] / 80, "obj": (input_px / 640) ** 2}
        model.hyp = HYP | {term: HYP[term] * gain for term, gain in gains.items()}
        self.criterion, self.steps = ComputeLoss(model), steps
        self.model = model.to(DEVICE, memory_format=torch.channels_last).train()
        # The trainer sums 64 images for an update. Updating at every step gets further in a short run.
        decay = HYP["weight_decay"] * BATCH_IMAGES / 64
        self.optimizer = smart_optimizer(model, "SGD", HYP["lr0"], HYP["momentum"], decay)
        self.anchors = anchors
        self._switch_at(0)

    def _switch_at(self, step: int) -> None:
        if self.anchors.get("switch_step") == step:
            head = self.model.model[-1]
            cells = torch.tensor(self.anchors["anchors"]).view(3, -1, 2) / head.stride.cpu().view(-1, 1, 1)
            for conv, ratio in zip(head.m, self.criterion.anchors / cells):
                absorb_sigmoid(conv, ratio.numpy())
            self.criterion.anchors = cells
            head.anchors.copy_(cells)

    def forward(self, rgb: Tensor) -> Sequence[Tensor]:
        return self.model(rgb)

    def loss(self, outputs: Sequence[Tensor], targets: Any) -> Tensor:
        return self.criterion(outputs, targets)[0].sum()

    def update(self, step: int) -> None:
        """The trainer's warm-up and linear decay, by step so that every dataset gets the same."""
        rate, cold = HYP["lr0"] * rate_share(step, self.steps), max(0, 1 - step / WARMUP_STEPS)
        biases = self.optimizer.param_groups[0]
        for group in self.optimizer.param_groups:
            group["lr"] = (1 - cold) * rate + cold * (HYP["warmup_bias_lr"] if group is biases else 0)
            group["momentum"] = (1 - cold) * HYP["momentum"] + cold * HYP["warmup_momentum"]
        self.optimizer.step()
        self._switch_at(step + 1)


def rate_share(step: int, steps: int) -> float:
    return 1 - (1 - HYP["lrf"]) * step / steps
