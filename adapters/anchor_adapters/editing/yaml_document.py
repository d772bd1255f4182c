"""A YAML file's values, with their places in its text."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from anchor_adapters.files import read_config
from anchor_core import AnchorError

MAX_NODES = 200_000  # with aliases counted each time they are used


class Document:
    def __init__(
        self, path: Path, text: str | None = None, loader: type[yaml.SafeLoader] = yaml.SafeLoader
    ) -> None:
        self.path, self.text = path, read_config(path) if text is None else text
        try:
            # Bytes that are not UTF-8 can be in comments. One character stands for each, so places hold.
            self.clean_text = self.text.encode("utf-8", "replace").decode()
            reader = loader(self.clean_text)
            root = reader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise AnchorError(f"{path}: expected YAML with `key: value` lines")
            if _size(root, {}) > MAX_NODES:
                raise AnchorError(
                    f"{path}: over {MAX_NODES:,} values once aliases are followed, which is our limit"
                )
            self.entries = {k.value: (k, value) for k, value in root.value if isinstance(k, yaml.ScalarNode)}
            self._keys = [key for key, _ in root.value]
            self.values: dict[Any, Any] = reader.construct_mapping(root, deep=True)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise AnchorError(
                f"{path}:{line}: not valid YAML ({error.problem}): mend it there or just above"
            ) from error
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
            raise AnchorError(f"{path}: not valid YAML, or nested too deeply ({error!s:.60})") from error

    def place(self, key: str) -> str:
        return (
            f"{self.path}:{self.entries[key][0].start_mark.line + 1}"
            if key in self.entries
            else f"{self.path}"
        )

    def lines_of(self, key: str) -> list[int]:
        return [node.start_mark.line + 1 for node in self._keys if node.value == key]

    def error(self, key: str, problem: str) -> AnchorError:
        return AnchorError(f"{self.place(key)}: {problem}")

    def number(self, key: str, default: float, low: float, high: float) -> float:
        try:
            value = float(self.values.get(key, default))
        except (TypeError, ValueError, OverflowError):
            value = low - 1
        if not low <= value <= high:
            raise self.error(key, f"`{key}` must be a number from {low:g} to {high:g}")
        return value


def events(text: str) -> list[str]:
    """What is left without comments and layout. Nothing, if it is not YAML."""
    try:
        return list(map(repr, yaml.parse(text.encode("utf-8", "replace"), yaml.SafeLoader)))
    except yaml.YAMLError:
        return []


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        known[id(node)] = MAX_NODES  # for a node that holds itself
        parts = node.value if isinstance(node, yaml.SequenceNode) else chain(*node.value)
        known[id(node)] = 1 + sum(_size(part, known) for part in parts)
    return known[id(node)]
