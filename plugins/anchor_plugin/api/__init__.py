"""Every public name. Functions mirror the commands, and their keywords the options."""

from anchor_core import AnchorError, Level
from anchor_core.anchors.levels import tile
from anchor_plugin.api.clustering import fit, sweep
from anchor_plugin.api.configs import check, diff, hook, patch, review, review_since, show
from anchor_plugin.api.outputs import export, write_plot, write_report
from anchor_plugin.api.scripts import run
from anchor_plugin.results import Advice, Fit, Review, Sweep, Verdict

__all__ = ["Advice", "AnchorError", "Fit", "Level", "Review", "Sweep", "Verdict", "export", "tile"]
__all__ += ["check", "diff", "fit", "hook", "patch", "review", "review_since", "run", "show", "sweep"]
__all__ += ["write_plot", "write_report"]
