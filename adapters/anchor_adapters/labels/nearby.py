"""Finding the dataset that goes with a config, where neither file names the other."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Callable, Protocol, TypeVar

from anchor_adapters.files import real, relative
from anchor_core import AnchorError


class Description(Protocol):
    """A file that describes a dataset."""

    @property
    def path(self) -> Path: ...

    @property
    def classes(self) -> int: ...

    @property
    def training_line(self) -> str:
        """Its place and what it says."""

    def training_paths(self, *, moved: bool) -> list[Path]:
        """Empty if they do not exist. With `moved`, look also where they may have gone."""


D = TypeVar("D", bound=Description)


def load_nearby(
    config: Path, config_folder: str, patterns: Sequence[str], load: Callable[[Path], D]
) -> list[D]:
    """Look beside the config, in the working directory, and above the framework's `config_folder`."""
    above = [relative(up.parent) for up in list(config.absolute().parents)[:2] if up.name == config_folder]
    found: dict[Path, D] = {}
    for root in dict.fromkeys([config.parent, Path(), *above]):
        paths = (path for pattern in patterns for path in sorted(root.glob(pattern)))
        for path in filter(os.path.isfile, paths):
            try:
                found.setdefault(real(path), load(path))
            except (AnchorError, OSError):
                continue  # other programs use these suffixes too
    return list(found.values())


def _distance(data: Description) -> int:
    return len(relative(data.path).parts)


def choose_dataset(config: Path, what: str, nearby: Sequence[D], classes: int) -> D:
    # A clone's stock files name paths on their author's computer. So one whose paths had to be guessed
    # counts only if it lies nearer than any exact find.
    exact = [data for data in nearby if data.training_paths(moved=False)]
    nearest = min(map(_distance, exact), default=math.inf)
    usable = [data for data in nearby if _distance(data) < nearest and data.training_paths(moved=True)]
    usable += exact
    usable = [data for data in usable if data.classes == classes] or usable
    if len({tuple(map(real, data.training_paths(moved=True))) for data in usable}) == 1:
        return usable[0]
    if usable:
        listed = "".join(f"\n  {data.path}" for data in usable)
        raise AnchorError(f"{config}: several datasets could be meant. Choose one with --data:{listed}")
    listed = "".join(f"\n  {data.training_line}" for data in nearby[:8])
    raise AnchorError(
        f"{config}: found no {what} whose training images exist. Give the dataset with --data"
        + (f", or correct the path in one of these:{listed}" if nearby else "")
    )


def likely_specs(config: Path, nearby: Sequence[D], classes: int) -> list[Path]:
    """The one that would be chosen or, as where the images are absent, all that might be."""
    try:
        return [choose_dataset(config, "", nearby, classes).path]
    except AnchorError:
        return [data.path for data in nearby if data.classes == classes]
