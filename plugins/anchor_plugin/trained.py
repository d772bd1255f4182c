"""The anchors that a checkpoint was really trained with."""

from __future__ import annotations

from pathlib import Path

from anchor_core.errors import AnchorError
from anchor_core.levels import Level

HALF_PRECISION = 2e-3


def trained_levels(path: Path) -> tuple[tuple[Level, ...], bool]:
    """The anchors, and whether they come from our hook's record."""
    from anchor_adapters.checkpoints import Checkpoint
    from anchor_adapters.mmdet import checkpoint as mmdet
    from anchor_adapters.ultralytics import checkpoint as yolov5

    checkpoint = Checkpoint(path)
    try:
        if "state_dict" not in checkpoint.content:
            return yolov5.trained_levels(checkpoint), False
        recorded = mmdet.recorded_levels(checkpoint)
        return recorded or mmdet.configured_levels(checkpoint), recorded is not None
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration, SyntaxError) as error:
        raise AnchorError(
            f"{path}: not a YOLOv5 or MMDetection checkpoint whose anchors we can find"
        ) from error
