"""Says whether a detector's anchors suit a dataset, and patches its config when they do not."""

from anchor_core.errors import AnchorError
from anchor_core.grid import tile
from anchor_core.levels import Level
from anchor_plugin.advice import Advice
from anchor_plugin.api import check, diff, hook, patch, run, show
from anchor_plugin.clustering import fit, sweep
from anchor_plugin.deployment import export
from anchor_plugin.fits import Fit, Sweep
from anchor_plugin.report.api import write_plot, write_report
from anchor_plugin.reviewing.api import review, review_since
from anchor_plugin.reviewing.result import Review
from anchor_plugin.verdict import Verdict

__version__ = "0.1.0"
__all__ = [
    "Advice",
    "AnchorError",
    "Fit",
    "Level",
    "Review",
    "Sweep",
    "Verdict",
    "check",
    "diff",
    "export",
    "fit",
    "hook",
    "patch",
    "review",
    "review_since",
    "run",
    "show",
    "sweep",
    "tile",
    "write_plot",
    "write_report",
]
