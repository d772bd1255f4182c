"""Telling which Darknet will train a cfg. The forks resize differently, and a cfg does not name its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.darknet.syntax import Section
from anchor_adapters.labels.lists import around
from anchor_core.resize import Mode

# Only the maintained forks (AlexeyAB, Hank.ai) know these.
MAINTAINED_WORDS = {
    *("letter_box", "mosaic", "iou_loss", "iou_thresh", "scale_x_y", "new_coords", "nms_kind", "group_id"),
    *("Gaussian_yolo", "scale_channels", "sam", "reorg3d", "local_avgpool"),
}
ORIGINAL_SOURCE = "examples/detector.c"  # they keep it elsewhere


def read_fork(net: Section, layers: Sequence[Section], asked: Mode | None) -> tuple[Mode, bool, str]:
    """How images are resized, whether the fork is pjreddie's original, and how we know."""
    shown = MAINTAINED_WORDS & {word for part in (net, *layers) for word in (part.name, *part.options)}
    own: Mode = "letterbox" if net.integer("letter_box", 0) else "stretch"
    if asked:
        original = asked != own and not shown
        return asked, original, "as --resize asks" + ", with pjreddie's augmentation" * original
    if shown:
        word = "letter_box" if own == "letterbox" else min(shown)
        return own, False, f"as AlexeyAB and Hank.ai do (only they have `{word}`)"
    for folder in (Path(), *around(net.path)):
        if os.path.isfile(source := folder / ORIGINAL_SOURCE):
            return "letterbox", True, f"as pjreddie's fork does (only it has {source})"
    return own, False, "as AlexeyAB and Hank.ai do (for pjreddie's fork, give --resize letterbox)"
