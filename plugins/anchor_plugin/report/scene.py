"""What a report shows, whichever command it is for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Union

import numpy as np

from anchor_core.geometry import Array
from anchor_core.levels import Level
from anchor_core.measure import Measure
from anchor_core.presets import PRESETS
from anchor_core.resize import Resize
from anchor_plugin.advice import Advice
from anchor_plugin.fits import Fit, Sweep
from anchor_plugin.reviewing.result import Review
from anchor_plugin.text import fit_text, sweep_text, verdict_sentence, verdict_text
from anchor_plugin.verdict import Verdict

Result = Union[Verdict, Advice, Fit, Sweep, Review]
NO_BOXES = np.zeros((2, 0), np.float32)


@dataclass(frozen=True)
class AnchorSet:
    name: str
    levels: tuple[Level, ...]  # of stride 0 where there are no heads
    wh_px: Array  # the boxes, as this set's detector sees them
    measure: Measure | None = None


@dataclass(frozen=True)
class Scene:
    subject: str
    headline: str
    details: str
    wh_px: Array
    sets: tuple[AnchorSet, ...]  # the newer last
    class_counts: dict[str, int] = field(default_factory=dict)
    diff: str = ""
    iou_by_k: dict[int, float] = field(default_factory=dict)


def scene_of(result: Result) -> Scene:
    if isinstance(result, Verdict):
        proposal, boxes = result.proposal, result.proposal.judged
        wh_px = result.resize.plain_px(boxes)
        now = AnchorSet("now", proposal.present.levels, wh_px, proposal.before)
        fitted = AnchorSet("fitted", proposal.fitted.levels, wh_px, proposal.after)
        sentence, details = verdict_sentence(result), verdict_text(result)
        return Scene(
            str(result.config), sentence, details, wh_px, (now, fitted), boxes.class_counts(), result.diff
        )
    if isinstance(result, Review):
        sets = [
            AnchorSet(name, side.levels, NO_BOXES if side.wh_px is None else side.wh_px, side.fit)
            for name, side in (("before", result.old), ("after", result.new))
            if side.levels
        ]
        counts = result.boxes.class_counts() if result.boxes else {}
        wh_px = sets[-1].wh_px if sets else NO_BOXES
        return Scene(result.name, result.conclusion, result.text(), wh_px, tuple(sets), counts, result.diff)
    if isinstance(result, Advice):
        wh_px = Resize("letterbox", (result.coverage.present.grid.input_px,) * 2).plain_px(result.boxes)
        headline = f"This model is anchor-free, and {result.reason}."
        return Scene(str(result.config), headline, result.text(), wh_px, (), result.boxes.class_counts())
    if isinstance(result, Sweep):
        headline = (
            f"The elbow is at {result.suggested_k} anchors, with mean IoU {result.suggested.mean_iou:.2f}."
        )
        curve = {k: fit.mean_iou for k, fit in result.fits.items()}
        return replace(
            scene_of(result.suggested), headline=headline, details=sweep_text(result), iou_by_k=curve
        )
    sets = [AnchorSet(name, PRESETS[name], result.wh_px) for name in result.compared]
    sets.append(AnchorSet("fitted", result.levels or (Level(0, result.anchors),), result.wh_px))
    headline = f"{len(result.anchors)} anchors reach mean IoU {result.mean_iou:.2f}."
    subject = ", ".join(result.data.sources) if result.data else "boxes"
    counts = result.data.class_counts if result.data else {}
    return Scene(subject, headline, fit_text(result), result.wh_px, tuple(sets), counts)
