"""A resolved config: plain dicts and lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Union

Tree = dict[str, Any]
KeyPath = tuple[Union[str, int], ...]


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
    return float(first), float(second)
