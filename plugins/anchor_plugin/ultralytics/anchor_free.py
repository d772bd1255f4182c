"""The coverage check inside an `ultralytics` training run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ultralytics.utils import LOGGER, RANK
from ultralytics.utils.checks import check_file

from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_adapters.ultralytics.anchor_free import grid_of, small_box_fate
from anchor_adapters.ultralytics.dataset import DatasetYaml
from anchor_adapters.ultralytics.live import read_ultralytics
from anchor_core.coverage import cover
from anchor_core.errors import AnchorError
from anchor_plugin.advice import Advice
from anchor_plugin.training import save_verdict
from anchor_plugin.verdict import DataSummary


class CoverageCallback:
    def __init__(self, model: Any, max_imgsz: int | None) -> None:
        head = model.model.model[-1]
        if not hasattr(head, "reg_max"):
            raise AnchorError(f"the {type(head).__name__} head has no grid of boxes to check")
        self._model, self._max_imgsz = model, max_imgsz
        self._strides_px, self._reg_max = head.stride.tolist(), head.reg_max

    def attach(self) -> None:
        if self._max_imgsz:
            self._model.add_callback("on_pretrain_routine_start", self.choose_size)
        self._model.add_callback("on_pretrain_routine_end", self.check)
        del self._model  # several GPUs get the callbacks pickled

    def choose_size(self, trainer: Any) -> None:
        """The size must be set before the trainer loads its labels, so we read them ourselves."""
        settings = trainer.args
        if settings.resume or not self._max_imgsz:
            return
        boxes = sound_boxes(
            [
                DatasetYaml(Path(check_file(str(settings.data), download=False) or settings.data)).read(
                    ReadOptions()
                )
            ]
        )
        coverage = cover(
            grid_of(self._strides_px, _side_px(settings.imgsz), self._reg_max), boxes, self._max_imgsz
        )
        strides_px = coverage.present.grid.strides_px
        sizes_px = [
            option.grid.input_px for option in coverage.options if option.grid.strides_px == strides_px
        ]
        if coverage.recommended and sizes_px:
            LOGGER.info(f"anchor-plugin: imgsz goes from {settings.imgsz} to {sizes_px[0]}")
            settings.imgsz = sizes_px[0]

    def check(self, trainer: Any) -> None:
        if RANK > 0:
            return
        datasets = [read_ultralytics(trainer.train_loader.dataset, trainer.data["names"])]
        boxes, name = sound_boxes(datasets), Path(str(trainer.args.model))
        coverage = cover(grid_of(self._strides_px, _side_px(trainer.args.imgsz), self._reg_max), boxes)
        advice = Advice(name, DataSummary.of(datasets), coverage, small_box_fate(), (), boxes)
        LOGGER.info(f"anchor-plugin:\n{advice.text()}")
        save_verdict(Path(trainer.save_dir), advice)


def _side_px(imgsz: Any) -> int:
    return int(max(imgsz) if isinstance(imgsz, (list, tuple)) else imgsz)
