"""What every framework's adapter offers for one config file that has anchors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_core.detector import Detector
from anchor_core.family import Family
from anchor_core.findings import Finding


class Config(ABC):
    path: Path
    text: str
    anchors: Family  # known even where the matching rule or the resize is not
    detector: Detector
    sizing: str  # how images are resized and how we know, for the user

    @abstractmethod
    def read_data(self, options: ReadOptions) -> list[Dataset]:
        """The training set that goes with this config."""

    @abstractmethod
    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        """What the user should know about this config, and about training it on these datasets."""

    @abstractmethod
    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        """The text for this file, or for one `elsewhere`, with these anchors. Checked by reading it back."""

    @abstractmethod
    def findings(self) -> list[Finding]:
        """Faults that show without data."""

    @property
    def restores_anchors(self) -> bool:
        """Whether a model built from this config takes the anchors recorded in a checkpoint."""
        return False

    def next_step(self, written: Path, datasets: Sequence[Dataset]) -> str:
        """How to train with the written file, where the usual command would ignore it."""
        return ""

    def find_weights(self) -> Path | None:
        """Trained weights that would silently decode wrong boxes if this file's anchors changed."""
        return None
