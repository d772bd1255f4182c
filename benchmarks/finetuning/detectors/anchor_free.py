"""The `ultralytics` package's anchor-free YOLOv5n and its loss, on the same batches as YOLOv5n."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import ultralytics
import yaml
from torch import Tensor
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import v8DetectionLoss

from detectors import Anchors
from detectors.lockstep import DEVICE, Learner
from detectors.yolov5n import MAX_GRADIENT_NORM, WARMUP_STEPS, YoloV5n, rate_share

STOCK_YAML = Path(ultralytics.__file__).parent / "cfg/models/v5/yolov5.yaml"
# After the stock layers, which so keep their numbers and their pretrained weights.
P2_LAYERS = [
    [17, 1, "Conv", [128, 1, 1]],
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 2], 1, "Concat", [1]],
    [-1, 3, "C3", [128, False]],
    [[27, 17, 20, 23], 1, "Detect", ["nc"]],
]


class AnchorFree(YoloV5n):
    """In place of anchors it takes `{"p2": true}`, for a head at stride 4."""

    def write_config(self, anchors: Anchors | None = None) -> Path:
        model = yaml.safe_load(STOCK_YAML.read_bytes()) | {"nc": len(self.train.names)}
        if anchors and anchors["p2"]:
            model["head"][-1:] = P2_LAYERS
        config = self.work / "yolov5n.yaml"  # the name gives the width
        config.write_text(yaml.safe_dump(model))
        return config

    def read_anchors(self, config: Path) -> Anchors:
        return {"p2": yaml.safe_load(config.read_bytes())["head"][-1] == P2_LAYERS[-1]}

    def usual_anchors(self) -> Anchors:
        return {"p2": False}

    def autoanchor_fires(self) -> None:
        return None

    def _learner(self, anchors: Anchors, steps: int) -> Learner:
        model = DetectionModel(str(self.write_config(anchors)), verbose=False)
        return _Learner(self._pretrained(model), self.input_px, steps)

    def _candidates(self, model: torch.nn.Module, rgb: Tensor) -> Tensor:
        rows = model(rgb)[0].transpose(1, 2)
        return torch.cat([rows[..., :4], torch.ones_like(rows[..., :1]), rows[..., 4:]], dim=2)


class _Learner(Learner):
    max_gradient_norm = MAX_GRADIENT_NORM

    def __init__(self, model: DetectionModel, input_px: int, steps: int) -> None:
        self.model, self.steps = model.to(DEVICE, memory_format=torch.channels_last).train(), steps
        model.args = get_cfg()
        self.criterion = v8DetectionLoss(model)
        # The loss wants the feature maps, for their sizes alone.
        cells = [input_px // int(stride_px) for stride_px in model.stride]
        self.maps = [torch.empty(1, 1, side, side, device=DEVICE) for side in cells]
        self.rate = 0.01 / (4 + model.yaml["nc"])  # with AdamW, as its trainer chooses for a short run
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(trained, weight_decay=0, fused=DEVICE.type == "cuda")

    def forward(self, rgb: Tensor) -> Sequence[Tensor]:
        outputs = self.model(rgb)
        return outputs["boxes"], outputs["scores"]

    def loss(self, outputs: Sequence[Tensor], targets: Any) -> Tensor:
        labels = {"batch_idx": targets[:, 0], "cls": targets[:, 1], "bboxes": targets[:, 2:]}
        return self.criterion({"boxes": outputs[0], "scores": outputs[1], "feats": self.maps}, labels)[
            0
        ].sum()

    def update(self, step: int) -> None:
        self.optimizer.param_groups[0]["lr"] = (
            self.rate * rate_share(step, self.steps) * min(1, step / WARMUP_STEPS)
        )
        self.optimizer.step()
