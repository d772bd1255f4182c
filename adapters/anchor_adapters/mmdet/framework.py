"""MMDetection and MMYOLO as a framework."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.editing.python_source import parsed, plain_value
from anchor_adapters.files import Texts, read_config
from anchor_adapters.framework import Framework, Model, Settings, SeveralGenerators, Trained
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_adapters.mmdet.generators import read_family
from anchor_adapters.mmdet.head import SQUARE_KEY, Head
from anchor_adapters.mmdet.loading import stock_config
from anchor_adapters.mmdet.recognising import is_config, lineage
from anchor_adapters.mmdet.tree import ConfigSource
from anchor_adapters.records import RECORD_KEY, decode_record
from anchor_core import AnchorError
from anchor_core.errors import NotAConfig


class Mmdet(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        return "LazyCall" not in text and is_config(text)  # Detectron2 can wrap such a model

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        _require_config(path, text, "model")
        return MmdetConfig(
            path,
            text,
            settings.cfg_options,
            settings.skip_transform,
            None,
            texts,
            settings.generator,
            settings.imgsz,
        )

    def stock_file(self, name: Path) -> Path | None:
        return None if name.exists() else stock_config(name.as_posix())

    def needed(self, path: Path, text: str, settings: Settings) -> Settings:
        """A config with one generator has no use for a choice."""
        if settings.generator:
            with suppress(AnchorError):
                MmdetConfig(path, text, settings.cfg_options).head  # noqa: B018
                return replace(settings, generator=None)
        return settings

    def sources(self, path: Path, settings: Settings) -> set[Path]:
        return lineage(path)[0]

    def may_have_anchors(self, path: Path) -> bool:
        return lineage(path)[1]

    def meaning(self, text: str) -> object:
        module = parsed(text)
        return ast.dump(module) if module else super().meaning(text)

    def read_dataset(self, path: Path, options: ReadOptions) -> list[Dataset]:
        text = read_config(path)
        if not is_config(text, "data"):
            _require_config(path, text, "train_dataloader")
        return MmdetConfig(path, text).read_datasets(options)

    def read_checkpoint(self, checkpoint: Checkpoint) -> Trained | None:
        """From our hook's record, or else from the config text that training stored, parsed and not run."""
        for key, tensor in checkpoint.content["state_dict"].items():
            if key.endswith(RECORD_KEY) and SQUARE_KEY not in key:
                generator = decode_record(checkpoint.array(tensor).astype("u1").tobytes())
                return Trained(read_family(generator).levels, is_recorded=True)
        meta = checkpoint.content.get("meta") or {}
        models = ConfigSource(meta.get("cfg") or meta.get("config") or "").find_all(("model",))
        try:
            head = Head.find({"model": plain_value(models[-1].node) if models else None})
            return Trained(head.family().levels)
        except SeveralGenerators as error:
            raise AnchorError(
                f"{checkpoint.path}: it has several anchor generators: give the config in its work_dir"
            ) from error
        except AnchorError as error:
            problem = error if models else "it holds weights but no config, so its anchors are unknown"
            raise AnchorError(f"{checkpoint.path}: {problem}") from error


def _require_config(path: Path, text: str, key: str) -> None:
    if parsed(text) and not is_config(text, key):
        raise NotAConfig(
            f"{path} is no MMDetection config, so it was not run: "
            f"give one with `_base_` or `{key} = dict(...)`"
        )
