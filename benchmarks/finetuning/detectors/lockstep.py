"""Train several arms on the same batches. On a GPU each arm has its own stream, and replays recorded kernels.

These models are so small that loading batches and launching kernels would otherwise take most of the time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Learner(ABC):
    """One arm."""

    model: torch.nn.Module
    max_gradient_norm: float
    loss_device = DEVICE

    @abstractmethod
    def forward(self, rgb: Tensor) -> Sequence[Tensor]:
        """From pixels of 0 to 1. Shapes must not depend on the data."""

    @abstractmethod
    def loss(self, outputs: Sequence[Tensor], targets: Any) -> Tensor:
        """Of what `forward` gave."""

    @abstractmethod
    def update(self, step: int) -> None:
        """Set the learning rate, and take the optimiser's step."""


def as_rgb(pixels: Tensor) -> Tensor:
    return pixels.to(DEVICE).contiguous(memory_format=torch.channels_last) / 255


def train(learners: Sequence[Learner], batches: Iterator[tuple[Tensor, Any]]) -> None:
    step, batch = 0, next(batches)
    runs = [_Replayed(each, batch[0]) if DEVICE.type == "cuda" else _Plain(each) for each in learners]
    while batch:
        pixels, targets = batch
        for run in runs:
            run.forward(pixels)
        batch = next(batches, None)  # while the GPU works
        for run in runs:
            run.score(targets)
        for run in runs:
            run.backward()
        for run in runs:
            run.update(step)
        step += 1
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()


class _Plain:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def forward(self, pixels: Tensor) -> None:
        self.outputs = self.learner.forward(as_rgb(pixels))

    def score(self, targets: Any) -> None:
        self.loss = self.learner.loss(self.outputs, targets)

    def backward(self) -> None:
        self.learner.model.zero_grad()
        self.loss.backward()
        _clip(self.learner)

    def update(self, step: int) -> None:
        self.learner.update(step)


class _Replayed:
    """The network is recorded, in bfloat16. The loss is not, since its shapes depend on the labels."""

    def __init__(self, learner: Learner, pixels: Tensor) -> None:
        self.learner, self.stream, self.pixels = learner, torch.cuda.Stream(), pixels.to(DEVICE)
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):  # kernels must have run once before they are recorded
            sum(output.sum() for output in self._outputs()).backward()
            _clip(learner)
        learner.model.zero_grad(set_to_none=True)

        self.forwards, self.backwards = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forwards, stream=self.stream):
            outputs = self._outputs()
        self.outputs = [output.detach() for output in outputs]
        self.gradients = [torch.zeros_like(output) for output in self.outputs]
        with torch.cuda.graph(self.backwards, self.forwards.pool(), self.stream):
            torch.autograd.backward(outputs, self.gradients)
            _clip(learner)
        torch.cuda.synchronize()

    def _outputs(self) -> list[Tensor]:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            return [output.float() for output in self.learner.forward(as_rgb(self.pixels))]

    def forward(self, pixels: Tensor) -> None:
        with torch.cuda.stream(self.stream):
            self.pixels.copy_(pixels.pin_memory(), non_blocking=True)
            self.forwards.replay()
            self.seen = [output.to(self.learner.loss_device, non_blocking=True) for output in self.outputs]

    def score(self, targets: Any) -> None:
        if self.learner.loss_device != DEVICE:
            self.stream.synchronize()
        with torch.cuda.stream(self.stream):
            seen = [output.detach().requires_grad_() for output in self.seen]
            for slot, gradient in zip(
                self.gradients, torch.autograd.grad(self.learner.loss(seen, targets), seen)
            ):
                slot.copy_(gradient if gradient.is_cuda else gradient.pin_memory(), non_blocking=True)

    def backward(self) -> None:
        with torch.cuda.stream(self.stream):
            self.backwards.replay()

    def update(self, step: int) -> None:
        with torch.cuda.stream(self.stream):
            self.learner.update(step)


def _clip(learner: Learner) -> None:
    torch.nn.utils.clip_grad_norm_(learner.model.parameters(), learner.max_gradient_norm)
