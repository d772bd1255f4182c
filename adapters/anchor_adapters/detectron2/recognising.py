"""Telling Detectron2's configs from other files, and finding their bases, without running anything."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from anchor_adapters.detectron2.yaml_loading import BASE_KEY, Loader, bases
from anchor_adapters.editing.python_source import (
    HARMLESS_CALLS,
    called_name,
    is_effect,
    outer_nodes,
    parsed,
    values_of,
)
from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import is_there, legible, peek, stand_in, whole_paths
from anchor_core import AnchorError


def _key(names: str) -> re.Pattern[str]:
    return re.compile(rf"""\b({names})["']?[ \t]*:""")


LOWER_KEY = re.compile(r"^[a-z]", re.MULTILINE)  # as in PaddleDetection, which has bases too
OWN_KEY = _key("META_ARCHITECTURE|ANCHOR_GENERATOR|ROI_HEADS|RETINANET|RESNETS|RPN")
FOREIGN_KEY = _key("CONV_BODY|ANCHOR_SIZES")  # the first Detectron's and maskrcnn-benchmark's
SAVED_TARGET = re.compile(r"_target_: (!!python/name:)?detectron2\.")
LAZY_WORD = re.compile(r"LazyCall|get_config|load_rel")
RELATIVE_MODEL = re.compile(r"from \.[\w.]* import (\([^)]*|.*)\bmodel\b")
LOADERS, CATALOG_CALLS = ("load_rel", "load"), ("set", "get", "remove")


def is_python(path: Path) -> bool:
    return bool(re.search(r"\.py(\.\w+|~)?$", path.name, re.IGNORECASE))


def is_yaml(path: Path) -> bool:
    return bool(re.search(r"\.ya?ml(\.\w+|~)?$", path.name, re.IGNORECASE))


def is_config(path: Path, text: str) -> bool:
    """By its name too, since a run's log holds its whole config."""
    if is_python(path):
        return _may_be_lazy(text) and _is_lazy_config(path, _exact(path, text))
    if not is_yaml(path):
        return False
    if SAVED_TARGET.search(text):
        return "anchor_generator" in text
    if "MODEL" not in text and BASE_KEY not in text:
        return False
    texts = [each for _, each in lineage(path, _exact(path, text))]
    whole = legible("\n".join(filter(None, texts)))
    is_own = OWN_KEY.search(whole) or (None in texts and not LOWER_KEY.search(text))
    return bool(is_own) and not FOREIGN_KEY.search(whole)


def _exact(path: Path, text: str) -> str:
    """`text` is only the file's ASCII, and a base may have any name."""
    own = peek(path) if is_there(path) else text
    return own if legible(own) == text and "\0" not in own else text


def _is_lazy_config(path: Path, text: str) -> bool:
    if (module := parsed(text)) is None:
        return "LazyCall" in text
    if _tests_for_main(module) or not (_sets_model(module) or RELATIVE_MODEL.search(text)):
        return False
    return any(_uses_lazy(each) if each else "dataloader" in text for _, each in lineage(path, text))


def lineage(path: Path, text: str) -> Iterator[tuple[Path, str | None]]:
    """The file and all its local bases, with their texts. A missing one has none."""
    seen, queue = whole_paths(path), [(path, text)]
    while queue:
        file, text = queue.pop()
        yield file, text
        for base in _lazy_bases(file, text) if is_python(path) else _yaml_bases(file, text):
            if (names := whole_paths(base)) <= seen:
                continue
            seen |= names
            if is_there(base) and (stand_in(base) is not None or os.access(base, os.R_OK)):
                queue.append((base, peek(base)))
            else:
                yield base, None


def sources(path: Path) -> set[Path]:
    """It is asked of every file in a repository."""
    text = peek(path) if is_there(path) else ""
    has_bases = _may_be_lazy(legible(text)) if is_python(path) else BASE_KEY in text
    files = [file for file, _ in lineage(path, text)] if has_bases else [path]
    return {name for file in files for name in whole_paths(file)}


def program_line(text: str) -> int | None:
    """A test for `__main__`, or a call that is made for its effect, other than to register a dataset."""
    if not (module := parsed(text)):
        return None
    calls = [node for node in outer_nodes(module) if isinstance(node, ast.Expr)]
    effects = [each for each in calls if is_effect(each, (*HARMLESS_CALLS, *CATALOG_CALLS))]
    lines = [each.lineno for each in effects if "register" not in called_name(each.value)]
    return min([*lines, *_tests_for_main(module)], default=None)


def _may_be_lazy(text: str) -> bool:
    return _uses_lazy(text) or ("from ." in text and bool(RELATIVE_MODEL.search(text)))


def _uses_lazy(text: str) -> bool:
    return "detectron2" in text and bool(LAZY_WORD.search(text))


def _tests_for_main(module: ast.Module) -> list[int]:
    return [n.lineno for n in outer_nodes(module) if isinstance(n, ast.Constant) and n.value == "__main__"]


def _sets_model(module: ast.Module) -> bool:
    """To `L(...)(...)` or to another config's, as opposed to a built one."""
    lines = (node for node in outer_nodes(module) if isinstance(node, ast.Assign))
    unpacked = [each for line in lines if isinstance(line.value, ast.Tuple) for each in line.value.elts]
    return any(
        getattr(value, "attr", "") == "model"
        or (
            isinstance(value, ast.Call)
            and (isinstance(value.func, ast.Call) or called_name(value) in LOADERS)
        )
        for value in (*values_of(module, "model"), *unpacked)
    )


def _yaml_bases(path: Path, text: str) -> list[Path]:
    with suppress(AnchorError):
        return bases(Document(path, text, Loader)) if BASE_KEY in text else []
    return [path.with_name(f"{path.name}?")]  # unknown, which counts as missing


def _lazy_bases(path: Path, text: str) -> Iterator[Path]:
    for node in outer_nodes(module) if (module := parsed(text.encode("utf-8", "replace").decode())) else ():
        if isinstance(node, ast.ImportFrom) and node.level and node.module:
            yield path.parent / f"{'../' * (node.level - 1)}{node.module.replace('.', '/')}.py"
        if isinstance(node, ast.Call) and called_name(node) == "load_rel" and node.args:
            name = getattr(node.args[0], "value", None)
            if isinstance(name, str) and name.isprintable():
                yield path.parent / name
