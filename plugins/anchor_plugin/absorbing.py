"""Changing a prediction convolution so that it decodes the same boxes under new anchors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from anchor_core.geometry import Array
from anchor_core.levels import Level

SIGMOID_MARGIN = 0.02


def shrinkage(old: Level, new: Level) -> Array:
    """Old over new size, (anchors, 2)."""
    ratio: Array = np.divide(old.anchors_px, new.anchors_px)
    return ratio


@torch.no_grad()  # type: ignore[untyped-decorator]
def absorb_deltas(conv: Any, ratio: Array, means: Any, stds: Any) -> None:
    """Offsets in anchor sides and sizes as log(box / anchor), normalised by `means` and `stds`. Exact."""
    gain = np.hstack([ratio, np.ones_like(ratio)])
    shift = (np.hstack([np.zeros_like(ratio), np.log(ratio)]) + (gain - 1) * means) / stds
    conv.weight *= conv.weight.new_tensor(gain).view(-1, 1, 1, 1)
    conv.bias.mul_(conv.bias.new_tensor(gain).view(-1)).add_(conv.bias.new_tensor(shift).view(-1))


@torch.no_grad()  # type: ignore[untyped-decorator]
def absorb_exponential(conv: Any, ratio: Array) -> None:
    """YOLOv3: size = anchor * exp(t). Exact."""
    conv.bias.view(len(ratio), -1)[:, 2:4] += conv.bias.new_tensor(np.log(ratio))


@torch.no_grad()  # type: ignore[untyped-decorator]
def absorb_sigmoid(conv: Any, ratio: Array) -> None:
    """YOLOv5: size = anchor * (2 * sigmoid(t))^2. Exact only where t equals the bias, and within reach."""
    bias = conv.bias.view(len(ratio), -1)[:, 2:4]
    wanted = bias.sigmoid() * bias.new_tensor(np.sqrt(ratio))
    bias.copy_(torch.logit(wanted, SIGMOID_MARGIN))
