"""Telling configs from other Python, and finding their bases, without running anything."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from anchor_adapters.editing.python_source import (
    HARMLESS_CALLS,
    children,
    is_dict,
    is_effect,
    parsed,
    plain_value,
    values_of,
)
from anchor_adapters.files import is_there, legible, peek, whole_paths
from anchor_adapters.running import refuse_line

# Asked of every file in a repository. A pattern that starts with a literal is many times quicker.
INHERITS = re.compile(r"_base((?<!\w_base)_\s*=|(?<=\bread_base)\()")
CONFIG_LINE = re.compile(r"^_base_\s*=|\bread_base\(|^model\s*=\s*(dict\(|\{)", re.MULTILINE)
GENERATOR_KEY = re.compile(r"""(anchor|prior)_generator\b["'\]]*\s*[=:.\[]""")
OWN_FOLDER = re.compile(r"\{\{\s*fileDirname\s*\}\}")
# OpenMMLab's packages that have no detectors of their own.
OTHER_PACKAGES = set("mmaction mmagic mmcls mmedit mmflow mmgen mmpose mmpretrain mmseg mmselfsup".split())


def is_config(text: str, key: str = "model") -> bool:
    """Whether it inherits from a config, or sets `key` as a config does."""
    if not (key in text or INHERITS.search(text)):
        return False
    if (module := parsed(text)) is None:
        return bool(CONFIG_LINE.search(text))
    if _bases(module):
        return True
    values = list(values_of(module, key))
    has_types = any("type" in children(node) for node in ast.walk(module) if isinstance(node, ast.expr))
    if not (values and has_types):
        return False
    has_generator = bool(GENERATOR_KEY.search(text))
    return has_generator if _program_line(module) else has_generator or any(map(is_dict, values))


def refuse_program(path: Path, text: str) -> None:
    module = parsed(text)
    refuse_line(path, _program_line(module) if module else None)


def _program_line(module: ast.Module) -> int | None:
    """A test for `__main__` or, in a file with no bases, a call that is made for what it does."""
    nodes = list(ast.walk(module))
    lines = [node.lineno for node in nodes if isinstance(node, ast.Constant) and node.value == "__main__"]
    harmless = HARMLESS_CALLS | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in () if _bases(module) else nodes:
        if isinstance(node, ast.Expr) and is_effect(node, harmless):
            lines.append(node.lineno)
    return min(lines, default=None)


def _bases(module: ast.Module) -> list[str | None]:
    """As `_base_` names them. None for one that only running would tell."""
    names: list[str | None] = []
    for value in map(plain_value, values_of(module, "_base_")):
        names += [n if isinstance(n, str) else None for n in (value if isinstance(value, list) else [value])]
    blocks = [b for b in module.body if isinstance(b, ast.With) and "read_base" in ast.dump(b.items[0])]
    for line in (line for block in blocks for line in block.body):
        if isinstance(line, ast.ImportFrom) and line.module:
            way = line.module.replace(".", "/") + ".py"
            names.append("../" * (line.level - 1) + way if line.level else way.replace("/", "::", 1))
    return names


def lineage(path: Path) -> tuple[set[Path], bool]:
    """The file and all its local bases, and whether they may hold anchors."""
    files, queue, may_have_anchors = set[Path](), [path], False
    while queue:
        file = queue.pop()
        if (names := whole_paths(file)) <= files:
            continue
        files |= names
        if not is_there(file):
            may_have_anchors = True
            continue
        text = legible(peek(file))
        may_have_anchors |= "AnchorGenerator" in text or "anchor_generator" in text
        if INHERITS.search(text):
            module = parsed(text)
            for name in _bases(module) if module else [None]:
                if name is None or "::" in name:
                    may_have_anchors |= str(name).split("::")[0] not in OTHER_PACKAGES
                else:
                    queue.append(file.parent / OWN_FOLDER.sub(".", name))
    return files, may_have_anchors
