"""Changing a prediction convolution so that it decodes the same boxes under new anchors.

Each `ratio` is old over new size, (anchors, 2).
"""

from typing import Any

import numpy as np

from anchor_core import Array

SIGMOID_MARGIN = 0.02


def absorb_deltas(conv: Any, ratio: Array, means: Any, stds: Any) -> None:
    """Offsets in anchor sides and sizes as log(box / anchor), normalised by `means` and `stds`. Exact."""
    gain = np.hstack([ratio, np.ones_like(ratio)])
    shift = (np.hstack([np.zeros_like(ratio), np.log(ratio)]) + (gain - 1) * means) / stds
    weight, bias = conv.weight.data, conv.bias.data
    weight.mul_(weight.new_tensor(gain).view(-1, 1, 1, 1))
    bias.mul_(bias.new_tensor(gain).view(-1)).add_(bias.new_tensor(shift).view(-1))


def absorb_exponential(conv: Any, ratio: Array) -> None:
    """YOLOv3: size = anchor * exp(t). Exact."""
    conv.bias.data.view(len(ratio), -1)[:, 2:4] += conv.bias.new_tensor(np.log(ratio))


def absorb_sigmoid(conv: Any, ratio: Array) -> None:
    """YOLOv5: size = anchor * (2 * sigmoid(t))^2. Exact only where t equals the bias, and within reach."""
    bias = conv.bias.data.view(len(ratio), -1)[:, 2:4]
    wanted = bias.sigmoid() * bias.new_tensor(np.sqrt(ratio))
    bias.copy_(wanted.logit(SIGMOID_MARGIN))
