"""The values that options take, for the command and the API alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, get_args

from anchor_core.assign import Assign
from anchor_core.cluster import Algorithm, Objective
from anchor_core.errors import AnchorError
from anchor_core.presets import PRESETS

DEFAULT_IMGSZ = 640
MIN_INPUT_PX, MAX_INPUT_PX = 8, 100_000
CHOICES: dict[str, tuple[str, ...]] = {
    "resize": ("letterbox", "stretch", "keep-ratio"),
    "algorithm": get_args(Algorithm),
    "assign": get_args(Assign),
    "objective": get_args(Objective),
    "family": ("pairs", "scales-ratios"),
    "form": ("json", "list", "torchvision"),
    "preset": tuple(PRESETS),
}


def require_sizes(input_px: Sequence[int], strides_px: Sequence[int]) -> None:
    if not all(MIN_INPUT_PX <= side <= MAX_INPUT_PX for side in input_px):
        raise AnchorError(f"the input size must be from {MIN_INPUT_PX} to {MAX_INPUT_PX:,} px a side")
    if not all(0 < stride <= MAX_INPUT_PX for stride in strides_px):
        raise AnchorError("strides must be positive, such as 8,16,32")


def require_choices(*, seed: int = 0, **chosen: Any) -> None:
    if seed < 0:
        raise AnchorError("the seed must be 0 or more")
    for name, value in chosen.items():
        if value is not None and value not in CHOICES[name]:
            raise AnchorError(f"{name} is {value!r}: choose {' or '.join(CHOICES[name])}")
