"""Says whether a detector's anchors suit a dataset, and patches its config when they do not."""

from anchor_core.errors import AnchorError
from anchor_core.grid import tile
from anchor_core.levels import Level
from anchor_plugin.advice import Advice
from anchor_plugin.api import check, diff, patch, show
from anchor_plugin.clustering import Fit, fit
from anchor_plugin.verdict import Verdict

__all__ = [
    "Advice",
    "AnchorError",
    "Fit",
    "Level",
    "Verdict",
    "check",
    "diff",
    "fit",
    "patch",
    "show",
    "tile",
]
