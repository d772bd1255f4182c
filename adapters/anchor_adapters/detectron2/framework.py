"""Detectron2 as a framework."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.detectron2.config_file import open_file
from anchor_adapters.detectron2.held import open_held
from anchor_adapters.detectron2.installed import zoo_folder
from anchor_adapters.detectron2.recognising import is_config, is_python, lineage, sources
from anchor_adapters.detectron2.yaml_loading import load_yaml
from anchor_adapters.editing.python_source import parsed
from anchor_adapters.editing.yaml_document import events
from anchor_adapters.files import Texts, peek
from anchor_adapters.framework import Framework, Model, Settings, Trained, UnknownAnchors
from anchor_core.errors import AnchorError, MissingTool, NoAnchors, NotAConfig

PREFIX = "detectron2:"


class Detectron2(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        return is_config(path, text)

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        return open_file(path, text, settings, texts)

    def open_object(self, held: object, settings: Settings) -> Model | None:
        return open_held(held, settings)

    def stock_file(self, name: Path) -> Path | None:
        if not str(name).startswith(PREFIX):
            return None
        if not (zoo := zoo_folder()):
            raise MissingTool(
                f"{name}: Detectron2 is not installed here: use the environment that you train in"
            )
        if not (path := zoo / name.as_posix().removeprefix(PREFIX)).is_file():
            raise NotAConfig(f"{name} is not in the zoo: give a file's path under {zoo}")
        return path

    def sources(self, path: Path, settings: Settings) -> set[Path]:
        return sources(path)

    def may_have_anchors(self, path: Path) -> bool:
        if is_python(path):
            texts = (text for _, text in lineage(path, peek(path)))
            return any(text is None or "anchor_generator" in text or "get_config" in text for text in texts)
        try:
            load_yaml(path, peek(path)).generator_key()
        except AnchorError as error:
            return isinstance(error, UnknownAnchors) or not isinstance(error, NoAnchors)
        return True

    def needed(self, path: Path, text: str, settings: Settings) -> Settings:
        """Strides are for backbones that we do not know."""
        with suppress(AnchorError):
            if settings.strides and (is_python(path) or load_yaml(path, text).strides_px()):
                return replace(settings, strides=())
        return settings

    def meaning(self, text: str) -> object:
        module = parsed(text) if "import" in text else None  # some YAML would pass for Python
        return ast.dump(module) if module else events(text) or super().meaning(text)

    def read_checkpoint(self, checkpoint: Checkpoint) -> Trained | None:
        if {"model", "iteration"} <= set(checkpoint.content):
            raise AnchorError(
                f"{checkpoint.path}: Detectron2's checkpoints hold no anchors: give the config.yaml beside it"
            )
        return None
