"""Says whether a detector's anchors suit a dataset, and patches its config when they do not."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from anchor_plugin.api import *  # noqa: F403
else:
    # Imported on first use, so that the command can set up its process before NumPy starts.

    def __getattr__(name: str) -> object:
        api = import_module("anchor_plugin.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__")]
