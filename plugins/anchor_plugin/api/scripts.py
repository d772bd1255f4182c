"""Starting a training script."""

from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import PathLike
from anchor_plugin.options import checked, pick
from anchor_plugin.training.session import Plan


@checked
def run(
    script: PathLike,
    arguments: Sequence[str] = (),
    *,
    check_only: bool = False,
    force: bool = False,
    start_epoch: int = 0,
    refit_every: int = 0,
) -> None:
    """Run a YOLOv5-style training script in this process, with the callback in place.

    Without such a file, the `yolov5` package's script of that name is used. `arguments` are the script's
    own, and the keywords are those of `anchor_plugin.ultralytics.register`.
    """
    from anchor_plugin.ultralytics.scripts import run_script  # no other command needs that adapter

    run_script(Path(script), arguments, pick(Plan, locals()))
