"""Ways to set keys in a config's text, best-looking first. The caller takes the first that resolves right."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_adapters.files import relative, to_bytes
from anchor_adapters.mmdet.layout import COLUMNS, INDENT, entry, literal
from anchor_adapters.mmdet.source import Source, children
from anchor_adapters.mmdet.tree import KeyPath, Tree

# mmengine takes no dots in a package's config path.
STOCK_CONFIG = re.compile(r"/(\w+)/\.mim/configs/([\w/-]+\.py)$")

Changes = dict[KeyPath, Any]
Splice = tuple[int, int, str]


def edits(text: str, changes: Changes) -> Iterator[tuple[str, frozenset[str]]]:
    """Each new text, with the top-level variables that it changes on the way."""
    source = Source(text)
    for follow_variables in (True, False):
        places = {path: source.find(path, follow_variables=follow_variables) for path in changes}
        splices: list[Splice] = []
        insertions: dict[ast.expr, Changes] = {}
        for path, found in places.items():
            if found and found.rest:
                insertions.setdefault(found.node, {})[found.rest] = changes[path]
            elif found:
                splices += _replace(source, found.node, changes[path])
        splices += [
            splice for node, values in insertions.items() for splice in _insert(source, node, _nest(values))
        ]
        inherited = {path: changes[path] for path, found in places.items() if not found}
        if inherited and source.assigns_model and not source.has_read_base:
            continue  # a second `model = ...` would discard the first
        tail = _override(inherited, source.has_read_base) if inherited else ""
        variables = frozenset(name for found in places.values() if found for name in found.variables)
        yield _apply(source, splices, tail), variables
    # Last resorts: assignments after everything else, to the file's own dict or to the inherited one.
    for root in ("", "_base_."):
        lines = [
            f"{root}{path[0]}{''.join(f'[{key!r}]' for key in path[1:])} = {v!r}\n"
            for path, v in changes.items()
        ]
        yield _apply(source, [], "".join(lines)), frozenset()


def appended(text: str, statement: str) -> str:
    return _apply(Source(text), [], statement)


def child_text(base: Path, folder: Path, source: Source) -> str:
    """A config in `folder` that only inherits `base`."""
    if stock := STOCK_CONFIG.search(base.resolve().as_posix()):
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


def _replace(source: Source, node: ast.expr, value: Any) -> list[Splice]:
    """Number by number where the shapes agree, which keeps the layout and any comments between them."""
    items = list(children(node).values())
    if (
        isinstance(node, (ast.List, ast.Tuple))
        and isinstance(value, (list, tuple))
        and len(items) == len(value)
    ):
        return [splice for item, new in zip(items, value) for splice in _replace(source, item, new)]
    if isinstance(node, ast.Constant) and node.value == value:
        return []
    start, end = source.span(node)
    before = source.before(start)
    return [(start, end, literal(value, _indent(before), len(before)))]


def _insert(source: Source, node: ast.expr, values: Tree) -> list[Splice]:
    """Add entries after a dict's last one."""
    braces = isinstance(node, ast.Dict)
    start, end = source.span(node)
    keys: list[Any] = (
        [*node.args, *node.keywords] if isinstance(node, ast.Call) else getattr(node, "keys", [])
    )
    starts = [source.span(key)[0] for key in keys if key]
    last = max((source.span(child)[1] for child in getattr(node, "values", keys)), default=end - 1)
    own_line = [source.before(at) for at in starts if not source.before(at).strip()]
    indent = own_line[-1] if own_line else _indent(source.before(start)) + INDENT
    entries = [entry(key, value, indent, braces=braces) for key, value in values.items()]
    comma = "," * bool(keys)
    inline = comma + " " * bool(keys) + ", ".join(entries)
    if not own_line and "\n" not in inline and len(source.before(end) + inline) <= COLUMNS:
        return [(last, last, inline)]
    lines = ",".join(f"\n{indent}{text}" for text in entries)
    rest_of_line = re.compile(rb"[ \t]*(,?)[ \t]*(#[^\r\n]*)?(?=\r?\n)").match(source.data, last)
    if rest_of_line:  # the bracket closes on a later line: a comment stays with its entry
        had_comma = rest_of_line[1].decode()
        return [
            (last, last, "" if had_comma else comma),
            (rest_of_line.end(), rest_of_line.end(), lines + had_comma),
        ]
    return [(last, last, comma + lines)]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _apply(source: Source, splices: list[Splice], tail: str) -> str:
    data = source.data
    if tail:
        splices = [*splices, (len(data), len(data), "\n" * (1 if data.endswith(b"\n") else 2) + tail)]
    for start, end, new in sorted(splices, key=lambda splice: splice[0])[::-1]:
        data = data[:start] + to_bytes(new.replace("\n", source.line_end)) + data[end:]
    return data.decode("utf-8", "surrogateescape")
