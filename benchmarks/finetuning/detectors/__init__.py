"""What the runner needs of a model. Arms differ in nothing but their anchors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from dataset import Split

Anchors = dict[str, Any]  # plain JSON, in the framework's own terms


@dataclass
class Detector(ABC):
    train: Split
    val: Split
    input_px: int
    weights: Path
    work: Path  # an empty folder
    darknet: Path | None = None

    @property
    @abstractmethod
    def short_steps(self) -> int:
        """The length of a screening run."""

    @abstractmethod
    def write_config(self, anchors: Anchors | None = None) -> Path:
        """Write the model's config, with these anchors or the stock ones."""

    @abstractmethod
    def read_anchors(self, config: Path) -> Anchors:
        """The inverse of `write_config`, also for a config that has been patched."""

    @abstractmethod
    def usual_anchors(self) -> Anchors:
        """Ask the tool that this model's users would reach for."""

    @abstractmethod
    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        """Return rows of image id, x1, y1, x2, y2, score, class for the held-out images, in their pixels."""

    def train_together(self, arms: Sequence[Anchors], steps: int, seed: int) -> list[np.ndarray]:
        """The same for several arms, which some models train faster side by side."""
        return [self.train_and_detect(anchors, steps, seed) for anchors in arms]

    def patched_in_script(self) -> Anchors | None:
        """The forced fit, for a model that has no config file to patch."""
        return None

    def plugin_options(self) -> list[str]:
        """What `anchor-plugin` cannot read from the config."""
        return []

    def autoanchor_fires(self) -> bool | None:
        """Whether the trainer would refit the stock anchors by itself, if it has such a test."""
        return None
