"""What every framework's adapter offers for one config file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_core.detector import Detector
from anchor_core.family import Family


class Config(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def text(self) -> str: ...

    @property
    def anchors(self) -> Family:
        """Known even where the matching rule or the resize is not."""

    @property
    def detector(self) -> Detector: ...

    @property
    def sizing(self) -> str:
        """How images are resized, and how we know, for the user."""

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        """The training set that goes with this config."""

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        """What the user should know about this config, and about training it on these datasets."""

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        """The text for this file, or for one `elsewhere`, with these anchors. Checked by reading it back."""

    def find_weights(self) -> Path | None:
        """Trained weights that would silently decode wrong boxes if this file's anchors changed."""
