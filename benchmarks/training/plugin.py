"""Calls to the `anchor-plugin` command, made the way a user makes them."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

# The frameworks pin old libraries, so the command may well live in another environment.
COMMAND = os.environ.get("ANCHOR_PLUGIN", "anchor-plugin")


def call(*arguments: str | Path) -> str:
    """Return the command's stdout. Status 1 is a verdict, not a failure."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(f"{COMMAND} failed:\n{done.stderr}")
    return done.stdout


def check(config: Path, coco_json: Path, *options: str) -> dict[str, Any]:
    return json.loads(call("check", config, "--data", coco_json, "--json", *options))


def patched_text(config: Path, coco_json: Path, *options: str) -> str:
    """Return what `patch` writes, or the config's own text when the verdict is keep."""
    output = config.with_stem(f"patched_{os.getpid()}")
    call("patch", config, "--data", coco_json, "-o", output, *options)
    text = (output if output.exists() else config).read_text()
    output.unlink(missing_ok=True)
    return text
