"""The record of a generator's settings that goes into checkpoints."""

from __future__ import annotations

import json

from anchor_adapters.mmdet.tree import Tree
from anchor_core.errors import AnchorError

KEY = "anchor_record"
VERSION = 1
RECORD_BYTES = 4096  # fixed, since weight averaging copies it between tensors in place


def encode(generator: Tree) -> bytes:
    return json.dumps({"version": VERSION, "generator": generator}).encode().ljust(RECORD_BYTES)


def decode(data: bytes) -> Tree:
    try:
        record = json.loads(data)
        version, generator = record["version"], dict(record["generator"])
    except (ValueError, KeyError, TypeError) as error:
        raise AnchorError(f"the checkpoint's {KEY} is damaged, so its anchors are unknown") from error
    if version != VERSION:
        raise AnchorError(f"the checkpoint's {KEY} has version {version}: upgrade anchor-plugin")
    # JSON has no tuples, and MMDetection insists on one here.
    if generator.get("basesize_ratio_range"):
        generator["basesize_ratio_range"] = tuple(generator["basesize_ratio_range"])
    return generator
