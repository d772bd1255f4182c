"""Telling configs from other Python, and finding their bases, without running anything."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from anchor_adapters.editing.python_source import children, is_dict, plain_value
from anchor_adapters.files import legible, peek, stand_in, whole_paths
from anchor_core.errors import NotAConfig

# Asked of every file in a repository. A pattern that starts with a literal is many times quicker.
INHERITS = re.compile(r"_base((?<!\w_base)_\s*=|(?<=\bread_base)\()")
CONFIG_LINE = re.compile(r"^_base_\s*=|\bread_base\(|^model\s*=\s*(dict\(|\{)", re.MULTILINE)
GENERATOR_KEY = re.compile(r"""(anchor|prior)_generator\b["'\]]*\s*[=:.\[]""")
OWN_FOLDER = re.compile(r"\{\{\s*fileDirname\s*\}\}")
# OpenMMLab's packages that have no detectors of their own.
OTHER_PACKAGES = set("mmaction mmagic mmcls mmedit mmflow mmgen mmpose mmpretrain mmseg mmselfsup".split())
# What a config may call for its effect: these change a value, or only speak.
HARMLESS_CALLS = set("print warn update merge setdefault pop append extend insert sort reverse clear".split())
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(maxsize=256)
def parsed(text: str) -> ast.Module | None:
    """As mmengine will parse it. What does not parse, it refuses before running any of it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other people's escapes
            return ast.parse(text.lstrip("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_config(text: str, key: str = "model") -> bool:
    """Whether it inherits from a config, or sets `key` as a config does."""
    if not (key in text or INHERITS.search(text)):
        return False
    if (module := parsed(text)) is None:
        return bool(CONFIG_LINE.search(text))
    if _bases(module):
        return True
    values = list(_values(module, key))
    has_types = any("type" in children(node) for node in ast.walk(module) if isinstance(node, ast.expr))
    if not (values and has_types):
        return False
    has_generator = bool(GENERATOR_KEY.search(text))
    return has_generator if _program_line(module) else has_generator or any(map(is_dict, values))


def refuse_program(path: Path, text: str) -> None:
    module = parsed(text)
    if module and (line := _program_line(module)):
        raise NotAConfig(
            f"{path}:{line}: this line is a program's, so the file was not run: "
            "give a config, or move the line to your training script"
        )


def _program_line(module: ast.Module) -> int | None:
    """A test for `__main__` or, in a file with no bases, a call that is made for what it does."""
    nodes = list(ast.walk(module))
    lines = [node.lineno for node in nodes if isinstance(node, ast.Constant) and node.value == "__main__"]
    harmless = HARMLESS_CALLS | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in () if _bases(module) else nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            called = node.value.func
            if getattr(called, "attr", getattr(called, "id", "")) not in harmless:
                lines.append(node.lineno)
    return min(lines, default=None)


def _values(module: ast.Module, name: str) -> Iterator[ast.expr]:
    """All that is assigned to the name outside functions and classes."""
    queue: list[ast.AST] = [module]
    while queue:
        node = queue.pop()
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if node.value and any(getattr(target, "id", "") == name for target in targets):
                yield node.value
        elif not isinstance(node, SCOPES):
            queue += ast.iter_child_nodes(node)


def _bases(module: ast.Module) -> list[str | None]:
    """As `_base_` names them. None for one that only running would tell."""
    names: list[str | None] = []
    for value in map(plain_value, _values(module, "_base_")):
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
        if not os.path.isfile(file) and stand_in(file) is None:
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
