"""Ways to set keys in a config's text, best-looking first. The caller takes the first that resolves right."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_adapters.editing import Splice
from anchor_adapters.editing.python_edit import applied, inserting, literal, replacing
from anchor_adapters.editing.python_source import KeyPath
from anchor_adapters.files import relative
from anchor_adapters.mmdet.tree import ConfigSource, Tree

# mmengine takes no dots in a package's config path.
STOCK_CONFIG = re.compile(r"/(\w+)/\.mim/configs/([\w/-]+\.py)$")

Changes = dict[KeyPath, Any]


def edits(text: str, changes: Changes, *, is_version2: bool) -> Iterator[tuple[str, frozenset[str]]]:
    """Each new text, with the top-level variables that it changes on the way."""
    source = ConfigSource(text)
    for follow_variables in (True, False):
        places = {path: source.find(path, follow_variables=follow_variables) for path in changes}
        splices: list[Splice] = []
        insertions: dict[ast.expr, Changes] = {}
        for path, found in places.items():
            if found and found.rest:
                insertions.setdefault(found.node, {})[found.rest] = changes[path]
            elif found:
                splices += replacing(source, found.node, changes[path])
        for node, values in insertions.items():
            splices += inserting(source, node, _nest(values))
        inherited = {path: changes[path] for path, found in places.items() if not found}
        if inherited and ("model",) in dict(source.assignments()) and not source.has_read_base:
            continue  # a second `model = ...` would discard the first
        tail = _override(inherited, source.has_read_base) if inherited else ""
        variables = frozenset(name for found in places.values() if found for name in found.variables)
        yield applied(source, splices, tail), variables
    # Last resorts: assignments after everything else, to the file's own dict or to the inherited one.
    for root in ("",) if is_version2 else ("", "_base_."):
        targets = {f"{root}{path[0]}{''.join(f'[{key!r}]' for key in path[1:])}": path for path in changes}
        lines = [f"{target} = {changes[path]!r}\n" for target, path in targets.items()]
        yield applied(source, [], "".join(lines)), frozenset()


def appended(text: str, statement: str) -> str:
    return applied(ConfigSource(text), [], statement)


def child_text(base: Path, folder: Path, source: ConfigSource, *, is_version2: bool) -> str:
    """A config in `folder` that only inherits `base`."""
    if not is_version2 and (stock := STOCK_CONFIG.search(base.resolve().as_posix())):
        return f"_base_ = '{stock[1]}::{stock[2]}'\n"
    way = relative(base.resolve(), folder.resolve())
    if not source.has_read_base:
        return f"_base_ = {way.as_posix()!r}\n"
    names = [name for name in way.with_suffix("").parts if name != ".."]
    module = "." * (way.parts.count("..") + 1) + ".".join(names)
    return f"from mmengine.config import read_base\n\nwith read_base():\n    from {module} import *\n"


def _nest(changes: Changes) -> Tree:
    nested: dict[Any, Any] = {}
    for path, value in changes.items():
        node = nested
        for key in path[:-1]:
            node = node.setdefault(key, {})
        node[path[-1]] = value
    return nested


def _override(changes: Changes, has_read_base: bool) -> str:
    model = _nest(changes)["model"]
    if has_read_base:  # there `model = ...` would replace the whole model
        return "model.update" + literal(model, "", len("model.update"))[len("dict") :] + "\n"
    return f"model = {literal(model, '', len('model = '))}\n"
