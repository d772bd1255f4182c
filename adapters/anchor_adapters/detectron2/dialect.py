"""What we need of a config, whichever of Detectron2's two config systems it is written in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal

from anchor_adapters.framework import UnknownAnchors
from anchor_adapters.values import MAX_LEVELS, named_errors, per_level, plain, positive
from anchor_core import AnchorError, Finding, Rule
from anchor_core.anchors.scales import Cell
from anchor_core.anchors.sizes import SizesRatios
from anchor_core.errors import BadOption
from anchor_core.matching.grid_iou import GridIou

Tree = dict[str, Any]
Changes = dict[str, Any]  # by dotted key
Split = Literal["train", "test"]
GENERATOR = "DefaultAnchorGenerator"


@dataclass(frozen=True)
class Unevaluated:
    """A YAML value with a Python tag."""

    tag: str


@dataclass
class Dialect(ABC):
    path: Path
    tree: Tree
    places: Mapping[str, str] = field(default_factory=dict)  # file and line, by dotted key

    shape_keys: ClassVar[tuple[str, str]]  # the generator's sizes and ratios
    other_keys: ClassVar[Collection[str]]
    output_key: ClassVar[str]

    @abstractmethod
    def generator_key(self) -> str:
        """Raises if it has no generator that we model."""

    @abstractmethod
    def strides_px(self) -> Sequence[float]: ...

    @abstractmethod
    def rule(self) -> Rule: ...

    @abstractmethod
    def augmentations(self, split: Split, skipped: Collection[str]) -> list[Any] | None:
        """As LazyConfig writes them. None if it does not say."""

    @abstractmethod
    def dataset_names(self, split: Split) -> list[str]: ...

    @abstractmethod
    def how_to_resize(self, short_sides_px: tuple[int, ...], cap_px: int) -> str: ...

    def point_strides_px(self) -> Sequence[float]:
        """Those of an anchor-free detector. Empty for any other model."""
        return ()

    def notes(self) -> list[str]:
        return []

    def get(self, key: str, default: Any = None) -> Any:
        node: Any = self.tree
        for part in key.split("."):
            if not isinstance(node, dict) or part not in node:
                return default
            node = node[part]
            if isinstance(node, Unevaluated):
                raise self.error(key, f"we never evaluate its tag {node.tag:.60}: write the value out")
        return node

    def error(self, key: str, problem: str, kind: type[AnchorError] = AnchorError) -> AnchorError:
        return kind(f"{self.places.get(key, self.path)}: {key}: {problem}")

    def reading(self, key: str) -> AbstractContextManager[None]:
        return named_errors(self.places.get(key, self.path), "Detectron2", key)

    def family(self, given_strides_px: Sequence[int]) -> SizesRatios:
        generator = self.generator_key()
        with named_errors(self.path, "Detectron2"):
            strides_px = positive("strides", given_strides_px or self.strides_px(), MAX_LEVELS)
        if list(strides_px) != sorted(strides_px):
            kind = BadOption if given_strides_px else UnknownAnchors
            raise kind(f"{self.path}: its strides are {list(strides_px)}: list the finest level first")
        sizes_px, ratios = (self._rows(f"{generator}.{key}", len(strides_px)) for key in self.shape_keys)
        return SizesRatios(strides_px, sizes_px, ratios, Cell(ratios_outermost=False))

    def changes(self, anchors: SizesRatios) -> Changes:
        """One list serves all levels that agree."""
        rows = (each[:1] if len(set(each)) == 1 else each for each in (anchors.sizes_px, anchors.ratios))
        return {f"{self.generator_key()}.{key}": plain(each) for key, each in zip(self.shape_keys, rows)}

    def faults(self, anchors: SizesRatios) -> Iterator[Finding]:
        generator, known = self.generator_key(), [*self.shape_keys, *self.other_keys]
        for key in (key for key in self.get(generator, {}) if key not in known):
            guess = "".join(f"write `{each}`" for each in get_close_matches(str(key), known, 1))
            problem = self.error(f"{generator}.{key}", f"{GENERATOR} has no such key: {guess or 'remove it'}")
            yield Finding("key", str(problem), stops_training=True)

    def _rows(self, key: str, levels: int) -> tuple[tuple[float, ...], ...]:
        """A flat list, or a list of one list, goes to every level."""
        rows = self.get(key)
        with self.reading(key):
            if not (isinstance(rows, list) and rows):
                raise AnchorError(f"give a list of numbers, or one for each level, not {rows!r:.60}")
            rows = rows if isinstance(rows[0], list) else [rows]
            return per_level(key.rpartition(".")[2], rows * levels if len(rows) == 1 else rows, levels)

    def _require_plain_generator(self, key: str, name: object) -> None:
        if name != GENERATOR:
            raise self.error(key, f"we do not model {name!s:.80}, so nothing was changed", UnknownAnchors)

    def _matcher(self, thresholds_key: str, labels_key: str, *, has_fallback: bool = True) -> Rule:
        thresholds, labels = self.get(thresholds_key), self.get(labels_key)
        with self.reading(thresholds_key):
            ascending = sorted(positive("thresholds", thresholds))
            if thresholds != ascending or ascending[-1] > 1 or len(labels) != len(thresholds) + 1:
                raise AnchorError("give ascending IoUs up to 1, and one more label than thresholds")
            if labels[-1] != 1 or 1 in labels[:-1]:
                raise AnchorError(f"we do not model the labels {labels!s:.60}: only the last may be 1")
        return GridIou(float(ascending[-1]), 0.0 if has_fallback else float("inf"))


def with_values(tree: Tree, changes: Changes) -> Tree:
    """A copy that shares what is not on the way to a change."""
    for key, value in changes.items():
        first, _, rest = key.partition(".")
        below = tree.get(first) if isinstance(tree.get(first), dict) else None
        tree = {**tree, first: with_values(below or {}, {rest: value}) if rest else value}
    return tree
