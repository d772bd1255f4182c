"""Results as JSON objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from anchor_core import POLICY, Level
from anchor_core.judging.decision import Measure, Setting
from anchor_plugin.render import sentences

if TYPE_CHECKING:
    from anchor_plugin.results import Advice, DataSummary, Fit, Review, Side, Sweep, Verdict, Written

Json = dict[str, Any]


def verdict_dict(verdict: Verdict) -> Json:
    proposal, judged = verdict.proposal, verdict.proposal.judged
    return {
        "config": str(verdict.config),
        "change": verdict.change,
        "reason": verdict.reason,
        "faults": verdict.faults,
        "data": _data_dict(verdict.data),
        "judged": {"boxes": len(judged), "images": judged.image_count, "held_out": proposal.held_out},
        "before": {**levels_dict(proposal.present.levels), **_measure_dict(proposal.before)},
        "after": {**levels_dict(proposal.fitted.levels), **_measure_dict(proposal.after)},
        "advice": _options_dict(verdict.advice),
        "scenes": proposal.evidence.scenes,
        "worse_classes": [asdict(each) for each in POLICY.worse_classes(proposal.comparison)],
        "too_small_boxes": proposal.too_small_boxes,
        "unlearnable": verdict.is_unlearnable,
        "notes": [*verdict.notes, *map(sentences.finding, verdict.decision.doubts)],
        "diff": verdict.diff,
        "written": verdict.written and str(verdict.written),
        "backup": verdict.backup and str(verdict.backup),
    }


def advice_dict(advice: Advice) -> Json:
    return {
        "config": str(advice.config),
        "anchor_free": advice.is_anchor_free,
        "faults": advice.faults,
        "data": _data_dict(advice.data),
        "notes": advice.notes,
        **_options_dict(advice),
        "advice": _options_dict(advice),
    }


def _options_dict(advice: Advice) -> Json:
    return {
        "change": advice.change,
        "reason": advice.reason,
        "present": _setting_dict(advice.coverage.present),
        "missed_by_class": advice.coverage.missed_by_class,
        "options": list(map(_setting_dict, advice.coverage.options)),
        "recommended": advice.recommended and _setting_dict(advice.recommended),
    }


def _setting_dict(setting: Setting) -> Json:
    option = setting.option
    w, h = map(_plain, option.input_wh_px)
    return {
        "imgsz": w if w == h else [w, h],
        "strides": list(map(_plain, option.strides_px)),
        **({"tile": {"size": option.tile_px, "overlap": option.overlap_share}} if option.tile_px else {}),
        "cost": _plain(option.cost),
        "small_share": _plain(setting.small_share),
        "too_small": setting.too_small,
        "too_large": setting.too_large,
        "helped_by_class": setting.helped_by_class,
    }


def fit_dict(fit: Fit) -> Json:
    scores = {"anchors": fit.anchors, "mean_iou": fit.mean_iou, "ratio_fitness": fit.ratio_fitness}
    layout = {**(levels_dict(fit.levels) if fit.levels else {}), **fit.settings}
    return {**scores, **layout, "compared": fit.compared, "data": fit.data and _data_dict(fit.data)}


def sweep_dict(sweep: Sweep) -> Json:
    curve = [{"k": k, "mean_iou": fit.mean_iou, "anchors": fit.anchors} for k, fit in sweep.fits.items()]
    return {**fit_dict(sweep.suggested), "suggested_k": sweep.suggested_k, "curve": curve}


def review_dict(review: Review) -> Json:
    def side(each: Side) -> Json:
        figures = _measure_dict(each.fit) if each.fit else {}
        return {**levels_dict(each.levels), "sizing": each.sizing, **figures}

    findings = [
        {"kind": f.kind, "message": sentences.finding(f), "is_fault": f.is_fault} for f in review.findings
    ]
    sides = {"before": side(review.old), "after": side(review.new)}
    return {"config": review.name, "failed": review.failed, **sides, "findings": findings}


def written_dict(edit: Written) -> Json:
    paths = {"path": str(edit.path), "backup": edit.backup and str(edit.backup)}
    return {**paths, "diff": edit.diff, "outcome": sentences.outcome(edit)}


def levels_dict(levels: Sequence[Level]) -> Json:
    rows = [(level.stride_px, [list(map(_plain, pair)) for pair in level.anchors_px]) for level in levels]
    return {"levels": [{"stride": _plain(stride_px), "anchors": anchors} for stride_px, anchors in rows]}


def _measure_dict(measure: Measure) -> Json:
    figures = asdict(measure)
    del figures["miss_weights"]
    shares = {sentences.MISSES[miss]: share for miss, share in figures.pop("miss_shares").items()}
    return {**figures, "fault_shares": shares}


def _data_dict(data: DataSummary) -> Json:
    skipped = [{"reason": reason.what, **asdict(tally)} for reason, tally in data.skipped.items()]
    counts = {"boxes": data.boxes, "images": data.images}
    return {"sources": data.sources, **counts, "skipped": skipped, "notes": data.notes}


def _plain(value: float) -> float:
    return int(value) if value == int(value) else round(value, 4)
