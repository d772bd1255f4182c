"""Python literals laid out as a person would write them in a config."""

from __future__ import annotations

from typing import Any

COLUMNS, INDENT = 79, "    "


def entry(key: str, value: Any, indent: str, *, braces: bool = False) -> str:
    """`key=value` as it should stand at `indent`, in `dict(...)` style or in `{...}` style."""
    head = f"{key!r}: " if braces else f"{key}="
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


def _flat(value: Any, braces: bool) -> str:
    if not isinstance(value, dict):
        return repr(value)
    entries = ", ".join(
        (f"{key!r}: " if braces else f"{key}=") + _flat(item, braces) for key, item in value.items()
    )
    return f"{{{entries}}}" if braces else f"dict({entries})"
