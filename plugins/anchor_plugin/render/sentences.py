"""The policy's values, in words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from anchor_core import Finding, Rule
from anchor_core.judging.decision import Coverage, Decision, Proposal, Setting, Why
from anchor_core.judging.policy import BARS
from anchor_core.matching.rule import Miss

if TYPE_CHECKING:
    from anchor_plugin.results import Advice, Review, Verdict, Written

RULES = {
    "one best anchor": "each box trains its best anchor",
    "every close anchor": "each box trains its best anchor",
    "side ratio": "each box trains every anchor within {0.limit:g}x a side",
    "grid iou": "anchors are positive from IoU {0.positive_iou:g} on the real grid",
    "adaptive": "{0.adaptive} picks positives for each box by itself",
}
MISSES = {
    Miss.UNMATCHED: "no positive anchor",
    Miss.OUT_OF_REACH: "beyond its anchor's reach",
    Miss.POOR: "no anchor at IoU 0.5",
    Miss.LOW_QUALITY: "only a low-quality match",
}
REASONS = {
    Why.GAIN: "new anchors raise the match score {scores}",
    Why.RECOUNTED: "you asked for another number of anchors",
    Why.PLACEHOLDERS: "the present ones are only placeholders",
    Why.UNSOUND_NOW: "the present ones do not suit their levels, and `review` would fail them",
    Why.SETTLED: "these are already the anchors that we would fit",
    Why.TOO_FEW: "{boxes} boxes in {images} images are too few to tell",
    Why.FEW_RESCUED: "under {bar.min_rescued_share:.0%} more of the boxes would reach IoU 0.5, and with this "
    "iou_thresh a higher score alone is no reason to change",
    Why.ADAPTS: "{rule.adaptive} adapts to each box, and new anchors would match few that it misses now",
    Why.SMALL_GAIN: "new anchors would take the match score {scores}, which is no clear gain",
    Why.CHANCE: "the match score would go {scores}, but on so few images that may be chance",
    Why.UNSOUND_FIT: "the best that we could fit would not suit their levels",
    Why.WORSE: "new anchors would lower the match score {scores}",
}
FINDINGS = {
    "order": "stride {coarser_px:g} has smaller anchors than stride {finer_px:g}: "
    "the levels are in the wrong order",
    "units": "the finest level's anchors come to {low_px:.0f} to {high_px:.0f} px: "
    "pixel values stand where multiples of the stride belong",
    "too small": "the coarsest level's anchors are at most {top_px:.1f} px: "
    "grid units seem to stand where pixels belong",
    "count": "anchors per level went from {before} to {after}: pretrained heads and decoders no longer fit",
    "worse": "the match score falls from {before:.2f} to {after:.2f} on {boxes:,} boxes",
    "no old": "nothing to compare with: {cause}",
    "agree": "the config and the checkpoint have the same anchors",
    "restored": "the anchors differ, but this config's generator takes the checkpoint's when it loads",
    "disagree": "the checkpoint was trained with other anchors: "
    "decoding it by the config's gives wrong boxes",
}
CHECK_ONLY = "\ncheck_only is set, so nothing changes."
NOTHING_TRAINS = (
    "nearly every box is under {0.min_side_px:g} px at this input size, so training drops it: "
    "check the labels' units, or raise the input size"
)


def matching(rule: Rule) -> str:
    extra_iou = getattr(rule, "extra_iou", 1)
    extra = f", and any other above IoU {extra_iou:g}" if extra_iou < 1 else ""
    return RULES[rule.kind].format(rule) + extra


def reason(decision: Decision, proposal: Proposal) -> str:
    words = REASONS[decision.why].format(
        scores=f"from {proposal.before.score:.2f} to {proposal.after.score:.2f}",
        boxes=len(proposal.judged),
        images=proposal.judged.image_count,
        rule=proposal.rule,
        bar=BARS[proposal.rule.kind],
    )
    return f"forced, although {words}" if decision.is_forced else words


def finding(found: Finding) -> str:
    words = found.message or FINDINGS[found.kind].format(**found.facts)
    return f"{words} (as before)" if found.is_inherited else words


def headline(result: Verdict | Advice, subject: str = "") -> str:
    """The sentence to act on."""
    subject = subject or ("the input size or heads" if result.change else "the input size and heads")
    answer = f"{'Change' if result.change else 'Keep'} {subject}: {result.reason}."
    mending = f"Mend the config before you train: {'; '.join(result.faults)}. " if result.faults else ""
    return mending + answer


def advice_reason(advice: Advice) -> str:
    coverage = advice.coverage
    missed = share(coverage.present.missed / coverage.boxes)
    missed += " of the boxes are too small or too large for its grid"
    if advice.recommended:
        left = share(advice.recommended.missed / coverage.boxes)
        return f"{missed}; {setting(advice.recommended, coverage)} would leave {left}"
    is_stuck = coverage.present.missed and not coverage.options
    return f"{missed}, and no size or head does better" if is_stuck else missed


def setting(option: Setting, coverage: Coverage) -> str:
    added_px = set(option.grid.strides_px) - set(coverage.present.grid.strides_px)
    return f"imgsz {option.grid.input_px}" + "".join(f" with a P{math.log2(px):.0f} head" for px in added_px)


def conclusion(review: Review) -> str:
    kinds = {each.kind for each in review.findings if each.is_fault}
    if kinds == {"worse"}:
        return "Clearly worse."
    if kinds:
        return "The two disagree." if kinds == {"disagree"} else "Broken."
    if not review.new.fit:
        return "No fault found; the fit to data was not judged."
    return "Fine." if review.old.fit else "No fault found; there was no earlier fit to compare with."


def outcome(edit: Written) -> list[str]:
    """What was written, and why there."""
    done = f"Wrote {edit.path}" if edit.diff else f"{edit.path} needs no change"
    if edit.backup:
        done += f"; the old file is {edit.backup}"
    if edit.weights:
        why = f"{edit.weights} was trained with the old anchors and would predict wrong boxes with the new"
        return [f"{why} ones, so {edit.spared} stays as it is (--in-place overrides)", done]
    why = f"{edit.spared} belongs to an installed package, so it stays as it is"
    return [why, done] if edit.spared else [done]


def patch_outcome(verdict: Verdict) -> list[str]:
    if verdict.unwritten:
        return [f"{verdict.unwritten} was not written: train with {verdict.config}"]
    return list(filter(None, [*outcome(verdict.edit), verdict.next_step])) if verdict.edit else []


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.1 or 0.99 < value < 1 else f"{value:.0%}"
