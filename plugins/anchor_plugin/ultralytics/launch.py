"""`anchor-plugin run`: an unedited training script, with the callback in place."""

from __future__ import annotations

import importlib
import re
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anchor_adapters.files import read_config
from anchor_adapters.ultralytics.stock import package_folder
from anchor_core.errors import AnchorError
from anchor_plugin.sources import file_errors
from anchor_plugin.training import Plan

AUTOANCHOR_IMPORT = re.compile(r"^from ([\w.]*utils)\.autoanchor import", re.MULTILINE)
HAS_CALLBACKS = re.compile(r"^\s*callbacks\.run\(.on_pretrain_routine_end", re.MULTILINE)


def launch(path: Path, arguments: Sequence[str], **plan: Any) -> None:
    """Without such a file, the `yolov5` package's script of that name is used."""
    settings = Plan(**plan)
    installed = package_folder("yolov5", str(path))
    path = installed if not path.exists() and installed and installed.exists() else path
    with file_errors():
        text = read_config(path)
    found = AUTOANCHOR_IMPORT.search(text)
    if not found:
        raise AnchorError(
            f"{path} is not a YOLOv5, YOLOv3 or YOLOv7 training script: it does not use AutoAnchor"
        )
    has_callbacks = HAS_CALLBACKS.search(text)
    if not has_callbacks and (settings.is_scheduled or any(word.startswith("--noa") for word in arguments)):
        raise AnchorError(
            f"{path} has no callbacks, so we take AutoAnchor's place: "
            "leave out --noautoanchor, --start-epoch and --refit-every"
        )

    home = path.absolute().parent
    sys.path[:0] = [str(home if (home / "utils").is_dir() else home.parent)] * (found[1] == "utils")
    sys.argv = [str(path), *arguments]
    try:
        module: Any = importlib.import_module(f"{found[1]}.{'callbacks' if has_callbacks else 'autoanchor'}")
        from anchor_plugin.ultralytics.yolov5 import Yolov5Callback
    except ImportError as error:
        raise AnchorError(f"{path} cannot start ({error}): use the environment that you train in") from error
    callback = Yolov5Callback(settings)
    if has_callbacks:

        class Callbacks(module.Callbacks):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                callback.attach(self)

        module.Callbacks = Callbacks
    else:
        stock_check = module.check_anchors

        def check_anchors(*arguments: Any, **options: Any) -> None:
            if settings.check_only:
                stock_check(*arguments, **options)
            callback.before_training()

        module.check_anchors = check_anchors
    runpy.run_path(str(path), run_name="__main__")
