"""Putting our callback into a YOLOv5-style training script that is not edited."""

from __future__ import annotations

import importlib
import re
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anchor_adapters.files import read_config
from anchor_adapters.ultralytics.framework import package_folder
from anchor_core import AnchorError
from anchor_plugin.options import file_errors
from anchor_plugin.training.session import Plan
from anchor_plugin.ultralytics.callbacks import NO_SCHEDULES, Yolov5Callback

AUTOANCHOR_IMPORT = re.compile(r"^from ([\w.]*utils)\.autoanchor import", re.MULTILINE)
EVENT = re.compile(r"^[ \t]*callbacks\.run\(.(\w+)", re.MULTILINE)


def run_script(path: Path, arguments: Sequence[str], plan: Plan) -> None:
    installed = package_folder("yolov5", str(path))
    path = installed if not path.exists() and installed and installed.exists() else path
    with file_errors():
        text = read_config(path)
    found = AUTOANCHOR_IMPORT.search(text)
    if not found:
        raise AnchorError(
            f"{path} is not a YOLOv5, YOLOv3 or YOLOv7 training script: it does not use AutoAnchor"
        )
    events = EVENT.findall(text)
    has_callbacks = "on_pretrain_routine_end" in events
    if not has_callbacks and (plan.is_scheduled or any(str(word).startswith("--noa") for word in arguments)):
        raise AnchorError(
            f"{path} has no callbacks, so we take AutoAnchor's place: "
            "leave out --noautoanchor, --start-epoch and --refit-every"
        )
    if plan.is_scheduled and "on_train_epoch_start" not in events:
        raise AnchorError(f"{path}: {NO_SCHEDULES}")
    if has_callbacks and not plan.check_only and "--noautoanchor" in text:
        arguments = [*arguments, "--noautoanchor"]  # older scripts fire no event in time to set it

    home = path.absolute().parent
    if found[1] == "utils":  # a clone, not the package
        sys.path.insert(0, str(home if (home / "utils").is_dir() else home.parent))
    sys.argv = [str(path), *map(str, arguments)]
    try:
        module: Any = importlib.import_module(f"{found[1]}.{'callbacks' if has_callbacks else 'autoanchor'}")
    except ImportError as error:
        raise AnchorError(f"{path} cannot start ({error}): use the environment that you train in") from error
    callback = Yolov5Callback(plan)
    if has_callbacks:

        class Callbacks(module.Callbacks):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                callback.attach(self)

        module.Callbacks = Callbacks
    else:
        stock_check = module.check_anchors

        def check_anchors(*arguments: Any, **options: Any) -> None:
            if plan.check_only:
                stock_check(*arguments, **options)
            callback.before_training()

        module.check_anchors = check_anchors
    runpy.run_path(str(path), run_name="__main__")
