"""The one entry point for both kinds of trainer."""

from __future__ import annotations

from typing import Any

from anchor_core.errors import AnchorError
from anchor_plugin.training import Plan


def register(target: Any, *, max_imgsz: int | None = None, **plan: Any) -> Any:
    """Add our callbacks to YOLOv5's `Callbacks`, or to an `ultralytics.YOLO` model, and return it.

    For YOLOv5, `plan` takes check_only, start_epoch, refit_every and force. For a `YOLO` model,
    `max_imgsz` lets the recommended input size be applied, up to that size.
    """
    if hasattr(target, "register_action") and max_imgsz is None:
        from anchor_plugin.ultralytics.yolov5 import Yolov5Callback

        Yolov5Callback(Plan(**plan)).attach(target)
    elif hasattr(target, "add_callback") and not plan:
        from anchor_plugin.ultralytics.anchor_free import CoverageCallback

        CoverageCallback(target, max_imgsz).attach()
    else:
        raise AnchorError(
            "register takes YOLOv5's Callbacks (with check_only, start_epoch, refit_every or force), "
            "or an ultralytics.YOLO model (with max_imgsz)"
        )
    return target
