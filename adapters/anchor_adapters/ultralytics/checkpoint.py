"""The anchors inside a YOLOv5-style `.pt`."""

from __future__ import annotations

from anchor_adapters.checkpoints import Checkpoint
from anchor_core.errors import AnchorError
from anchor_core.levels import Level


def trained_levels(checkpoint: Checkpoint) -> tuple[Level, ...]:
    """From the head's own buffer. The YAML in a checkpoint is stale after AutoAnchor."""
    model = next(m for m in map(checkpoint.content.get, ("ema", "model")) if m is not None)
    *_, head = model.state["_modules"]["model"].state["_modules"].values()
    if "anchors" not in head.state["_buffers"]:
        raise AnchorError(f"{checkpoint.path} is anchor-free: its {head.name} head has no anchors")
    strides_px = checkpoint.array(head.state["stride"]).tolist()
    cells = checkpoint.array(head.state["_buffers"]["anchors"]).astype(float)
    levels = [
        Level(stride, tuple(map(tuple, (own * stride).round(2).tolist())))
        for stride, own in zip(strides_px, cells)
    ]
    return tuple(sorted(levels, key=lambda level: level.stride_px))
