"""Resolving a config with mmengine, or 2.x's mmcv. That runs the config's Python, as training does."""

from __future__ import annotations

import argparse
import io
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from anchor_adapters.files import real, relative, stand_in, whole_paths
from anchor_adapters.mmdet.recognising import refuse_program
from anchor_adapters.mmdet.tree import Tree
from anchor_adapters.mmdet.version2 import has_old_mmcv
from anchor_adapters.running import one_line, quietly
from anchor_core.errors import AnchorError, BadOption, MissingTool


def resolve(
    path: Path, text: str, cfg_options: Sequence[str] = (), other_texts: Mapping[Path, str] | None = None
) -> Tree:
    """The config as if `path` held `text`."""
    library = "mmcv" if has_old_mmcv() else "mmengine"
    try:
        with quietly():
            engine = import_module("mmcv.utils.config" if has_old_mmcv() else "mmengine.config.config")
    except ImportError as error:
        raise MissingTool(
            f"{path}: reading MMDetection configs needs {library} ({error}): "
            "use the environment that you train in, or install this package's `mmdet` extra"
        ) from error
    if not all("=" in option for option in cfg_options):
        raise BadOption("--cfg-options takes KEY=VALUE, as in tools/train.py")
    if path.suffix != ".py":  # a backup, which mmengine would refuse by its name
        path = path.with_name(f"{path.name.replace('.', '_')}.py")
    texts = {**(other_texts or {}), **dict.fromkeys(whole_paths(path), text)}
    try:
        with _served(engine, texts), quietly():
            config = engine.Config.fromfile(str(path), import_custom_modules=False)
            options = argparse.Namespace()
            engine.DictAction([], "values")(None, options, list(cfg_options))
            config.merge_from_dict(options.values)
            tree: Tree = config.to_dict()
    except MissingTool as error:
        raise MissingTool(f"{path}: {error}") from error
    except AnchorError:
        raise
    except (Exception, SystemExit) as error:  # the config is the user's program, and may raise anything
        raise AnchorError(f"{_place(error, path)}: {library} cannot load it: {one_line(error)}") from error
    return tree


@contextmanager
def _served(engine: Any, texts: Mapping[Path, str]) -> Iterator[None]:
    """Have the library see these texts at these paths, with nothing written, and open no program."""

    def open_served(name: str, mode: str = "r", **options: Any) -> Any:
        if mode != "r":
            return open(name, mode, **options)
        if (text := stand_in(Path(name), texts)) is None:
            text = Path(name).read_text(**options)
        else:
            text = text.lstrip("\ufeff")
        refuse_program(relative(name), text)
        return io.StringIO(text, newline=None)

    check_file_exist = engine.check_file_exist
    ours = {
        "check_file_exist": lambda name: stand_in(Path(name), texts) is not None or check_file_exist(name),
        # mmengine's own two need `pkg_resources`, which new environments lack.
        "is_installed": lambda package: bool(_package_folder(package)),
        "get_installed_path": _package_folder,
    }
    ours = {name: function for name, function in ours.items() if hasattr(engine, name)}
    theirs, search_path = {name: getattr(engine, name) for name in ours}, sys.path[:]
    vars(engine).update(ours, open=open_served)
    try:
        yield
    finally:
        vars(engine).update(theirs)
        del engine.open
        if has_old_mmcv():  # it leaves its temporary folder there when a config fails
            sys.path[:] = search_path


def stock_config(name: str) -> Path | None:
    """The file that a name like `mmdet::ssd/ssd300_coco.py` stands for."""
    package, is_stock, way = name.partition("::")
    if not (is_stock and package.isidentifier()):
        return None
    if not ((spec := find_spec(package)) and spec.origin):
        raise MissingTool(f"{name}: `{package}` is not installed here: use the environment that you train in")
    return Path(spec.origin).parent / ".mim/configs" / way


def _package_folder(package: str) -> str:
    spec = find_spec(package)
    if not (spec and spec.origin):
        raise MissingTool(
            f"a base config is in `{package}`, which is not installed here: use the environment that you "
            f"train in, or give pre-commit's hook "
            f"`additional_dependencies: [mmengine-lite, packaging, {package}]`"
        )
    return str(Path(spec.origin).parent)


def _place(error: BaseException, path: Path) -> str:
    """The file and line that failed. mmengine runs a config under no name, but its frames know which."""
    line = getattr(error, "lineno", None)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name in ("_file2dict", "_parse_lazy_import"):
            running = Path(frame.f_locals["filename"])
            path = path if real(running) == real(path) else relative(running)
        if frame.f_code.co_name == "<module>" and line is None:
            line = number
    return f"{path}:{line}" if line else str(path)
