"""What a report shows, whichever command it is for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from anchor_core import Array, Level
from anchor_core.anchors.presets import PRESETS
from anchor_core.judging.decision import Coverage, Measure
from anchor_plugin.render import advice
from anchor_plugin.render.as_text import fit_text, sweep_text, verdict_text
from anchor_plugin.render.sentences import headline
from anchor_plugin.results import Advice, Result, Review, Sweep, Verdict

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
    sets: Sequence[AnchorSet]  # the newer last
    class_counts: dict[str, int] = field(default_factory=dict)
    diff: str = ""
    iou_by_k: dict[int, float] = field(default_factory=dict)
    coverage: Coverage | None = None


def scene_of(result: Result) -> Scene:
    if isinstance(result, Verdict):
        proposal, boxes = result.proposal, result.proposal.judged
        wh_px = result.resize.plain_px(boxes)
        now = AnchorSet("now", proposal.present.levels, wh_px, proposal.before)
        fitted = AnchorSet("fitted", proposal.fitted.levels, wh_px, proposal.after)
        title = f"{advice.headline(result.advice)} " if result.advice.change else ""
        scene = Scene(
            str(result.config),
            title + headline(result),
            verdict_text(result, verbose=True),
            wh_px,
            [now, fitted],
        )
        return replace(
            scene, class_counts=boxes.class_counts(), diff=result.diff, coverage=result.advice.coverage
        )
    if isinstance(result, Review):
        sets = [
            AnchorSet(name, side.levels, NO_BOXES if side.wh_px is None else side.wh_px, side.fit)
            for name, side in (("before", result.old), ("after", result.new))
            if side.levels
        ]
        counts = result.boxes.class_counts() if result.boxes else {}
        wh_px = sets[-1].wh_px if sets else NO_BOXES
        return Scene(result.name, result.conclusion, result.text(), wh_px, sets, counts, result.diff)
    if isinstance(result, Advice):
        wh_px, counts = result.resize.plain_px(result.boxes), result.boxes.class_counts()
        title = advice.headline(result)
        return Scene(str(result.config), title, result.text(), wh_px, (), counts, coverage=result.coverage)
    if isinstance(result, Sweep):
        title = (
            f"The elbow is at {result.suggested_k} anchors, with mean IoU {result.suggested.mean_iou:.2f}."
        )
        curve = {k: fit.mean_iou for k, fit in result.fits.items()}
        return replace(scene_of(result.suggested), headline=title, details=sweep_text(result), iou_by_k=curve)
    sets = [AnchorSet(name, PRESETS[name], result.wh_px) for name in result.compared]
    sets.append(AnchorSet("fitted", result.levels or (Level(0, result.anchors),), result.wh_px))
    title = f"{len(result.anchors)} anchors reach mean IoU {result.mean_iou:.2f}."
    subject = ", ".join(result.data.sources) if result.data else "boxes"
    counts = result.data.class_counts if result.data else {}
    return Scene(subject, title, fit_text(result), result.wh_px, sets, counts)
