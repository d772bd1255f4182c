"""What only an installed Detectron2 has: its zoo, and its catalogs of datasets."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from anchor_adapters.files import real
from anchor_adapters.running import one_line, quietly
from anchor_core.errors import MissingTool


def imported(module: str, purpose: str) -> Any:
    try:
        with quietly():
            return import_module(f"detectron2.{module}")
    except Exception as error:  # one that does not match its torch raises others than ImportError
        raise MissingTool(
            f"{purpose} needs Detectron2 ({one_line(error)}): use the environment that you train in"
        ) from error


def zoo_folder() -> Path | None:
    spec = find_spec("detectron2")
    return Path(spec.origin).parent / "model_zoo/configs" if spec and spec.origin else None


def zoo_name(path: Path) -> str | None:
    """Also in a clone, whose configs the package links to."""
    zoo = zoo_folder()
    return real(path).relative_to(real(zoo)).as_posix() if zoo and real(zoo) in real(path).parents else None


class Catalogs:
    """Copies of the two. A name is registered only once, and we load a config often, and in two versions."""

    def __init__(self, config: Path) -> None:
        data = imported("data", f"{config}: finding its datasets")
        self._theirs = data.DatasetCatalog, data.MetadataCatalog
        self.loaders: dict[str, Any] = dict(data.DatasetCatalog.data)
        self.metadata: dict[str, Any] = {k: copy.copy(v) for k, v in data.MetadataCatalog.data.items()}

    @contextmanager
    def in_force(self) -> Iterator[None]:
        datasets, metadata = self._theirs
        saved = datasets.data, metadata.data
        datasets.data, metadata.data, datasets.register = self.loaders, self.metadata, self._register
        try:
            yield
        finally:
            datasets.data, metadata.data = saved
            del datasets.register

    def _register(self, name: str, func: object) -> None:
        if name in self.loaders:  # the script that calls us has loaded the config already
            self.metadata.pop(name, None)
        self.loaders[name] = func
