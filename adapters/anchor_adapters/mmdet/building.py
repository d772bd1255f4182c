"""Having MMDetection build what we do not know. That imports torch, and the config's `custom_imports`."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from anchor_adapters.mmdet.tree import Tree
from anchor_adapters.mmdet.version2 import is_version2


def build_dataset(settings: Tree, config: Tree) -> Any:
    _register(config)
    if is_version2(config):
        return import_module("mmdet.datasets.builder").build_dataset(settings)
    return import_module("mmengine.registry").DATASETS.build(settings)


def build_transform(settings: Tree, config: Tree) -> Any:
    _register(config)
    if is_version2(config):
        return import_module("mmdet.datasets.builder").PIPELINES.build(settings)
    return import_module("mmengine.registry").TRANSFORMS.build(settings)


def _register(config: Tree) -> None:
    import torch  # noqa: F401  (fail here, before mmengine logs its own complaints)

    if not is_version2(config):
        import_module("mmengine.registry").init_default_scope(config.get("default_scope") or "mmdet")
    utils = import_module("mmcv.utils" if is_version2(config) else "mmengine.utils")
    sys.path.append("")  # `custom_imports` often names a module in the working directory
    try:
        utils.import_modules_from_strings(**config.get("custom_imports") or {"imports": None})
    finally:
        sys.path.remove("")
