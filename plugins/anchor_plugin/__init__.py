"""Says whether a detector's anchors suit a dataset, and patches its config when they do not."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Each name is imported on first use, as importing is half of a command's time on a small dataset.
_NAMES_BY_MODULE = {
    "anchor_core.errors": ["AnchorError"],
    "anchor_core.grid": ["tile"],
    "anchor_core.levels": ["Level"],
    "anchor_plugin.advice": ["Advice"],
    "anchor_plugin.api": ["check", "diff", "hook", "patch", "run", "show"],
    "anchor_plugin.clustering": ["fit", "sweep"],
    "anchor_plugin.deployment": ["export"],
    "anchor_plugin.fits": ["Fit", "Sweep"],
    "anchor_plugin.report.api": ["write_plot", "write_report"],
    "anchor_plugin.reviewing.api": ["review", "review_since"],
    "anchor_plugin.reviewing.result": ["Review"],
    "anchor_plugin.verdict": ["Verdict"],
}

if TYPE_CHECKING:
    from anchor_core.errors import AnchorError as AnchorError
    from anchor_core.grid import tile as tile
    from anchor_core.levels import Level as Level
    from anchor_plugin.advice import Advice as Advice
    from anchor_plugin.api import (
        check as check,
        diff as diff,
        hook as hook,
        patch as patch,
        run as run,
        show as show,
    )
    from anchor_plugin.clustering import fit as fit, sweep as sweep
    from anchor_plugin.deployment import export as export
    from anchor_plugin.fits import Fit as Fit, Sweep as Sweep
    from anchor_plugin.report.api import write_plot as write_plot, write_report as write_report
    from anchor_plugin.reviewing.api import review as review, review_since as review_since
    from anchor_plugin.reviewing.result import Review as Review
    from anchor_plugin.verdict import Verdict as Verdict
else:
    _MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
