"""Telling configs from other Python, and following their bases, without running anything."""

from __future__ import annotations

import ast
import os
from pathlib import Path
from typing import Any

from anchor_adapters.files import read_config
from anchor_adapters.mmdet.source import Source, children, is_dict
from anchor_core.errors import AnchorError

PROGRAM_PARTS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Try, ast.While)


def config_source(path: Path) -> Source | None:
    """None unless the file inherits from a config or gives `model` a type, and has nothing of a program."""
    try:
        source = Source(read_config(path))
    except (AnchorError, OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    nodes = [node for line in source.body for node in ast.walk(line)]
    if any(isinstance(node, PROGRAM_PARTS) or getattr(node, "id", "") == "__name__" for node in nodes):
        return None
    if source.has_read_base or source.find_all(("_base_",)):
        return source
    imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in nodes)
    return source if source.find_all(("model", "type")) and not imports else None


def lineage(path: Path) -> tuple[set[Path], bool]:
    """The file and all its local bases, and whether they may hold anchors."""
    files, queue, has_anchors = set(), [path], False
    while queue:
        file = Path(os.path.realpath(queue.pop()))
        if file in files or not file.is_file():
            continue
        files.add(file)
        try:
            source = Source(read_config(file))
        except (AnchorError, SyntaxError, ValueError):
            has_anchors = True  # a base that an edit broke must be reported
            continue
        names = _base_names(source)
        has_anchors |= b"AnchorGenerator" in source.data or any("::" in name for name in names)
        queue += [file.parent / name for name in names]
    return files, has_anchors


def literal(node: ast.expr) -> Any:
    """The value of plain data with `dict(...)` calls, and None for any part that would need running."""
    if is_dict(node):
        return {key: literal(child) for key, child in children(node).items()}
    if isinstance(node, (ast.List, ast.Tuple)):
        return [literal(child) for child in node.elts]
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def _base_names(source: Source) -> list[str]:
    values = [literal(found.node) for found in source.find_all(("_base_",))]
    names = [name for value in values for name in (value if isinstance(value, list) else [value]) if name]
    for line in (line for block in source.body if isinstance(block, ast.With) for line in block.body):
        if isinstance(line, ast.ImportFrom) and line.module:
            relative = "../" * (line.level - 1) + line.module.replace(".", "/") + ".py"
            names.append(relative if line.level else f"package::{relative}")
    return list(map(str, names))
