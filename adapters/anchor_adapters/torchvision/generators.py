"""torchvision's anchor generators as families, and back. Nothing here needs torch.

A generator is described by plain data, which is also what checkpoints record: its `type`, the `arguments`
that build it, its `strides` and, for SSD, the `input` width and height.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from anchor_adapters.records import DAMAGED, decode_record
from anchor_adapters.values import MAX_LEVELS, per_level, positive
from anchor_core import AnchorError, Family, Level, Pair, Recipe
from anchor_core.anchors.family import Task
from anchor_core.anchors.scales import Cell
from anchor_core.anchors.sizes import SizesRatios
from anchor_core.anchors.ssd import SsdSizes

Description = dict[str, Any]
FRAMEWORK = "torchvision"
ARGUMENTS = {
    "AnchorGenerator": ("sizes", "aspect_ratios"),
    "DefaultBoxGenerator": ("aspect_ratios", "scales", "steps", "clip"),
}
SHARE_DECIMALS = 4


@dataclass(frozen=True)
class DefaultBoxes:
    """SSD's sizes as shares of the input: one for each level, and one more."""

    strides_px: tuple[float, ...]
    shares: tuple[float, ...]
    ratios: tuple[tuple[float, ...], ...]
    input_wh_px: Pair
    clips: bool

    takes: ClassVar[tuple[str, ...]] = SsdSizes.takes

    @property
    def levels(self) -> tuple[Level, ...]:
        most_px = self.input_wh_px if self.clips else np.inf
        return tuple(
            Level(level.stride_px, tuple(map(tuple, np.minimum(level.anchors_px, most_px).tolist())))
            for level in self._in_pixels().levels
        )

    def is_recounted(self, recipe: Recipe) -> bool:
        return self._in_pixels().is_recounted(recipe)

    def paired_with(self, old: DefaultBoxes) -> DefaultBoxes:
        if list(map(len, self.ratios)) != list(map(len, old.ratios)):
            return self
        return replace(self, ratios=self._in_pixels().paired_with(old._in_pixels()).ratios)

    def fitted(self, task: Task) -> DefaultBoxes:
        best = self._in_pixels().fitted(task)
        sizes_px = (*best.min_sizes_px, best.max_sizes_px[-1])
        shares = tuple(round(size_px / self._side_px, SHARE_DECIMALS) for size_px in sizes_px)
        return replace(self, shares=shares, ratios=best.ratios)

    @property
    def _side_px(self) -> float:
        return math.sqrt(math.prod(self.input_wh_px))

    def _in_pixels(self) -> SsdSizes:
        sizes_px, (w, h) = tuple(share * self._side_px for share in self.shares), self.input_wh_px
        cell = Cell(ratios_outermost=False, stretch=(w / self._side_px, h / self._side_px))
        return SsdSizes(self.strides_px, sizes_px[:-1], sizes_px[1:], self.ratios, cell=cell, is_chained=True)


def read_family(generator: Description) -> Family:
    arguments, strides_px = generator["arguments"], positive("strides", generator["strides"], MAX_LEVELS)
    levels = len(strides_px)
    if list(strides_px) != sorted(strides_px):
        raise AnchorError(f"its strides are {list(strides_px)}: have the backbone give the finest map first")
    if generator["type"] == "DefaultBoxGenerator":
        rows = arguments["aspect_ratios"]
        if len(rows) != levels:
            raise AnchorError(f"`aspect_ratios` has {len(rows)} lists for {levels} levels: give one for each")
        ratios = tuple(positive("aspect_ratios", row) if len(row) else () for row in rows)
        shares, (w, h) = positive("scales", arguments["scales"]), positive("size", generator["input"])
        return DefaultBoxes(strides_px, shares[: levels + 1], ratios, (w, h), arguments["clip"])
    sizes_px, ratios = (per_level(key, arguments[key], levels) for key in ARGUMENTS["AnchorGenerator"])
    family = SizesRatios(strides_px, sizes_px, ratios, has_even_sides=True)
    for level in family.levels:
        if not np.all(level.anchors_px):
            raise AnchorError(
                f"torchvision rounds a side of an anchor at stride {level.stride_px:g} to 0: "
                "give it a larger size, or a ratio nearer to 1"
            )
    return family


def described(generator: Description, family: Any) -> Description:
    """`generator`, with the arguments that give `family`."""
    sizes = {"scales": family.shares} if isinstance(family, DefaultBoxes) else {"sizes": family.sizes_px}
    return {**generator, "arguments": {**generator["arguments"], **sizes, "aspect_ratios": family.ratios}}


def call_text(generator: Description) -> str:
    arguments = "".join(f"    {key}={_text(value)},\n" for key, value in typed_arguments(generator).items())
    return f"{generator['type']}(\n{arguments})"


def _text(value: Any) -> str:
    if not isinstance(value, tuple):
        return repr(value)
    if len(set(value)) == 1:
        return f"{value[:1]!r} * {len(value)}"
    return "(\n" + "".join(f"        {row!r},\n" for row in value) + "    )"


def typed_arguments(generator: Description) -> dict[str, Any]:
    """TorchScript needs each list to hold one type, and SSD's to be lists."""
    arguments = dict(generator["arguments"])
    kind = list if generator["type"] == "DefaultBoxGenerator" else tuple
    for key in {"sizes", "aspect_ratios"} & set(arguments):
        arguments[key] = kind(kind(map(float, row)) for row in arguments[key])
    if "scales" in arguments:
        arguments["scales"] = list(map(float, arguments["scales"]))
    return arguments


def recorded(data: bytes) -> Description:
    generator = decode_record(data, FRAMEWORK)
    try:
        if set(generator["arguments"]) != set(ARGUMENTS[generator["type"]]):
            raise AnchorError(DAMAGED)
        read_family(generator).levels  # noqa: B018
    except (AnchorError, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise AnchorError(DAMAGED) from error
    return generator
