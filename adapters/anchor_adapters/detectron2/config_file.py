"""A config in a file: YAML, or LazyConfig's Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from anchor_adapters.detectron2.dialect import Dialect, Tree, with_values
from anchor_adapters.detectron2.edit import lazy_child, lazy_edits, yaml_child, yaml_edits
from anchor_adapters.detectron2.installed import Catalogs, zoo_name
from anchor_adapters.detectron2.lazy import Lazy
from anchor_adapters.detectron2.lazy_loading import load_lazy
from anchor_adapters.detectron2.model import Anchored, AnchorFree, weights_in
from anchor_adapters.detectron2.recognising import is_python, is_yaml
from anchor_adapters.detectron2.yaml_loading import load_yaml
from anchor_adapters.files import Texts
from anchor_adapters.framework import Editable, Model, Settings
from anchor_adapters.labels.dataset import Dataset
from anchor_adapters.labels.lists import around
from anchor_core import AnchorError, Family, Finding

RUN_MARKS = ("last_checkpoint", "model_final.pth")


def open_file(path: Path, text: str, settings: Settings, texts: Texts) -> Model:
    config, catalogs = _load(path, text, settings, texts)
    if config.point_strides_px():
        return AnchorFree(config, settings, catalogs)
    return ConfigFile(config, settings, catalogs, text)


def _load(path: Path, text: str, settings: Settings, texts: Texts) -> tuple[Dialect, Catalogs | None]:
    if is_python(path):
        return load_lazy(path, text, settings.cfg_options, texts)
    return load_yaml(path, text, settings.cfg_options), None


class ConfigFile(Anchored, Editable):
    def __init__(self, config: Dialect, settings: Settings, catalogs: Catalogs | None, text: str) -> None:
        super().__init__(config, settings, catalogs)
        self.text, self._is_python, self.is_stock = text, is_python(self.path), bool(zoo_name(self.path))
        self.inherits = self._is_python or not isinstance(config, Lazy)  # a saved LazyConfig takes no base

    def faults(self) -> list[Finding]:
        return [*super().faults(), *(self.mark_faults("Detectron2") if self._is_python else ())]

    def resized(self) -> str:
        self._size.require_own(self)
        return self.text

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        """Elsewhere, the result is a child config: a copy would lose its relative bases."""
        changes, text, tree = self._changes(anchors), self.text, self._config.tree
        if elsewhere and not (is_python if self._is_python else is_yaml)(elsewhere):
            raise AnchorError(
                f"{elsewhere}: give a name that ends in {'.py' if self._is_python else '.yaml'}"
            )
        if elsewhere and self.inherits:
            text = (
                lazy_child(self.path, elsewhere, tree)
                if self._is_python
                else yaml_child(self.path, elsewhere)
            )
        expected = self._comparable(with_values(tree, changes))
        for edited in (lazy_edits if self._is_python else yaml_edits)(text, changes):
            with suppress(AnchorError):
                config, _ = _load(elsewhere or self.path, edited, self._settings, {})
                if self._comparable(config.tree) == expected:
                    return edited
        wanted = "".join(f"\n  {key} = {value!r}" for key, value in changes.items())
        problem = "no edit that we know changes only the anchors, so nothing was written"
        raise AnchorError(f"{self.path}: {problem}. Set:{wanted}")

    def next_step(self, written: Path, datasets: Sequence[Dataset]) -> str:
        if not (folder := self._output_folder) or not weights_in(folder):
            return ""
        return f"Train with another {self._config.output_key}: {folder} holds weights for the old anchors"

    def find_weights(self, name: Path, data: Sequence[Path]) -> Path | None:
        output = self._output_folder
        folders = [root / output for root in (Path(), *around(name))] if output else []
        # A config in an output folder is the copy that goes with the checkpoints there.
        if any((name.parent / mark).exists() for mark in RUN_MARKS):
            folders.append(name.parent)
        beside = name.with_suffix(".pth")
        return beside if os.path.exists(beside) else next(filter(None, map(weights_in, folders)), None)

    def _comparable(self, tree: Tree) -> object:
        """Python may compute the rest, such as an output folder, anew each time."""
        return [tree.get("model"), tree.get("dataloader")] if self._is_python else tree
