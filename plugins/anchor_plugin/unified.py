"""Unified diffs that `git apply` and `patch -p1` take."""

from __future__ import annotations

import difflib
import re
from pathlib import Path

from anchor_adapters.files import relative

NO_NEWLINE = "\n\\ No newline at end of file\n"


def unified_diff(path: Path, old: str, new: str) -> str:
    name = relative(path.resolve()).as_posix()
    tab = "\t" * (" " in name)  # `patch` ends a name at a space unless a tab follows
    lines = difflib.unified_diff(_lines(old), _lines(new), f"a/{name}{tab}", f"b/{name}{tab}", n=2)
    return "".join(line if line.endswith("\n") else line + NO_NEWLINE for line in lines)


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line for those tools, unlike for `str.splitlines`."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
