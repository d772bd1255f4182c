"""The runs that YOLOv5 and its relatives keep under `runs/`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import as_path
from anchor_adapters.labels.lists import around
from anchor_core import AnchorError


def weights_since(config: Path) -> list[Path]:
    """The last weights of each run of this model since its YAML was written, newest first."""
    saved: dict[Path, float] = {}
    for root in dict.fromkeys([Path(), *around(config)]):
        for options in root.glob("runs/**/opt.yaml"):
            weights = options.parent / "weights/last.pt"
            with suppress(AnchorError, OSError):  # a run may have saved nothing yet
                saved_s = weights.stat().st_mtime
                if saved_s > config.stat().st_mtime and _model_name(options) == config.stem:
                    saved[weights] = saved_s
    return sorted(saved, key=saved.__getitem__, reverse=True)


def _model_name(options: Path) -> str:
    """Without `--cfg`, the model and its anchors come from `--weights`."""
    values = Document(options).values
    return as_path(str(values.get("cfg") or values.get("weights"))).stem
