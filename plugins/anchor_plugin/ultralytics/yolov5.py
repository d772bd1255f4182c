"""Fitting anchors inside a YOLOv5, YOLOv3 or YOLOv7 training run."""

from __future__ import annotations

import inspect
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from anchor_adapters.ultralytics.hyp import training_rules
from anchor_adapters.ultralytics.live import read_yolov5
from anchor_adapters.ultralytics.rows import PLACEHOLDER_PX
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array
from anchor_core.levels import Level
from anchor_core.pairs import FreePairs
from anchor_plugin.absorbing import absorb_sigmoid
from anchor_plugin.text import verdict_text
from anchor_plugin.training import Plan, judge_live, save_verdict
from anchor_plugin.writing import write_output

MODEL_FILE = "model_anchors.yaml"


class Yolov5Callback:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def attach(self, callbacks: Any) -> None:
        callbacks.register_action("on_pretrain_routine_start", "anchor-plugin", self.before_setup)
        callbacks.register_action("on_pretrain_routine_end", "anchor-plugin", self.before_training)
        callbacks.register_action("on_train_epoch_start", "anchor-plugin", self.before_epoch)

    def before_setup(self) -> None:
        if not self._plan.check_only:
            _trainer("opt")["opt"].noautoanchor = True  # we judge the user's anchors, not its replacements

    def before_training(self, *_: Any, **__: Any) -> None:
        """Runs on rank 0 only. Wrapping the model for other ranks then copies the anchors to them."""
        run = _trainer("model", "ema", "dataset", "opt", "hyp", "imgsz", "save_dir")
        if not run["opt"].resume:
            self._judge(run, epoch=0)

    def before_epoch(self) -> None:
        """Runs on every rank. Each holds all the labels and the fit is seeded, so they agree."""
        if self._plan.is_scheduled and self._plan.swaps_at((run := _trainer("model", "epoch"))["epoch"]):
            self._judge(run, run["epoch"])

    def _judge(self, run: dict[str, Any], epoch: int) -> None:
        models = [getattr(run["model"], "module", run["model"]), *([run["ema"].ema] if run["ema"] else [])]
        head = models[0].model[-1]
        strides_px = head.stride.tolist()
        old_px = (head.anchors.detach().cpu().double().numpy() * np.reshape(strides_px, (-1, 1, 1))).round(2)
        has_placeholders = old_px.min() <= 0
        old_px = np.maximum(old_px, PLACEHOLDER_PX)
        order = np.argsort(strides_px)
        present = FreePairs(tuple(Level(strides_px[n], tuple(map(tuple, old_px[n].tolist()))) for n in order))
        rules = training_rules(run["imgsz"], lambda key, stock, *_: float(run["hyp"].get(key, stock)))
        verdict = judge_live(
            run["opt"].cfg or run["opt"].weights,
            Detector(present, *rules),
            f"long side scaled to {run['imgsz']}, with this run's augmentation",
            [read_yolov5(run["dataset"], run["names"])],
            force=self._plan.force or has_placeholders,
        )
        is_due = epoch > 0 or not self._plan.start_epoch or has_placeholders
        new_px = old_px.copy()
        if verdict.change and is_due:
            new_px[order] = [level.anchors_px for level in verdict.levels]
        if int(os.environ.get("RANK", -1)) <= 0:
            print(f"anchor-plugin:\n{verdict_text(verdict)}", file=sys.stderr)
            save_verdict(Path(run["save_dir"]), verdict, epoch)
        if self._plan.check_only:
            return
        for model in models:
            _set_anchors(model, new_px, old_px if epoch else None)
        if int(os.environ.get("RANK", -1)) <= 0:
            write_output(
                Path(run["save_dir"], MODEL_FILE),
                yaml.safe_dump(models[0].yaml, sort_keys=False, default_flow_style=None),
            )


def _trainer(*names: str) -> dict[str, Any]:
    """The local variables of the script's `train` function, since its callbacks are not handed the model."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "train" and all(name in frame.f_locals for name in names):
            return dict(frame.f_locals)
        frame = frame.f_back
    raise AnchorError(f"found no `train` function with {', '.join(names)}: patch the model's YAML instead")


def _set_anchors(model: Any, new_px: Array, absorb_from_px: Array | None) -> None:
    """In place, because the loss keeps a reference to the tensor."""
    head = model.model[-1]
    anchors_px = head.anchors.new_tensor(new_px)
    head.anchors.copy_(anchors_px / head.stride.to(anchors_px).view(-1, 1, 1))
    if hasattr(head.anchor_grid, "copy_"):  # YOLOv7 holds them twice
        head.anchor_grid.copy_(anchors_px.view_as(head.anchor_grid))
    head.grid = [grid.new_zeros(1) for grid in head.grid]  # or inference would go on with cached anchors
    model.yaml["anchors"] = [[int(v) if v == int(v) else v for v in row.ravel().tolist()] for row in new_px]
    if absorb_from_px is not None:
        for conv, ratio in zip(head.m, absorb_from_px / new_px):
            absorb_sigmoid(conv, ratio)
