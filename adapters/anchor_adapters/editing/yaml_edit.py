"""Setting a nested key in YAML text. The caller reads the result back, as an alias can spoil it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from anchor_adapters.editing import Splice, spliced

PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(seq|int|float)")


def with_value(text: str, keys: Sequence[str], value: Any, *, keeps_layout: bool) -> str:
    """`value` is a number or lists of them. `keeps_layout` goes number by number where the shapes agree."""
    clean_text = text.encode("utf-8", "replace").decode()
    node: Any = yaml.compose(clean_text, yaml.SafeLoader)
    scanned: Any = yaml.scan(clean_text, yaml.SafeLoader)
    tokens = [t for t in scanned if t.start_mark.index < t.end_mark.index]
    step = _indent_step(node)
    for depth, name in enumerate(keys):
        if not isinstance(node, yaml.MappingNode):
            return text
        entries = [entry for entry in node.value if entry[0].value == name]
        if not entries:
            return spliced(
                text, [_insertion(text, node, _end(text, tokens, node), keys[depth:], value, step)]
            )
        key, node = entries[-1]
    if keeps_layout and _has_shape(node, value):
        return spliced(text, _numbers(node, value))
    start = key.end_mark.index
    if node.start_mark.index < start:  # an alias
        end = next(t.end_mark.index for t in tokens if t.start_mark.index > start and t.id == "<alias>")
    else:
        end = _end(text, tokens, node)
    return spliced(text, [(start, end, f": {json.dumps(value)}")])


def _indent_step(root: Any) -> int:
    blocks = (
        value for _, value in root.value if isinstance(value, yaml.MappingNode) and not value.flow_style
    )
    return next((block.value[0][0].start_mark.column - root.start_mark.column for block in blocks), 2)


def _end(text: str, tokens: Sequence[Any], node: Any) -> int:
    """A block's own end lies past the comments and blank lines that follow it."""
    end = max(token.end_mark.index for token in tokens if token.end_mark.index <= node.end_mark.index)
    return len(text[:end].rstrip())


def _insertion(text: str, mapping: Any, end: int, keys: Sequence[str], value: Any, step: int) -> Splice:
    if mapping.flow_style:
        entry = ": {".join(keys) + f": {json.dumps(value)}" + "}" * (len(keys) - 1)
        start = text.index("{", mapping.start_mark.index) + 1
        return start, start, entry + ", " * bool(mapping.value)
    line_end, column = "\r\n" if "\r\n" in text else "\n", mapping.value[0][0].start_mark.column
    lines = [f"{line_end}{' ' * (column + step * depth)}{key}:" for depth, key in enumerate(keys)]
    end += len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])  # a comment stays with its line
    return end, end, f"{''.join(lines)} {json.dumps(value)}"


def _has_shape(node: Any, value: Any) -> bool:
    if not PLAIN_TAG.fullmatch(node.tag) or isinstance(node, yaml.SequenceNode) != isinstance(value, list):
        return False
    return not isinstance(value, list) or (
        len(node.value) == len(value) and all(map(_has_shape, node.value, value))
    )


def _numbers(node: Any, value: Any) -> Iterator[Splice]:
    if isinstance(value, list):
        for item, new in zip(node.value, value):
            yield from _numbers(item, new)
    else:
        yield node.start_mark.index, node.end_mark.index, json.dumps(value)
