"""YOLOv5n from COCO weights, with the `yolov5` package's loader, loss, optimiser, weight average and NMS."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import torch
import yaml
import yolov5
from yolov5.models.yolo import Model
from yolov5.utils import autoanchor
from yolov5.utils.augmentations import letterbox
from yolov5.utils.dataloaders import LoadImagesAndLabels
from yolov5.utils.general import non_max_suppression, scale_boxes
from yolov5.utils.loss import ComputeLoss
from yolov5.utils.torch_utils import ModelEMA, smart_optimizer

from detectors import Anchors, Detector
from detectors.checkpoint import read_state_dict
from detectors.training import batches, descend, seed_everything

PACKAGE = Path(yolov5.__file__).parent
HYP_YAML = PACKAGE / "data/hyps/hyp.scratch-low.yaml"  # the trainer's default, for fine-tuning too
HYP = yaml.safe_load(HYP_YAML.read_bytes())
BATCH_IMAGES = 16
WARMUP_STEPS = 100
MAX_GRADIENT_NORM = 10
MIN_SCORE = 0.001
NMS_IOU = 0.6


class YoloV5n(Detector):
    """`anchors` has a flat row of width,height pixels for each head, finest first."""

    short_steps = 400

    def write_config(self, anchors: Anchors | None = None) -> Path:
        model = yaml.safe_load((PACKAGE / "models/yolov5n.yaml").read_bytes())
        model.update(anchors or {}, nc=len(self.train.names))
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
        loader = self._loader
        seed_everything(seed)
        model = self._pretrained(anchors).to(memory_format=torch.channels_last).train()
        # The loss gains hold for three heads and 80 classes at 640 px. The trainer rescales them likewise.
        per_head = 3 / len(model.stride)
        gains = {"box": 1, "cls": len(self.train.names) / 80, "obj": (self.input_px / 640) ** 2}
        model.hyp = HYP | {term: HYP[term] * gain * per_head for term, gain in gains.items()}
        criterion, average = ComputeLoss(model), ModelEMA(model)
        # The trainer sums 64 images for an update. Updating at every step gets further in a short run.
        decay = HYP["weight_decay"] * BATCH_IMAGES / 64
        optimizer = smart_optimizer(model, "SGD", HYP["lr0"], HYP["momentum"], decay)

        for step, batch in enumerate(batches(len(loader), BATCH_IMAGES, steps, seed)):
            _schedule(optimizer, step, steps)
            images, targets, *_ = loader.collate_fn([loader[index] for index in batch])
            outputs = model(images.contiguous(memory_format=torch.channels_last) / 255)
            descend(criterion(outputs, targets)[0], model, optimizer, MAX_GRADIENT_NORM)
            average.update(model)
        return np.concatenate([self._detect(average.ema, index) for index in range(len(self.val.images))])

    @cached_property
    def _loader(self) -> LoadImagesAndLabels:
        folder = self.work / "train"
        self.train.write_yolo(folder)
        return LoadImagesAndLabels(str(folder), self.input_px, augment=True, hyp=HYP, cache_images="ram")

    def _pretrained(self, anchors: Anchors) -> Model:
        """With another class count the output convolutions start afresh, as they do for any user."""
        model = Model(str(self.write_config(anchors)))
        head = f"model.{len(model.model) - 1}."
        body = {
            name: value for name, value in read_state_dict(self.weights).items() if not name.startswith(head)
        }
        missing = model.load_state_dict(body, strict=False).missing_keys
        if not all(name.startswith(head) for name in missing):
            raise ValueError(f"{self.weights} does not hold a YOLOv5n")
        return model

    @torch.no_grad()
    def _detect(self, model: Model, image_id: int) -> np.ndarray:
        bgr = cv2.imread(str(self.val.images[image_id].path))
        scale = self.input_px / max(bgr.shape)
        # Shrunk by area and enlarged linearly, as in the package's validation.
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        resized = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=interpolation)
        padded, _, padding_px = letterbox(resized, self.input_px)
        rgb = torch.from_numpy(padded).flip(2).permute(2, 0, 1)[None] / 255
        rows = non_max_suppression(model(rgb)[0], MIN_SCORE, NMS_IOU, multi_label=True)[0]
        corner_px = [int(side) for side in padding_px]  # an odd pixel of padding goes after the image
        scale_boxes(padded.shape, rows[:, :4], bgr.shape, ((scale, scale), corner_px))
        return np.insert(rows.numpy(), 0, image_id, axis=1)


def _schedule(optimizer: torch.optim.Optimizer, step: int, steps: int) -> None:
    """The trainer's warm-up and linear decay, by step so that every dataset gets the same."""
    rate = HYP["lr0"] * (1 - (1 - HYP["lrf"]) * step / steps)
    cold = max(0, 1 - step / WARMUP_STEPS)
    biases = optimizer.param_groups[0]
    for group in optimizer.param_groups:
        group["lr"] = (1 - cold) * rate + cold * (HYP["warmup_bias_lr"] if group is biases else 0)
        group["momentum"] = (1 - cold) * HYP["momentum"] + cold * HYP["warmup_momentum"]
