"""Loading a LazyConfig with Detectron2. That runs the config's Python, as training does."""

from __future__ import annotations

import builtins
import io
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from anchor_adapters.detectron2.dialect import Tree
from anchor_adapters.detectron2.installed import Catalogs, imported
from anchor_adapters.detectron2.lazy import Lazy
from anchor_adapters.detectron2.recognising import program_line
from anchor_adapters.detectron2.yacs import TRANSFORMS
from anchor_adapters.detectron2.yaml_loading import split_options
from anchor_adapters.files import Texts, is_there, read_config, relative, standing_in, whole_path
from anchor_adapters.running import one_line, quietly, refuse_line
from anchor_core import AnchorError

CONFIG_PACKAGE = re.compile(r"^detectron2\._cfg_loader\w*\.")  # named anew at each load


def load_lazy(path: Path, text: str, cfg_options: Sequence[str], texts: Texts) -> tuple[Lazy, Catalogs]:
    """The config as if `path` held `text`, and the datasets that are registered once it has run."""
    library, catalogs = imported("config.lazy", f"{path}: reading a LazyConfig"), Catalogs(path)
    overrides = list(map("=".join, split_options(cfg_options)))
    name = whole_path(
        path if path.suffix == ".py" else path.with_name(f"{path.name}.py")
    )  # it takes no backup
    try:
        with standing_in({**texts, name: text}), _served(library), catalogs.in_force(), quietly():
            config = library.LazyConfig.load(str(name))
            tree = plain_tree(library.LazyConfig.apply_overrides(config, overrides) if overrides else config)
    except AnchorError:
        raise
    except (Exception, SystemExit) as error:  # the config is the user's program, and may raise anything
        cause = error.__cause__ if isinstance(error.__cause__, SyntaxError) else error
        raise AnchorError(
            f"{_place(cause, path, name)}: Detectron2 cannot load it: {one_line(cause)}"
        ) from error
    return Lazy(path, tree), catalogs


def _place(error: BaseException, path: Path, name: Path) -> str:
    """The config's line that failed, or that led to a base which did."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [
        getattr(error, "lineno", None),
        *(n for frame, n in frames if frame.f_code.co_filename == str(name)),
    ]
    return f"{path}:{lines[-1]}" if lines[-1] else str(path)


@contextmanager
def _served(library: Any) -> Iterator[None]:
    """Have the library see our texts, with nothing written, and open no program."""

    def open_served(name: str, mode: str = "r") -> io.StringIO:
        text = read_config(Path(name)).lstrip("\ufeff").encode("utf-8", "replace").decode()
        refuse_line(relative(name), program_line(text))
        return io.StringIO(text, newline=None)

    theirs, importer = library.PathManager, builtins.__import__
    library.PathManager = SimpleNamespace(open=open_served, isfile=lambda name: is_there(Path(name)))
    try:
        yield
    finally:
        library.PathManager, builtins.__import__ = theirs, importer  # it keeps its own if a config fails


def plain_tree(config: Any) -> Tree:
    """Dicts, lists, numbers and text, with references followed."""
    return {key: _plain(_item(config, key), key) for key in config}


def _item(config: Any, key: object) -> object:
    try:
        return config[key]
    except Exception:  # a value that the command line is to give, or a reference to one
        return "???"


def _plain(value: Any, key: object = "") -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return plain_tree(value)
    if isinstance(value, Sequence):
        return [_plain(_item(value, number)) for number in range(len(value))]
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    named = value if hasattr(value, "__qualname__") else type(value)
    name = CONFIG_PACKAGE.sub("", f"{named.__module__}.{named.__qualname__}")
    if key == "_target_" or named is value:
        return name
    return {"_target_": name, **plain_tree(vars(value) if name.startswith(TRANSFORMS) else {})}
