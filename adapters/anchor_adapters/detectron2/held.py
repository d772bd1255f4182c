"""A config that the user's script holds, before the trainer is built."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anchor_adapters.detectron2.dialect import Dialect
from anchor_adapters.detectron2.edit import assignments
from anchor_adapters.detectron2.installed import imported
from anchor_adapters.detectron2.lazy import Lazy
from anchor_adapters.detectron2.lazy_loading import plain_tree
from anchor_adapters.detectron2.model import Anchored, AnchorFree, weights_in
from anchor_adapters.detectron2.yacs import Yacs
from anchor_adapters.detectron2.yaml_loading import load_yaml
from anchor_adapters.files import read_config, read_text
from anchor_adapters.framework import Model, Scripted, Settings
from anchor_core import AnchorError, Family, same_anchors
from anchor_core.errors import BadOption

NAME, RECORD_NAME = "cfg", "config.yaml"  # the second is `default_setup`'s too


def open_held(cfg: Any, settings: Settings) -> Model | None:
    names = {kind.__name__ for kind in type(cfg).__mro__}
    is_yacs, is_lazy = "CfgNode" in names and "MODEL" in cfg, "DictConfig" in names and "model" in cfg
    if not (is_yacs or is_lazy):
        return None
    if settings.cfg_options:
        raise BadOption("cfg_options does not apply to a config object: set the values on it")
    config = (Yacs if is_yacs else Lazy)(Path(NAME), plain_tree(cfg))
    return AnchorFree(config, settings) if config.point_strides_px() else HeldConfig(config, settings, cfg)


class HeldConfig(Anchored, Scripted):
    def __init__(self, config: Dialect, settings: Settings, cfg: Any) -> None:
        super().__init__(config, settings)
        self._cfg = cfg

    def require_own_size(self) -> None:
        self._size.require_own(self)

    def code_for(self, anchors: Family) -> str:
        return self._size.comment(self) + assignments(self._changes(anchors), f"{NAME}.")

    def set_anchors(self, anchors: Family) -> None:
        for key, value in self._changes(anchors).items():
            *way, last = key.split(".")
            reduce(getattr, way, self._cfg)[last] = value  # an item can be set even while it is frozen

    def refuse_weights(self, anchors: Family) -> None:
        """A run that is resumed gets the same fit again, which its folder's config then states."""
        if not (folder := self._output_folder) or not (weights := weights_in(folder)):
            return
        trained, record = self.anchors, folder / RECORD_NAME
        with suppress(AnchorError, OSError):
            trained = load_yaml(record, read_config(record)).family(self._settings.strides)
        if not same_anchors(trained.levels, anchors.levels):
            raise AnchorError(
                f"{weights} was trained with other anchors, and would predict wrong boxes with these: "
                f"set another {self._config.output_key} (in_place=True overrides). To resume a patched run, "
                f"call patch before default_setup, which replaces {record}"
            )

    def how_to_predict(self) -> str:
        record = self._output_folder / RECORD_NAME if self._output_folder else "this config"
        return f"Checkpoints do not hold them: predict with {record}"

    def records(self) -> dict[Path, str]:
        folder = self._output_folder
        if not folder or not imported("utils.comm", NAME).is_main_process():
            return {}
        if isinstance(self._config, Yacs):
            return {folder / RECORD_NAME: self._cfg.dump()}
        with TemporaryDirectory() as scratch:
            imported("config", NAME).LazyConfig.save(self._cfg, saved := f"{scratch}/{RECORD_NAME}")
            return {folder / RECORD_NAME: read_text(Path(saved))}
