"""The record that says which anchors a checkpoint was trained with. Users keep these for years.

It is JSON. Version 1 holds an MMDetection generator, and version 2 names the generator's framework too.
"""

import json
from typing import Any

from anchor_core import AnchorError

RECORD_KEY = "anchor_record"
RECORD_BYTES = 4096  # fixed, since weight averaging copies it between tensors in place
FIRST_FRAMEWORK = "mmdet"  # it stays at version 1, so that earlier releases read its checkpoints
DAMAGED = f"the checkpoint's {RECORD_KEY} is damaged, so its anchors are unknown"


class ForeignRecord(AnchorError, LookupError):
    """A sound record of another framework."""


def encode_record(generator: dict[str, Any], framework: str = FIRST_FRAMEWORK) -> bytes:
    head = {"version": 1} if framework == FIRST_FRAMEWORK else {"version": 2, "framework": framework}
    return json.dumps({**head, "generator": generator}).encode().ljust(RECORD_BYTES)


def decode_record(data: bytes, framework: str = FIRST_FRAMEWORK) -> dict[str, Any]:
    try:
        record = json.loads(data)
        if (version := record["version"]) not in (1, 2):
            raise AnchorError(f"the checkpoint's {RECORD_KEY} has version {version}: upgrade anchor-plugin")
        owner, generator = record["framework"] if version > 1 else FIRST_FRAMEWORK, dict(record["generator"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise AnchorError(DAMAGED) from error
    if owner != framework:
        raise ForeignRecord(f"the checkpoint's {RECORD_KEY} is for {owner!s:.30}, not for {framework}")
    return generator
