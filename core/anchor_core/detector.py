"""A detector as the core sees it. It knows nothing of the file it came from."""

from __future__ import annotations

from dataclasses import dataclass

from anchor_core.family import Family
from anchor_core.resize import Resize
from anchor_core.rules import Rule


@dataclass(frozen=True)
class Detector:
    anchors: Family
    rule: Rule
    resize: Resize
