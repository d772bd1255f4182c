"""What the PyTorch models share."""

from __future__ import annotations

import math
import random
from collections.abc import Callable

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


def train_plainly(
    model: torch.nn.Module,
    trunk: torch.nn.Module,
    losses_of: Callable[[list[int]], dict[str, torch.Tensor]],
    order: list[list[int]],
) -> None:
    """AdamW, with a warm-up and a cosine decay: the stock SGD barely starts in so few steps."""
    pretrained = set(trunk.parameters())
    new = [each for each in model.train().parameters() if each not in pretrained]
    groups = [{"params": new, "lr": 2e-3}, {"params": trunk.parameters(), "lr": 2e-4}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / 30) * (1 + math.cos(math.pi * step / len(order))) / 2
    )
    for batch in order:
        descend(sum(losses_of(batch).values()), model, optimizer, max_norm=10)
        schedule.step()
