"""Whether a report or picture can be written, to ask before any work is done."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from anchor_core.errors import AnchorError, MissingTool
from anchor_plugin.sources import PathLike

REPORT_SUFFIXES, PLOT_SUFFIXES = (".html", ".htm"), (".png", ".svg")


def can_draw() -> bool:
    return all(map(find_spec, ("matplotlib", "jinja2")))


def require_target(path: PathLike, suffixes: tuple[str, ...]) -> None:
    """The suffix also keeps a slip of the hand from writing over a config."""
    if Path(path).suffix.lower() not in suffixes:
        raise AnchorError(f"{path}: give a name that ends in {' or '.join(suffixes)}")
    if not Path(path).parent.is_dir():
        raise AnchorError(f"{Path(path).parent} is not a folder: create it first")
    if not can_draw():
        raise MissingTool(
            "reports and plots need Matplotlib and Jinja2: install this package's `report` extra"
        )
