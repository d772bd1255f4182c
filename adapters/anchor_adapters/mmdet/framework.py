"""MMDetection and MMYOLO as a framework. Configs are told from other Python without running them."""

from __future__ import annotations

import ast
import os
import re
from pathlib import Path

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.editing.python_source import plain_value
from anchor_adapters.files import read_config
from anchor_adapters.framework import Framework, Model, Settings, Texts, Trained
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_adapters.mmdet.generators import read_family
from anchor_adapters.mmdet.head import SQUARE_KEY, Head
from anchor_adapters.mmdet.hooking import RECORD_KEY, decode_record
from anchor_adapters.mmdet.tree import ConfigSource
from anchor_core import AnchorError

PROGRAM_PARTS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Try, ast.While)
CONFIG_LINE = re.compile(r"^_base_\s*=|read_base\(|^model\s*=\s*dict\(", re.MULTILINE)


class Mmdet(Framework):
    runs_configs = True

    def recognises(self, path: Path, text: str) -> bool:
        return is_config(text)

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        return MmdetConfig(path, text, settings.cfg_options, settings.skip_transform, other_texts=texts)

    def sources(self, path: Path) -> set[Path]:
        return lineage(path)

    def read_dataset(self, path: Path, options: ReadOptions) -> list[Dataset]:
        return MmdetConfig(path, read_config(path)).read_data(options)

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
        except AnchorError as error:
            problem = error if models else "it holds weights but no config, so its anchors are unknown"
            raise AnchorError(f"{checkpoint.path}: {problem}") from error


def is_config(text: str) -> bool:
    """Whether it inherits from a config or gives `model` a type, and has nothing of a program."""
    try:
        source = ConfigSource(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return bool(CONFIG_LINE.search(text))  # mmengine will refuse it before running any of it
    nodes = [node for line in source.body for node in ast.walk(line)]
    if any(isinstance(node, PROGRAM_PARTS) or getattr(node, "id", "") == "__name__" for node in nodes):
        return False
    if source.has_read_base or source.find_all(("_base_",)):
        return True
    imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in nodes)
    return bool(source.find_all(("model", "type"))) and not imports


def lineage(path: Path) -> set[Path]:
    """The file and all its local bases, if they may hold anchors."""
    files, queue, has_anchors = set(), [path], False
    while queue:
        file = Path(os.path.realpath(queue.pop()))
        if file in files or not file.is_file():
            continue
        files.add(file)
        try:
            source = ConfigSource(read_config(file))
        except (AnchorError, SyntaxError, ValueError):
            has_anchors = True  # a base that an edit broke must be reported
            continue
        names = _base_names(source)
        has_anchors |= b"AnchorGenerator" in source.data or any("::" in name for name in names)
        queue += [file.parent / name for name in names]
    return files if has_anchors else set()


def _base_names(source: ConfigSource) -> list[str]:
    values = [plain_value(found.node) for found in source.find_all(("_base_",))]
    names = [name for value in values for name in (value if isinstance(value, list) else [value]) if name]
    for line in (line for block in source.body if isinstance(block, ast.With) for line in block.body):
        if isinstance(line, ast.ImportFrom) and line.module:
            relative = "../" * (line.level - 1) + line.module.replace(".", "/") + ".py"
            names.append(relative if line.level else f"package::{relative}")
    return list(map(str, names))
