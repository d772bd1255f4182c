"""Ways to set keys in a config's text, best-looking first. The caller takes the first that loads right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from anchor_adapters.detectron2.dialect import Changes
from anchor_adapters.detectron2.installed import zoo_name
from anchor_adapters.detectron2.yaml_loading import BASE_KEY
from anchor_adapters.editing import Splice
from anchor_adapters.editing.python_edit import applied, literal, replacing
from anchor_adapters.editing.python_source import Source
from anchor_adapters.editing.yaml_edit import with_value
from anchor_adapters.files import relative, whole_path


def yaml_edits(text: str, changes: Changes) -> Iterator[str]:
    for keeps_layout in (True, False):
        with suppress(yaml.YAMLError):  # an alias has lost its anchor
            edited = text
            for key, value in changes.items():
                edited = with_value(edited, key.split("."), value, keeps_layout=keeps_layout)
            yield edited


def yaml_child(base: Path, child: Path) -> str:
    way = whole_path(base) if zoo_name(base) else _way(base, child)
    return yaml.safe_dump({BASE_KEY: way.as_posix()}, allow_unicode=True, width=2**16)


def lazy_edits(text: str, changes: Changes) -> Iterator[str]:
    source = Source(text)
    for follow_variables in (True, False):
        splices: list[Splice] = []
        inherited: Changes = {}
        for key, value in changes.items():
            found = source.find(tuple(key.split(".")), follow_variables=follow_variables)
            if found and not found.rest:
                splices += replacing(source, found.node, value)
            else:
                inherited[key] = value
        yield applied(source, splices, assignments(inherited))
    yield applied(source, [], assignments(changes))


def assignments(changes: Changes, root: str = "") -> str:
    starts = {f"{root}{key} = ": value for key, value in changes.items()}
    return "".join(f"{start}{literal(value, '', len(start))}\n" for start, value in starts.items())


def lazy_child(base: Path, child: Path, keys: Iterable[str]) -> str:
    """Not a relative import, which takes only names that are Python's."""
    module, imported, call = "config", "LazyConfig", f"LazyConfig.load_rel({_way(base, child).as_posix()!r})"
    if name := zoo_name(base):
        module, imported, call = "model_zoo", "get_config", f"get_config({name!r})"
    start = f"from detectron2.{module} import {imported}\n\n_base = {call}"
    return f"{start}\n" + "".join(f"{key} = _base.{key}\n" for key in keys if key.isidentifier())


def _way(base: Path, child: Path) -> Path:
    return relative(whole_path(base), whole_path(child).parent)
