"""The anchors that a checkpoint was really trained with."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anchor_core.errors import AnchorError
from anchor_core.levels import Level, flatten

HALF_PRECISION = 2e-3


def agree(levels: Sequence[Level], trained: Sequence[Level]) -> bool:
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, HALF_PRECISION, 0.01)
        for ours, theirs in zip(flatten(levels)[:2], flatten(trained)[:2])
    )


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
