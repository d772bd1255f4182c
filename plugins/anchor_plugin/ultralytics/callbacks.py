"""The callbacks for both kinds of trainer."""

from __future__ import annotations

import inspect
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from anchor_adapters.labels.dataset import ReadOptions, sound_boxes
from anchor_adapters.registry import read_datasets
from anchor_adapters.ultralytics.live import LiveAnchorFree, LiveYolov5
from anchor_core import AnchorError
from anchor_core.errors import BadOption
from anchor_core.judging.coverage import cover
from anchor_core.judging.sample import Sample
from anchor_plugin.options import checked, pick
from anchor_plugin.training.session import Plan, Session

NO_SCHEDULES = (
    "this trainer fires no event before an epoch (YOLOv5 does from 6.2), so anchors cannot be swapped: "
    "leave out --start-epoch and --refit-every"
)
AUTOANCHOR_RAN = (
    "anchor-plugin: in this trainer AutoAnchor runs before us. To have your own anchors judged, "
    "give --noautoanchor"
)


@checked
def register(
    target: Any,
    *,
    check_only: bool = False,
    force: bool = False,
    start_epoch: int = 0,
    refit_every: int = 0,
    max_imgsz: int | None = None,
) -> Any:
    """Add our callbacks to YOLOv5's `Callbacks`, or to an `ultralytics.YOLO` model, and return it.

    Args:
        check_only: Log the verdict and change nothing.
        force: Take the best fit even when the verdict is keep.
        start_epoch: Train this many epochs on the present anchors, then switch.
        refit_every: Judge again every so many epochs.
        max_imgsz: The only one for a `YOLO` model: apply the recommended input size, up to this.
    """
    plan = pick(Plan, locals())
    if hasattr(target, "register_action") and max_imgsz is None:
        Yolov5Callback(plan).attach(target)
    elif hasattr(target, "add_callback") and plan == Plan():
        CoverageCallback(target.model.model[-1], max_imgsz).attach(target)
    else:
        raise BadOption(
            "register takes YOLOv5's Callbacks (with check_only, start_epoch, refit_every or force), "
            "or an ultralytics.YOLO model (with max_imgsz)"
        )
    return target


class Yolov5Callback:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._has_early_events = plan, False

    def attach(self, callbacks: Any) -> None:
        callbacks.register_action("on_pretrain_routine_start", "anchor-plugin", self.before_setup)
        callbacks.register_action("on_pretrain_routine_end", "anchor-plugin", self.after_autoanchor)
        callbacks.register_action("on_pretrain_routine_end", "anchor-plugin", self.before_training)
        callbacks.register_action("on_train_epoch_start", "anchor-plugin", self.before_epoch)

    def before_setup(self) -> None:
        """YOLOv5 6.0 and 6.1 fire neither this nor the event before an epoch."""
        self._has_early_events = True
        if not self._plan.check_only:
            _trainer("opt")["opt"].noautoanchor = True  # we judge the user's anchors, not its replacements

    def after_autoanchor(self, *_: Any, **__: Any) -> None:
        opt = _trainer("opt")["opt"]
        if not (self._plan.check_only or opt.resume or getattr(opt, "noautoanchor", True)):
            print(AUTOANCHOR_RAN, file=sys.stderr)

    def before_training(self, *_: Any, **__: Any) -> None:
        """Runs on rank 0 only. Wrapping the model for other ranks then copies the anchors to them."""
        run = _trainer("model", "ema", "dataset", "opt", "hyp", "imgsz", "save_dir")
        if self._plan.is_scheduled and not self._has_early_events:
            raise AnchorError(NO_SCHEDULES)
        if not run["opt"].resume:
            session, model = self._session(run), LiveYolov5(run)
            session.start(model)
            if not self._plan.check_only:
                session.publish(model)

    def before_epoch(self) -> None:
        if self._plan.is_scheduled and self._plan.swaps_at((run := _trainer("model", "epoch"))["epoch"]):
            self._session(run).swap(LiveYolov5(run), run["epoch"])

    def _session(self, run: dict[str, Any]) -> Session:
        is_main = int(os.environ.get("RANK", -1)) <= 0
        return Session(self._plan, Path(run["save_dir"]), is_main, partial(print, file=sys.stderr))


class CoverageCallback:
    """It holds no model, as several GPUs get the callbacks pickled."""

    def __init__(self, head: Any, max_imgsz: int | None) -> None:
        if not hasattr(head, "reg_max"):
            raise AnchorError(f"the {type(head).__name__} head has no grid of boxes to check")
        self._strides_px, self._reg_max, self._max_imgsz = head.stride.tolist(), head.reg_max, max_imgsz

    def attach(self, model: Any) -> None:
        model.add_callback("on_pretrain_routine_start", self.choose_size)
        model.add_callback("on_pretrain_routine_end", self.check)

    def choose_size(self, trainer: Any) -> None:
        """The size must be set before the trainer loads its labels, so we read them ourselves."""
        from ultralytics.utils import LOGGER

        settings, network = trainer.args, LiveAnchorFree(trainer, self._strides_px, self._reg_max).network
        if settings.resume or not self._max_imgsz:
            return
        trainer.get_dataset()  # which turns a name, a folder or an archive into the path of its YAML
        sample = Sample.of(sound_boxes(read_datasets([Path(settings.data)], ReadOptions())))
        advised = cover(network, sample, lambda: None).recommended  # without an image size, never tiles
        most_px = self._max_imgsz // network.step_px * network.step_px
        if advised and most_px > network.grid.input_px:
            imgsz = int(min(advised.option.input_wh_px[0], most_px))
            LOGGER.info(f"anchor-plugin: imgsz goes from {settings.imgsz} to {imgsz}")
            settings.imgsz = imgsz

    def check(self, trainer: Any) -> None:
        from ultralytics.utils import LOGGER, RANK

        if RANK <= 0:
            model = LiveAnchorFree(trainer, self._strides_px, self._reg_max)
            Session(Plan(), Path(trainer.save_dir), is_main=True, log=LOGGER.info).judge(model)


def _trainer(*names: str) -> dict[str, Any]:
    """The local variables of the script's `train` function, since its callbacks are not handed the model."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "train" and all(name in frame.f_locals for name in names):
            return dict(frame.f_locals)
        frame = frame.f_back
    raise AnchorError(f"found no `train` function with {', '.join(names)}: patch the model's YAML instead")
