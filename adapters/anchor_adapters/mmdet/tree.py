"""A config: resolved, as plain dicts and lists, and as its own text."""

import ast
import math
from collections.abc import Iterator
from typing import Any

from anchor_adapters.editing.python_source import KeyPath, Source

Tree = dict[str, Any]
WRITTEN = "_written_"  # in a node that we restated, the node as the config has it


def kind(node: Any) -> str:
    """A node's type without its scope or module, or nothing."""
    name = node.get("type", "") if isinstance(node, dict) else ""
    return str(getattr(name, "__name__", name)).rpartition(".")[2]


def walk(node: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Tree]]:
    """Every dict at any depth, parents first."""
    if isinstance(node, dict):
        yield path, node
    if isinstance(node, (dict, list, tuple)):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from walk(child, (*path, key))


def at(node: Any, path: KeyPath) -> Any:
    for key in path:
        node = node[key]
    return node


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def pair(value: Any) -> tuple[float, float]:
    first, second = value if isinstance(value, (list, tuple)) else (value, value)
    if not math.isfinite(float(first) + float(second)):
        raise ValueError(f"{value} is not finite")
    return float(first), float(second)


class ConfigSource(Source):
    root = "_base_"

    @property
    def has_read_base(self) -> bool:
        return any(
            isinstance(each, ast.With) and "read_base" in ast.dump(each.items[0]) for each in self.body
        )
