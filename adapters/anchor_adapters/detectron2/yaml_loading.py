"""Reading a YAML config and its bases as Detectron2 does, but without it, and with no tag evaluated."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from anchor_adapters.detectron2.dialect import Dialect, Tree, Unevaluated, with_values
from anchor_adapters.detectron2.lazy import Lazy
from anchor_adapters.detectron2.yacs import Yacs
from anchor_adapters.editing.python_source import parsed
from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import as_path, is_there
from anchor_core.anchors.scales import octave
from anchor_core.errors import BadOption

BASE_KEY, MAX_FILES = "_BASE_", 64
# The one expression that the zoo has, without its spaces. People change its sizes.
OCTAVES = re.compile(r"\[\[x,x\*2\*\*\(1(?:\.0)?/3\),x\*2\*\*\(2(?:\.0)?/3\)\]forxin\[([\d.,]+)\]\]")


class Loader(yaml.SafeLoader):
    def tagged(self, tag: str, node: yaml.Node) -> object:
        items = node.value if isinstance(node, yaml.SequenceNode) else []
        if tag.endswith(":python/tuple"):
            return [self.construct_object(item, deep=True) for item in items]
        is_eval = tag.endswith(":python/object/apply:eval") and len(items) == 1
        if is_eval and (found := OCTAVES.fullmatch("".join(str(items[0].value).split()))):
            return [list(octave(float(size), 3)) for size in found[1].rstrip(",").split(",")]
        return Unevaluated(tag.replace("tag:yaml.org,2002:", "!!"))


Loader.add_multi_constructor("", Loader.tagged)


def load_yaml(path: Path, text: str, cfg_options: Sequence[str] = ()) -> Dialect:
    """The config as if `path` held `text`."""
    tree: Tree = {}
    places: dict[str, str] = {}
    for document in _chain(Document(path, text, Loader), []):
        tree = _merged(tree, _decoded({k: v for k, v in document.values.items() if k != BASE_KEY}))
        places.update(_places(document.path, list(document.entries.values())))
    for key, value in split_options(cfg_options):
        tree, places[key] = with_values(tree, {key: _decoded(value)}), f"{path}: --cfg-options"
    is_lazy = isinstance(tree.get("model"), dict) and "_target_" in tree["model"]  # as a run saved it
    return (Lazy if is_lazy else Yacs)(path, tree, places)


def split_options(cfg_options: Sequence[str]) -> list[tuple[str, str]]:
    if not all("=" in option for option in cfg_options):
        raise BadOption("--cfg-options takes KEY=VALUE, such as INPUT.MAX_SIZE_TRAIN=1000")
    return [option.partition("=")[::2] for option in cfg_options]


def bases(document: Document) -> list[Path]:
    names = document.values.get(BASE_KEY, [])
    names = names if isinstance(names, list) else [names]
    if not all(isinstance(name, str) and "://" not in name and name.isprintable() for name in names):
        raise document.error(BASE_KEY, f"{BASE_KEY} must name a local file")
    return [document.path.parent / as_path(name) for name in names]


def _chain(document: Document, seen: list[Path]) -> Iterator[Document]:
    """Bases first."""
    for base in bases(document):
        seen.append(base)
        if len(seen) > MAX_FILES:
            raise document.error(BASE_KEY, f"its bases form a loop, or are over {MAX_FILES}: mend {BASE_KEY}")
        if not is_there(base):
            raise document.error(BASE_KEY, f"its base {base} does not exist: correct the path")
        yield from _chain(Document(base, loader=Loader), seen)
    yield document


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}


def _decoded(value: Any) -> Any:
    """To YAML a tuple is text, which Detectron2 then reads as Python's literal."""
    if isinstance(value, dict):
        return {key: _decoded(each) for key, each in value.items()}
    if isinstance(value, str) and (module := parsed(value)) and len(module.body) == 1:
        with suppress(ValueError, TypeError):
            line = module.body[0]
            value = ast.literal_eval(line.value) if isinstance(line, ast.Expr) else value
    return _listed(value)


def _listed(value: Any) -> Any:
    return [_listed(each) for each in value] if isinstance(value, (list, tuple)) else value


def _places(path: Path, entries: Sequence[Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entries:
        yield f"{prefix}{key.value}", f"{path}:{key.start_mark.line + 1}"
        if isinstance(value, yaml.MappingNode):
            yield from _places(path, value.value, f"{prefix}{key.value}.")
