"""The training loop and the COCO evaluation that every matching rule shares."""

from __future__ import annotations

import contextlib
import io
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tiles import Split

BATCH_IMAGES = 8
CPU_INFO = Path("/proc/cpuinfo")
HAS_BFLOAT16 = CPU_INFO.exists() and "bf16" in CPU_INFO.read_text()  # emulated, it is many times slower
WARMUP_STEPS = 50
MIN_SCORE = 0.01
MAX_DETECTIONS = 100


class Detector(torch.nn.Module):
    """A network together with its framework's augmentation, loss and decoding."""

    learning_rate: float

    def loss(self, tile_indices: Sequence[int]) -> torch.Tensor:
        """Augment these training tiles and return their loss."""
        raise NotImplementedError

    def detect(self, rgb: torch.Tensor) -> torch.Tensor:
        """Map one (1, 3, H, W) image of 0 to 255 to rows of x1, y1, x2, y2, score, class."""
        raise NotImplementedError


def forward_bf16(network: torch.nn.Module, images: torch.Tensor) -> Any:
    """Run the convolutions about twice as fast. Callers take losses and boxes in float32."""
    with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
        return network(images.contiguous(memory_format=torch.channels_last))


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def train(detector: Detector, split: Split, steps: int, seed: int) -> None:
    """Train with AdamW on a cosine schedule. The data order depends on the seed alone."""
    shuffler = np.random.default_rng(seed)
    epochs = math.ceil(steps * BATCH_IMAGES / len(split.tiles))
    order = np.concatenate([shuffler.permutation(len(split.tiles)) for _ in range(epochs)])
    batches = order[: steps * BATCH_IMAGES].reshape(steps, BATCH_IMAGES).tolist()

    detector.to(memory_format=torch.channels_last).train()
    weights = [weight for weight in detector.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, detector.learning_rate, betas=(0.9, 0.99), weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / WARMUP_STEPS) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    for batch in batches:
        optimizer.zero_grad()
        loss = detector.loss(batch)
        if not loss.isfinite():
            raise FloatingPointError("training diverged")
        loss.backward()
        # One overflowing gradient would ruin every weight. Skip it, as mixed-precision training does.
        if math.isfinite(sum(weight.grad.sum() for weight in weights if weight.grad is not None)):
            optimizer.step()
        schedule.step()


@torch.no_grad()
def evaluate(detector: Detector, split: Split) -> tuple[float, float]:
    """Return COCO AP and AP50 in percent."""
    detector.eval()
    category_ids = list(split.categories)
    rows = []
    for tile in split.tiles:
        rgb = torch.from_numpy(tile.read_rgb()).permute(2, 0, 1)[None].float()
        for x1, y1, x2, y2, score, label in detector.detect(rgb)[:MAX_DETECTIONS].tolist():
            rows.append([tile.image_id, x1, y1, x2 - x1, y2 - y1, score, category_ids[int(label)]])
    if not rows:
        return 0.0, 0.0

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(split.coco_json))
        evaluation = COCOeval(truth, truth.loadRes(np.array(rows)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * float(evaluation.stats[0]), 100 * float(evaluation.stats[1])
