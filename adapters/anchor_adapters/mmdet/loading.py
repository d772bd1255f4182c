"""Resolving a config with mmengine itself. That runs the config's Python, as training does."""

from __future__ import annotations

import argparse
import io
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from anchor_adapters.mmdet.tree import Tree
from anchor_core.errors import AnchorError, MissingTool


def resolve(
    path: Path, text: str, cfg_options: Sequence[str] = (), other_texts: Mapping[Path, str] | None = None
) -> Tree:
    """The config as if `path` held `text`."""
    try:
        import mmengine.config.config as engine
    except ImportError as error:
        raise MissingTool(
            f"{path}: reading MMDetection configs needs mmengine ({error}): "
            "use the environment that you train in, or install this package's `mmdet` extra"
        ) from error
    if not all("=" in option for option in cfg_options):
        raise AnchorError("--cfg-options takes KEY=VALUE, as in tools/train.py")
    if path.suffix != ".py":  # a backup, which mmengine would refuse by its name
        path = path.with_name(f"{path.name.replace('.', '_')}.py")
    try:
        with _served(engine, {**(other_texts or {}), path.resolve(): text}), redirect_stdout(sys.stderr):
            config = engine.Config.fromfile(str(path), import_custom_modules=False)
            options = argparse.Namespace()
            engine.DictAction([], "values")(None, options, list(cfg_options))
            config.merge_from_dict(options.values)
            tree: Tree = config.to_dict()
    except (Exception, SystemExit) as error:  # the config is the user's program, and may raise anything
        raise AnchorError(f"{_place(error, path)}: mmengine cannot load it: {one_line(error)}") from error
    return tree


@contextmanager
def _served(engine: Any, texts: Mapping[Path, str]) -> Iterator[None]:
    """Have mmengine see these texts at these paths, so that an edit is checked with nothing written."""

    def open_served(name: str, *arguments: Any, **options: Any) -> Any:
        if Path(name).resolve() in texts:
            return io.StringIO(texts[Path(name).resolve()].lstrip("\ufeff"), newline=None)
        return open(name, *arguments, **options)

    check_file_exist = engine.check_file_exist
    engine.open = open_served
    engine.check_file_exist = lambda name: Path(name).resolve() in texts or check_file_exist(name)
    try:
        yield
    finally:
        engine.check_file_exist = check_file_exist
        del engine.open


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(getattr(error, 'msg', None) or error).split()):.200}"


def _place(error: BaseException, path: Path) -> str:
    """The file and line that failed. mmengine runs a config under no name, but its frames know which."""
    line = getattr(error, "lineno", None)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name in ("_file2dict", "_parse_lazy_import"):
            running = Path(frame.f_locals["filename"])
            path = path if running.resolve() == path.resolve() else running
        if frame.f_code.co_name == "<module>" and line is None:
            line = number
    return f"{path}:{line}" if line else str(path)
