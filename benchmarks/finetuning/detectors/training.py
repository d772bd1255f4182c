"""What the PyTorch models share."""

from __future__ import annotations

import math
import random

import numpy as np
import torch


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def batches(image_count: int, batch_images: int, steps: int, seed: int) -> list[list[int]]:
    """Return each step's image indices. The order depends on the seed alone, so arms share it."""
    shuffler = np.random.default_rng(seed)
    epochs = math.ceil(steps * batch_images / image_count)
    order = np.concatenate([shuffler.permutation(image_count) for _ in range(epochs)])
    return order[: steps * batch_images].reshape(steps, batch_images).tolist()


def descend(
    loss: torch.Tensor, model: torch.nn.Module, optimizer: torch.optim.Optimizer, max_norm: float
) -> None:
    if not loss.isfinite():
        raise FloatingPointError("training diverged")
    optimizer.zero_grad()
    loss.backward()
    # One overflowing gradient would ruin every weight. Skip it, as mixed-precision training does.
    if torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm).isfinite():
        optimizer.step()
