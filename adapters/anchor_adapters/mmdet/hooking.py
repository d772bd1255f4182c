"""What the training hook needs in a config, and that config without it."""

from __future__ import annotations

import copy
from typing import Any

from anchor_adapters.mmdet.head import SQUARE_KEY, Head
from anchor_adapters.mmdet.tree import KeyPath, Tree, at, kind

# A dotted type needs no `custom_imports`, which would replace the inherited ones.
PACKAGE = "anchor_plugin.mmdet"
HOOK = "AnchorHook"
HOOK_ENTRY = {"type": f"{PACKAGE}.{HOOK}"}
# For a config that has no hooks, one that lists its own, and one that inherits them.
HOOK_STATEMENTS = [
    statement.format(f"dict(type={HOOK_ENTRY['type']!r})")
    for statement in (
        "custom_hooks = [{}]\n",
        "custom_hooks.append({})\n",
        "custom_hooks = [*_base_.custom_hooks, {}]\n",
    )
]


def stored_types(head: Head) -> dict[KeyPath, Any]:
    """The changes that make checkpoints hold the anchors."""
    wanted = {(*path, "type"): f"{PACKAGE}.{kind(at(head.config, path))}" for path in _generator_paths(head)}
    return {path: name for path, name in wanted.items() if at(head.config, path) != name}


def has_hook(config: Tree) -> bool:
    return any(kind(hook) == HOOK for hook in config.get("custom_hooks") or [])


def portable(config: Tree) -> Tree:
    """A copy that works where this package is not installed."""
    config = copy.deepcopy(config)
    scope = "" if config.get("default_scope", "mmdet") == "mmdet" else "mmdet."
    for path in _generator_paths(Head.find(config)):
        at(config, path)["type"] = scope + kind(at(config, path))
    if has_hook(config):
        config["custom_hooks"] = [hook for hook in config["custom_hooks"] if kind(hook) != HOOK]
    return config


def _generator_paths(head: Head) -> list[KeyPath]:
    return [head.generator_path, *[(*head.generator_path[:-1], SQUARE_KEY)] * (SQUARE_KEY in head.settings)]
