"""Edits to Python text, laid out as a person would write them. Places count in bytes."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from anchor_adapters.editing import Splice, spliced
from anchor_adapters.editing.python_source import Source, children
from anchor_adapters.files import to_bytes

COLUMNS, INDENT = 79, "    "


def entry(key: str, value: Any, indent: str, *, braces: bool = False) -> str:
    """`key=value` as it should stand at `indent`, in `dict(...)` style or in `{...}` style."""
    head = _key(key, braces)
    return head + literal(value, indent, len(indent + head), braces=braces)


def literal(value: Any, indent: str, column: int, *, braces: bool = False) -> str:
    """`value` starting at `column` of a line that is indented by `indent`. It is broken only if too long."""
    flat = _flat(value, braces)
    deeper = indent + INDENT
    if column + len(flat) + 3 <= COLUMNS:  # room for the brackets that may follow
        return flat
    if isinstance(value, dict):
        entries = f",\n{deeper}".join(entry(key, item, deeper, braces=braces) for key, item in value.items())
        return f"{{\n{deeper}{entries}}}" if braces else f"dict(\n{deeper}{entries})"
    if isinstance(value, list) and isinstance(value[0], list):
        return "[\n" + "".join(f"{deeper}{row!r},\n" for row in value) + indent + "]"
    return flat


def _key(key: str, braces: bool) -> str:
    return f"{key!r}: " if braces else f"{key}="


def _flat(value: Any, braces: bool) -> str:
    if not isinstance(value, dict):
        return repr(value)
    entries = ", ".join(_key(key, braces) + _flat(item, braces) for key, item in value.items())
    return f"{{{entries}}}" if braces else f"dict({entries})"


def replacing(source: Source, node: ast.expr, value: Any) -> list[Splice]:
    """Number by number where the shapes agree, which keeps the layout and any comments between them."""
    items = list(children(node).values())
    if (
        isinstance(node, (ast.List, ast.Tuple))
        and isinstance(value, (list, tuple))
        and len(items) == len(value)
    ):
        return [splice for item, new in zip(items, value) for splice in replacing(source, item, new)]
    if isinstance(node, ast.Constant) and node.value == value:
        return []
    start, end = source.span(node)
    before = source.before(start)
    return [(start, end, literal(value, _indent(before), len(before)))]


def inserting(source: Source, node: ast.expr, values: dict[str, Any]) -> list[Splice]:
    """Add entries after a dict's last one."""
    braces = isinstance(node, ast.Dict)
    start, end = source.span(node)
    keys: list[Any] = [*node.args, *node.keywords] if isinstance(node, ast.Call) else vars(node)["keys"]
    starts = [source.span(key)[0] for key in keys if key]
    last = max((source.span(child)[1] for child in getattr(node, "values", keys)), default=end - 1)
    own_line = [source.before(at) for at in starts if not source.before(at).strip()]
    indent = own_line[-1] if own_line else _indent(source.before(start)) + INDENT
    entries = [entry(key, value, indent, braces=braces) for key, value in values.items()]
    comma, inline = (",", ", ".join(["", *entries])) if keys else ("", ", ".join(entries))
    if not own_line and "\n" not in inline and len(source.before(end) + inline) <= COLUMNS:
        return [(last, last, inline)]
    lines = ",".join(f"\n{indent}{text}" for text in entries)
    rest_of_line = re.compile(rb"[ \t]*(,?)[ \t]*(#[^\r\n]*)?(?=\r?\n)").match(source.data, last)
    if rest_of_line:  # the bracket closes on a later line: a comment stays with its entry
        had_comma = rest_of_line[1].decode()
        line_end = rest_of_line.end()
        return [(last, last, "" if had_comma else comma), (line_end, line_end, lines + had_comma)]
    return [(last, last, comma + lines)]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def applied(source: Source, splices: Sequence[Splice], tail: str = "") -> str:
    """The text with these splices, and with `tail` after a blank line."""
    data = source.data
    if tail:
        splices = [*splices, (len(data), len(data), ("\n" if data.endswith(b"\n") else "\n\n") + tail)]
    encoded = [(start, end, to_bytes(new.replace("\n", source.line_end))) for start, end, new in splices]
    return spliced(data, encoded).decode("utf-8", "surrogateescape")
