"""A Python config's own text: which of its expressions hold which keys, and where they stand."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any, Union

from anchor_adapters.files import to_bytes

KeyPath = tuple[Union[str, int], ...]
# What a config may call for its effect: these change a value, or only speak.
HARMLESS_CALLS = set("print warn update merge setdefault pop append extend insert sort reverse clear".split())
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Found:
    """The deepest expression that the file has on the way to a key."""

    node: ast.expr
    rest: KeyPath  # still to go below `node`
    variables: frozenset[str] = frozenset()  # followed to reach it


class Source:
    root = ""  # a name that stands for the whole config, if the framework has one

    def __init__(self, text: str) -> None:
        self.data = to_bytes(text)  # `ast` counts columns in bytes
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        code = self.data.removeprefix("\ufeff".encode())
        lengths = map(len, code.splitlines(True))
        self._line_starts = list(accumulate(lengths, initial=len(self.data) - len(code)))
        self.body = ast.parse(text.removeprefix("\ufeff").encode("utf-8", "replace").decode()).body

    def span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        start, last = (self._line_starts[(line or 0) - 1] for line in (node.lineno, node.end_lineno))
        return start + node.col_offset, last + (node.end_col_offset or 0)

    def before(self, offset: int) -> str:
        """The line up to `offset`."""
        return self.data[self.data.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace")

    def find(self, path: KeyPath, *, follow_variables: bool) -> Found | None:
        """The statement that gets closest to `path`. Of equals the last wins, as when the file runs."""
        usable = [f for f in self._approaches(path, follow_variables) if not f.rest or is_dict(f.node)]
        return min(reversed(usable), key=lambda found: len(found.rest), default=None)

    def find_all(self, path: KeyPath) -> list[Found]:
        """Every expression that the file gives for exactly this key."""
        return [found for found in self._approaches(path, True) if not found.rest]

    def _approaches(self, path: KeyPath, follow_variables: bool) -> list[Found]:
        starts = [
            Found(node, path[len(key) :]) for key, node in self.assignments() if path[: len(key)] == key
        ]
        return [self._descend(start, follow_variables) for start in starts]

    def assignments(self) -> Iterator[tuple[KeyPath, ast.expr]]:
        for line in self.body:
            if isinstance(line, ast.Assign):
                yield self._key_path(line.targets[0]), line.value
            call = getattr(line, "value", None)
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and is_dict(call):
                yield self._key_path(call.func.value), call.args[0] if call.args else call

    def _key_path(self, node: ast.expr) -> KeyPath:
        if isinstance(node, ast.Name):
            return () if node.id == self.root and isinstance(node.ctx, ast.Load) else (node.id,)
        if isinstance(node, ast.Attribute):
            return (*self._key_path(node.value), node.attr)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            key = node.slice.value
            return (*self._key_path(node.value), key if isinstance(key, (str, int)) else "?")
        return ("?",)

    def _descend(self, found: Found, follow_variables: bool) -> Found:
        node = found.node
        if isinstance(node, ast.Name) and follow_variables:
            values = [value for target, value in self.assignments() if target == (node.id,)]
            earlier = [value for value in values if (value.end_lineno or 0) < node.lineno]
            if earlier:
                return self._descend(Found(earlier[-1], found.rest, found.variables | {node.id}), True)
        child = children(node).get(found.rest[0]) if found.rest else None
        return (
            self._descend(replace(found, node=child, rest=found.rest[1:]), follow_variables)
            if child
            else found
        )


@lru_cache(maxsize=256)
def parsed(text: str) -> ast.Module | None:
    """None if it does not parse, and then no framework runs any of it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other people's escapes
            return ast.parse(text.lstrip("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def outer_nodes(module: ast.Module) -> Iterator[ast.AST]:
    """Those outside functions and classes."""
    queue: list[ast.AST] = [module]
    while queue:
        yield (node := queue.pop())
        if not isinstance(node, SCOPES):
            queue += ast.iter_child_nodes(node)


def values_of(module: ast.Module, name: str) -> Iterator[ast.expr]:
    """All that is assigned to the name outside functions and classes."""
    for node in outer_nodes(module):
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if node.value and any(getattr(target, "id", "") == name for target in targets):
                yield node.value


def called_name(node: ast.expr) -> str:
    return str(getattr(node.func, "id", getattr(node.func, "attr", ""))) if isinstance(node, ast.Call) else ""


def is_effect(line: ast.Expr, harmless: Collection[str]) -> bool:
    """A call that is made for what it does."""
    return isinstance(line.value, ast.Call) and called_name(line.value) not in harmless


def is_dict(node: ast.expr) -> bool:
    """`L(Class)(key=value)` is LazyConfig's way to write one."""
    is_lazy = isinstance(node, ast.Call) and called_name(node.func) in ("L", "LazyCall")
    return (
        is_lazy
        or isinstance(node, ast.Dict)
        or called_name(node) in ("dict", "ConfigDict", "update", "merge")
    )


def children(node: ast.expr) -> dict[object, ast.expr]:
    if isinstance(node, ast.Dict):
        return {k.value: value for k, value in zip(node.keys, node.values) if isinstance(k, ast.Constant)}
    if isinstance(node, ast.Call) and is_dict(node):
        return {keyword.arg: keyword.value for keyword in node.keywords}
    return dict(enumerate(node.elts)) if isinstance(node, (ast.List, ast.Tuple)) else {}


def plain_value(node: ast.expr) -> Any:
    """The value of plain data with `dict(...)` calls, and None for any part that would need running."""
    if is_dict(node):
        return {key: plain_value(child) for key, child in children(node).items()}
    if isinstance(node, (ast.List, ast.Tuple)):
        return [plain_value(child) for child in node.elts]
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
