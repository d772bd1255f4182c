"""A Detectron2 config as a detector, wherever it came from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from anchor_adapters.asked_size import AskedSize
from anchor_adapters.detectron2.augmentations import USUAL_WH_PX, Augmentations
from anchor_adapters.detectron2.datasets import read_registered
from anchor_adapters.detectron2.dialect import Changes, Dialect, Split
from anchor_adapters.detectron2.installed import Catalogs
from anchor_adapters.detectron2.yacs import TRANSFORMS
from anchor_adapters.files import as_path
from anchor_adapters.framework import Model, Settings, asked_wh_px
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.short_side import short_side_scale, sides_at
from anchor_adapters.values import named_errors
from anchor_core import AnchorError, Detector, Family, Finding, Grid, Pair, Resize
from anchor_core.anchors.sizes import SizesRatios
from anchor_core.errors import MissingTool
from anchor_core.judging.coverage import Network


class Described(Model):
    """What models with and without anchors share."""

    kind, takes = "Detectron2 configs", ("cfg_options", "skip_transform", "strides", "imgsz")
    joins_grids = False  # it pads by itself

    def __init__(self, config: Dialect, settings: Settings, catalogs: Catalogs | None = None) -> None:
        self.path, self._config, self._settings, self._catalogs = config.path, config, settings, catalogs

    @property
    def sizing(self) -> str:  # type: ignore[override]
        return self._size.sizing(self._training.summary)

    @property
    def holds_size(self) -> bool:  # type: ignore[override]
        with suppress(AnchorError):
            return self._augmentations("train") is not None
        return True

    @property
    def test_resize(self) -> Resize | None:  # type: ignore[override]
        with suppress(AnchorError):  # what we cannot read is not compared
            tested = None if self._size.is_other else self._augmentations("test")
            return tested.resize if tested else None
        return None

    @property
    def data_settings(self) -> object:  # type: ignore[override]
        names, known = self._config.dataset_names("train"), self._catalogs.metadata if self._catalogs else {}
        return [(name, getattr(known.get(name), "json_file", None)) for name in names]

    def how_to_resize(self, wh_px: Pair) -> str:
        scale = self._training.scale or short_side_scale([min(wh_px)], max(wh_px))
        return self._config.how_to_resize(*sides_at(scale, wh_px))

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        if not (datasets := self._read("train", options)):
            raise AnchorError(f"{self.path} names no training set: give the dataset with --data")
        validation = partial(self._read, "test", replace(options, runs_code=False))
        return [replace(datasets[0], read_validation=lambda: next(iter(validation()), None)), *datasets[1:]]

    def _read(self, split: Split, options: ReadOptions) -> list[Dataset]:
        if not (names := self._config.dataset_names(split)):
            return []
        try:
            catalogs = self._catalogs or Catalogs(self.path)
        except MissingTool as error:
            problem = f"only your script knows where {names[0]!r:.80} is: give its labels with --data"
            raise AnchorError(f"{self.path}: {problem}") from error
        with named_errors(self.path, "Detectron2"):
            return [read_registered(name, catalogs, options) for name in names]

    def _augmentations(self, split: Split) -> Augmentations | None:
        skipped = self._settings.skip_transform
        with named_errors(self.path, "Detectron2"):
            listed = self._config.augmentations(split, skipped)
            return None if listed is None else Augmentations(listed, skipped)

    @cached_property
    def _training(self) -> Augmentations:
        if own := self._augmentations("train"):
            return own
        if not self._settings.imgsz:
            raise AnchorError(
                f"{self.path} has no dataloader.train.mapper: give its size, as in --imgsz 1333x800"
            )
        short_px, cap_px = sorted(asked_wh_px(self._settings.imgsz, USUAL_WH_PX))
        resize = {"short_edge_length": short_px, "max_size": cap_px, "sample_style": "choice"}
        return Augmentations([{"_target_": f"{TRANSFORMS}.ResizeShortestEdge", **resize}], ())

    @cached_property
    def _size(self) -> AskedSize:
        return AskedSize(self._training.resize, self._settings.imgsz)


class AnchorFree(Described):
    detector = None

    @property
    def sizing(self) -> str:  # type: ignore[override]
        return (
            f"they may hold no grid point, and then FCOS does not train on them. Images are {super().sizing}"
        )

    @property
    def grid(self) -> Grid:
        strides_px = self._settings.strides or self._config.point_strides_px()
        return Grid(tuple(strides_px), int(max(self._size.resize.input_wh_px)), math.inf)

    @property
    def network(self) -> Network:
        return replace(super().network, resize=self._size.resize)


class Anchored(Described):
    @cached_property
    def anchors(self) -> SizesRatios:
        return self._config.family(self._settings.strides)

    @cached_property
    def detector(self) -> Detector:  # type: ignore[override]
        return Detector(self.anchors, self._config.rule(), self._size.resize)

    @property
    def grid(self) -> Grid:
        """Known even where the augmentations are not."""
        input_px = max(USUAL_WH_PX)
        with suppress(AnchorError):
            input_px = int(max(self._size.resize.input_wh_px))
        return Grid(self.anchors.strides_px, input_px, math.inf)

    def faults(self) -> list[Finding]:
        self._config.rule()  # thresholds that cannot train should fail a review without data too
        return list(self._config.faults(self.anchors))

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return [*(fault.message for fault in self.faults()), *self._config.notes()]

    def require_form(self, anchors: Family) -> None:
        """Any count will do: the head follows the generator, or is edited with it."""

    def _changes(self, anchors: Family) -> Changes:
        assert isinstance(anchors, SizesRatios)
        return self._config.changes(anchors)

    @property
    def _output_folder(self) -> Path | None:
        """None if it is not on this computer."""
        name = self._config.get(self._config.output_key)
        return as_path(name) if isinstance(name, str) and name and "://" not in name else None


def weights_in(folder: Path) -> Path | None:
    """The latest, as the trainer names them."""
    return max(folder.glob("*.pth"), default=None)
