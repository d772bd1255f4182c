"""The config system of LazyConfig, in which each object is its `_target_` and that one's arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from anchor_adapters.detectron2.dialect import Changes, Dialect, Split
from anchor_adapters.detectron2.yacs import named_strides_px
from anchor_adapters.framework import UnknownAnchors
from anchor_core import Finding, Rule, anchor_counts
from anchor_core.anchors.sizes import SizesRatios
from anchor_core.errors import NoAnchors

OWNERS = ("model.proposal_generator", "model")  # of the generator, the matcher and the head


def kind(node: Any) -> str:
    """Detectron2's own classes by their bare names, and any other with its module."""
    target = str(node.get("_target_", "")) if isinstance(node, dict) else ""
    return target.rpartition(".")[2] if target.startswith("detectron2.") else target


def is_skipped(name: str, skipped: Collection[str]) -> bool:
    return name in skipped or name.rpartition(".")[2] in skipped


class Lazy(Dialect):
    shape_keys, other_keys = ("sizes", "aspect_ratios"), ("_target_", "strides", "offset")
    output_key = "train.output_dir"

    def generator_key(self) -> str:
        key = f"{self._owner_key()}.anchor_generator"
        self._require_plain_generator(key, kind(self.get(key)) or self.get(key))
        return key

    def strides_px(self) -> Sequence[float]:
        strides_px: Sequence[float] = self.get(f"{self.generator_key()}.strides", [])
        return strides_px

    def point_strides_px(self) -> Sequence[float]:
        is_fcos = kind(self.get("model")) == "FCOS"
        return named_strides_px(self.get("model.head_in_features"), "p") if is_fcos else ()

    def rule(self) -> Rule:
        key = f"{self._owner_key()}.anchor_matcher"
        if (name := kind(self.get(key))) != "Matcher":
            raise self.error(key, f"we do not model {name or 'it':.80}, so we cannot judge these anchors")
        has_fallback = bool(self.get(f"{key}.allow_low_quality_matches"))
        return self._matcher(f"{key}.thresholds", f"{key}.labels", has_fallback=has_fallback)

    def augmentations(self, split: Split, skipped: Collection[str]) -> list[Any] | None:
        key = f"dataloader.{split}.mapper"
        if not (name := kind(self.get(key))):
            return None
        if name != "DatasetMapper" and not is_skipped(name, skipped):
            problem = f"we do not know {name:.80}. If only its `augmentations` change box sizes"
            raise self.error(key, f"{problem}, give --skip-transform {name.rpartition('.')[2]:.80}")
        return list(self.get(f"{key}.augmentations") or [])

    def dataset_names(self, split: Split) -> list[str]:
        key = f"dataloader.{split}.dataset"
        names = self.get(f"{key}.names", []) if kind(self.get(key)) == "get_detection_dataset_dicts" else []
        return list(map(str, names if isinstance(names, list) else [names]))

    def how_to_resize(self, short_sides_px: tuple[int, ...], cap_px: int) -> str:
        return (
            f"Set the size to {cap_px}x{max(short_sides_px)} in the `augmentations` "
            "of dataloader.train.mapper and dataloader.test.mapper"
        )

    def changes(self, anchors: SizesRatios) -> Changes:
        is_miscounted = self._head_count() not in (None, count := anchor_counts(anchors.levels)[0])
        return {**super().changes(anchors), **({self._count_key(): count} if is_miscounted else {})}

    def faults(self, anchors: SizesRatios) -> Iterator[Finding]:
        yield from super().faults(anchors)
        if self._head_count() not in (None, count := anchor_counts(anchors.levels)[0]):
            problem = f"it is {self._head_count()}, but each cell has {count} anchors: make them equal"
            message = str(self.error(self._count_key(), problem))
            yield Finding("filters", message, stops_training=True, is_mended_by_edit=True)

    def _count_key(self) -> str:
        return f"{self._owner_key()}.head.num_anchors"

    def _head_count(self) -> int | None:
        """It does not follow the generator by itself."""
        count = self.get(self._count_key())
        return count if isinstance(count, int) else None

    def _owner_key(self) -> str:
        for key in OWNERS:
            if self.get(f"{key}.anchor_generator"):
                return key
        name = kind(self.get("model")) or "its model"
        if "anchor_generator'" in str(self.get("model")):
            raise UnknownAnchors(f"{self.path}: we do not model the anchors inside {name:.80}")
        raise NoAnchors(f"{self.path} has no anchors: {name:.80} has no `anchor_generator`")
