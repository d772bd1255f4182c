"""A config file's own text: which of its expressions hold which keys, and where they stand."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from anchor_adapters.files import to_bytes
from anchor_adapters.mmdet.tree import KeyPath


@dataclass(frozen=True)
class Found:
    """The deepest expression that the file has on the way to a key."""

    node: ast.expr
    rest: KeyPath  # still to go below `node`
    variables: frozenset[str] = frozenset()  # followed to reach it


class Source:
    def __init__(self, text: str) -> None:
        self.data = to_bytes(text)  # `ast` counts columns in bytes
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        code = self.data.removeprefix("\ufeff".encode())
        self._line_starts = list(
            accumulate(map(len, code.splitlines(True)), initial=len(self.data) - len(code))
        )
        self.body = ast.parse(code).body

    @property
    def has_read_base(self) -> bool:
        return any(
            isinstance(line, ast.With) and "read_base" in ast.dump(line.items[0]) for line in self.body
        )

    @property
    def assigns_model(self) -> bool:
        return any(target == ("model",) for target, _ in self._assignments())

    def span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        start, last = (self._line_starts[(line or 0) - 1] for line in (node.lineno, node.end_lineno))
        return start + node.col_offset, last + (node.end_col_offset or 0)

    def before(self, offset: int) -> str:
        """The line up to `offset`."""
        return self.data[self.data.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace")

    def find(self, path: KeyPath, *, follow_variables: bool) -> Found | None:
        """The statement that gets closest to `path`. Of equals the last wins, as when the file runs."""
        usable = [
            found
            for found in self._approaches(path, follow_variables)
            if not found.rest or is_dict(found.node)
        ]
        return min(reversed(usable), key=lambda found: len(found.rest), default=None)

    def find_all(self, path: KeyPath) -> list[Found]:
        """Every expression that the file gives for exactly this key."""
        return [found for found in self._approaches(path, True) if not found.rest]

    def _approaches(self, path: KeyPath, follow_variables: bool) -> list[Found]:
        return [
            self._descend(Found(node, path[len(target) :]), follow_variables)
            for target, node in self._assignments()
            if path[: len(target)] == target
        ]

    def _assignments(self) -> Iterator[tuple[KeyPath, ast.expr]]:
        for line in self.body:
            if isinstance(line, ast.Assign):
                yield _key_path(line.targets[0]), line.value
            call = getattr(line, "value", None)
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and is_dict(call):
                yield _key_path(call.func.value), call.args[0] if call.args else call

    def _descend(self, found: Found, follow_variables: bool) -> Found:
        node = found.node
        if isinstance(node, ast.Name) and follow_variables:
            earlier = [
                v
                for target, v in self._assignments()
                if target == (node.id,) and (v.end_lineno or 0) < node.lineno
            ]
            if earlier:
                return self._descend(Found(earlier[-1], found.rest, found.variables | {node.id}), True)
        child = children(node).get(found.rest[0]) if found.rest else None
        return (
            self._descend(Found(child, found.rest[1:], found.variables), follow_variables) if child else found
        )


def is_dict(node: ast.expr) -> bool:
    name = getattr(node.func, "id", getattr(node.func, "attr", "")) if isinstance(node, ast.Call) else ""
    return isinstance(node, ast.Dict) or name in ("dict", "ConfigDict", "update", "merge")


def children(node: ast.expr) -> dict[object, ast.expr]:
    if isinstance(node, ast.Dict):
        return {
            key.value: value for key, value in zip(node.keys, node.values) if isinstance(key, ast.Constant)
        }
    if isinstance(node, ast.Call) and is_dict(node):
        return {keyword.arg: keyword.value for keyword in node.keywords}
    return dict(enumerate(node.elts)) if isinstance(node, (ast.List, ast.Tuple)) else {}


def _key_path(node: ast.expr) -> KeyPath:
    if isinstance(node, ast.Name):
        return () if node.id == "_base_" and isinstance(node.ctx, ast.Load) else (node.id,)
    if isinstance(node, ast.Attribute):
        return (*_key_path(node.value), node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        key = node.slice.value
        return (*_key_path(node.value), key if isinstance(key, (str, int)) else "?")
    return ("?",)
