"""The anchors inside an MMDetection `.pth`."""

from __future__ import annotations

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.mmdet import record
from anchor_adapters.mmdet.generators import read_family
from anchor_adapters.mmdet.head import SQUARE_KEY, Head
from anchor_adapters.mmdet.recognise import literal
from anchor_adapters.mmdet.source import Source
from anchor_core.errors import AnchorError
from anchor_core.levels import Level


def recorded_levels(checkpoint: Checkpoint) -> tuple[Level, ...] | None:
    """From the record that our hook leaves, if there is one."""
    for key, tensor in checkpoint.content["state_dict"].items():
        if key.endswith(record.KEY) and SQUARE_KEY not in key:
            return read_family(record.decode(checkpoint.array(tensor).astype("u1").tobytes())).levels
    return None


def configured_levels(checkpoint: Checkpoint) -> tuple[Level, ...]:
    """From the config text that training stored, parsed and not run."""
    meta = checkpoint.content.get("meta") or {}
    models = Source(meta.get("cfg") or meta.get("config") or "").find_all(("model",))
    try:
        return Head.find({"model": literal(models[-1].node) if models else None}).family().levels
    except AnchorError as error:
        problem = error if models else "it holds weights but no config, so its anchors are unknown"
        raise AnchorError(f"{checkpoint.path}: {problem}") from error
