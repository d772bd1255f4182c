"""An MMDetection config as a detector."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from anchor_adapters.asked_size import AskedSize
from anchor_adapters.framework import Editable, Model, SeveralGenerators, Size, UnknownAnchors
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats.coco import NO_AREA
from anchor_adapters.labels.lists import around
from anchor_adapters.mmdet import version2
from anchor_adapters.mmdet.anchor_free import AnchorFree, point_strides_px
from anchor_adapters.mmdet.datasets import class_count, leaves, numbered, read_leaf
from anchor_adapters.mmdet.edit import Changes, appended, child_text, edits
from anchor_adapters.mmdet.faults import config_faults
from anchor_adapters.mmdet.head import Head
from anchor_adapters.mmdet.hooking import HOOK_ENTRY, HOOK_STATEMENTS, has_hook, stored_types
from anchor_adapters.mmdet.loading import resolve
from anchor_adapters.mmdet.pipeline import Pipeline, batch_transforms
from anchor_adapters.mmdet.probing import doubt_about
from anchor_adapters.mmdet.tree import ConfigSource, Tree, at, dotted, kind
from anchor_adapters.values import named_errors
from anchor_core import AnchorError, Detector, Family, Finding, Grid, Pair, Resize
from anchor_core.errors import NoAnchors

TYPICAL_INPUT_PX = 1333
LAST_CHECKPOINTS = ("last_checkpoint", "latest.pth")  # in 3.x and in 2.x


class MmdetConfig(Editable):
    kind, takes, inherits = (
        "MMDetection configs",
        ("cfg_options", "skip_transform", "generator", "imgsz"),
        True,
    )
    joins_grids = False

    def __init__(
        self,
        path: Path,
        text: str,
        cfg_options: Sequence[str] = (),
        skip_transform: Sequence[str] = (),
        tree: Tree | None = None,
        other_texts: Mapping[Path, str] | None = None,
        generator: str | None = None,
        imgsz: Size | None = None,
    ) -> None:
        """`tree` is for a config that is resolved already. `other_texts` stands in for its bases."""
        self.path, self.text, self._imgsz = path, text, imgsz
        self._cfg_options, self._skip_transform, self._generator = cfg_options, skip_transform, generator
        self.tree = tree or resolve(path, text, cfg_options, other_texts)

    @cached_property
    def head(self) -> Head:
        with self._named_errors():
            return Head.find(self.tree, self._generator)

    @cached_property
    def is_version2(self) -> bool:
        with self._named_errors():
            return version2.is_version2(self.tree)

    @cached_property
    def anchors(self) -> Family:
        head = self.head
        with self._named_errors(dotted(head.generator_path)):
            return head.family()

    @cached_property
    def detector(self) -> Detector:  # type: ignore[override]
        anchors, resize = self.anchors, self._resize
        with self._named_errors():
            return Detector(anchors, self.head.rule(), resize)

    @property
    def grid(self) -> Grid:
        """Known even where the pipeline is not."""
        input_px = TYPICAL_INPUT_PX
        with suppress(AnchorError):
            input_px = int(max(self._resize.input_wh_px))
        return Grid(tuple(level.stride_px for level in self.anchors.levels), input_px, math.inf)

    @property
    def in_cells(self) -> bool:  # type: ignore[override]
        return kind(self.head.generator) in ("AnchorGenerator", "LegacyAnchorGenerator")

    @property
    def sizing(self) -> str:  # type: ignore[override]
        return self._size.sizing("; or ".join(dict.fromkeys(each.summary for each in self._pipelines)))

    @property
    def test_resize(self) -> Resize | None:  # type: ignore[override]
        with suppress(AnchorError), self._named_errors():  # a pipeline that we cannot read is not compared
            for _, steps in self._leaves("val")[:1] if not self._imgsz else ():
                return Pipeline(steps, self._skip_transform, lambda _: "it is not tried").resize
        return None

    def for_advice(self) -> Model:
        try:
            self.head  # noqa: B018
        except UnknownAnchors:
            raise
        except NoAnchors:
            if strides_px := point_strides_px(self.tree):
                return AnchorFree(self, self._resize, strides_px)
            raise
        return self

    def how_to_resize(self, wh_px: Pair) -> str:
        side = rf"^[^#\n]*(scale|size)[^#\n]*\b{max(self._size.own.input_wh_px):g}\b"
        lines = [
            str(number) for number, line in enumerate(self.text.splitlines(), 1) if re.search(side, line)
        ]
        where = (
            f"see line {', '.join(lines)}"
            if lines
            else "copy them from its base, and give them to the datasets"
        )
        return (
            "Set the scale to ({:g}, {:g}) in the training and test pipelines".format(*wh_px) + f" ({where})"
        )

    def resized(self) -> str:
        if self._imgsz:
            self._size.require_own(self)
        return self.text

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return numbered(self.read_datasets(options))

    def data_key(self) -> str:
        return repr((self.data_settings, class_count(self.tree), self.path.absolute().parent))

    def read_datasets(self, options: ReadOptions) -> list[Dataset]:
        """For any config's use, so with no tie to this one's pipelines."""
        with self._named_errors():
            labelled = self._leaves("train")
            if not labelled:
                key = "data.train" if self.is_version2 else "train_dataloader"
                raise AnchorError(f"it has no `{key}`: give the dataset with --data")
            datasets = [read_leaf(leaf, self.path, self.tree, options) for leaf, _ in labelled]
        return [replace(datasets[0], read_validation=partial(self._validation, options)), *datasets[1:]]

    def _validation(self, options: ReadOptions) -> Dataset | None:
        with self._named_errors():
            found = self._leaves("val")
            return (
                read_leaf(found[0][0], self.path, self.tree, replace(options, runs_code=False))
                if found
                else None
            )

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return [*(fault.message for fault in self.faults()), *self.data_notes(datasets)]

    def data_notes(self, datasets: Sequence[Dataset]) -> list[str]:
        tried = dict.fromkeys(name for pipeline in self._pipelines for name in pipeline.tried)
        notes = [
            f"{name} is not known to us: run on made-up boxes, it left their sizes alone" for name in tried
        ]
        notes += [note for each in datasets for note in each.notes_of_quirks("MMDetection", [NO_AREA])]
        if self._resize.by_dataset and any(each.boxes.dataset_index is None for each in datasets):
            notes.append(
                "its datasets are resized in different ways, and the given data is sized as the first is: "
                "leave out --data to size each by its own pipeline"
            )
        return notes

    @property
    def restores_anchors(self) -> bool:  # type: ignore[override]
        return not stored_types(self.head)

    def faults(self) -> list[Finding]:
        with self._named_errors():
            faults = config_faults(self.head, ConfigSource(self.text), str(self.path))
        return [*faults, *self.mark_faults("MMDetection")]

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        with self._named_errors():
            return self._edited(self.head.changes(anchors), elsewhere)

    def require_form(self, anchors: Family) -> None:
        with self._named_errors():
            self.head.changes(anchors)

    def with_hook(self, elsewhere: Path | None = None) -> str:
        """The text with our training hook after any that it has, and generators that checkpoints hold."""
        if self.is_version2:
            raise AnchorError(
                f"{self.path}: the hook is for MMDetection 3.x, and this config is for 2.x: "
                "run `anchor-plugin patch` on it before training"
            )
        try:
            self.detector  # noqa: B018  (refuse now what the hook would refuse later)
        except SeveralGenerators as error:
            remedy = "the hook fits one: run `anchor-plugin patch --generator KEY` for each"
            raise AnchorError(f"{self.path}: it has several anchor generators, and {remedy}") from error
        with self._named_errors():
            return self._edited(stored_types(self.head), elsewhere, add_hook=not has_hook(self.tree))

    def _edited(self, changes: Changes, elsewhere: Path | None, *, add_hook: bool = False) -> str:
        """Elsewhere, the result is a child config: a copy would lose its relative bases."""
        text = self.text
        if elsewhere:
            text = child_text(self.path, elsewhere.parent, ConfigSource(text), is_version2=self.is_version2)
        expected = resolve(elsewhere, text, self._cfg_options) if elsewhere else copy.deepcopy(self.tree)
        for path, value in changes.items():
            at(expected, path[:-1])[path[-1]] = value
        if add_hook:
            expected["custom_hooks"] = [*(expected.get("custom_hooks") or []), HOOK_ENTRY]
        for edited, variables in edits(text, changes, is_version2=self.is_version2):
            for new_text in [appended(edited, line) for line in HOOK_STATEMENTS] if add_hook else [edited]:
                with suppress(AnchorError):
                    tree = resolve(elsewhere or self.path, new_text, self._cfg_options)
                    if _comparable(tree, variables) == _comparable(expected, variables):
                        return new_text
        wanted = "".join(f"\n  {dotted(path)} = {value!r}" for path, value in changes.items())
        raise AnchorError(
            f"no edit that we know changes only the anchors, so nothing was written. Set:{wanted}"
        )

    def find_weights(self, name: Path, data: Sequence[Path]) -> Path | None:
        work_dirs = filter(None, [self.tree.get("work_dir"), f"work_dirs/{name.stem}"])
        folders = [root / str(work_dir) for work_dir in work_dirs for root in (Path(), *around(name))]
        # A config inside a work_dir is the copy that goes with the checkpoints there.
        if any((name.parent / marker).exists() for marker in LAST_CHECKPOINTS):
            folders.append(name.parent)
        beside = filter(Path.exists, [name.with_suffix(".pth")])
        return next(chain(beside, *(sorted(folder.glob("*.pth")) for folder in folders)), None)

    @property
    def data_settings(self) -> object:  # type: ignore[override]
        with self._named_errors():
            return [{**leaf, "pipeline": None} for leaf, _ in self._leaves("train")]

    def _leaves(self, split: str) -> list[tuple[Tree, list[Tree]]]:
        dataset = (self.tree.get(f"{split}_dataloader") or {}).get("dataset")
        dataset = version2.dataset(self.tree, split) if self.is_version2 else dataset
        found = list(leaves(dataset)) if dataset else []
        return [(leaf, steps) for leaf, steps in found if "LoadEmptyAnnotations" not in str(steps)]

    @cached_property
    def _pipelines(self) -> list[Pipeline]:
        with self._named_errors():
            found = self._leaves("train") or ([] if self.is_version2 else self._leaves("test"))
            batch = batch_transforms(self.tree["model"])
            if self.is_version2 and not found:
                raise AnchorError("it has no `data.train`, whose pipeline sizes the boxes: add it")
            own = [steps for _, steps in found] or [[]]
            return [Pipeline([*steps, *batch], self._skip_transform, self._doubt_about) for steps in own]

    @cached_property
    def _size(self) -> AskedSize:
        resizes = tuple(pipeline.resize for pipeline in self._pipelines)
        own = replace(resizes[0], by_dataset=resizes if any(r != resizes[0] for r in resizes) else ())
        return AskedSize(own, self._imgsz)

    @property
    def _resize(self) -> Resize:
        return self._size.resize

    def _doubt_about(self, transform: Tree) -> str:
        return doubt_about(transform, self.tree) if self.runs_code else "only running its code would tell"

    def _named_errors(self, where: str = "") -> AbstractContextManager[None]:
        return named_errors(self.path, "MMDetection", where)


def _comparable(tree: Tree, variables: frozenset[str]) -> object:
    """Without the edited variables, and with tuples as lists: an edit keeps whichever the user wrote."""

    def plain(node: object) -> object:
        if isinstance(node, dict):
            return {key: plain(value) for key, value in node.items()}
        if isinstance(node, (list, tuple)):
            return [plain(item) for item in node]
        is_number = isinstance(node, (int, float)) and node == node
        return node if is_number else re.sub(" at 0x[0-9a-f]+", "", repr(node))

    return plain({key: value for key, value in tree.items() if key not in variables})
