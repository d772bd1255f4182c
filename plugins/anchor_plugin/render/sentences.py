"""The policy's values, in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from anchor_core import POLICY, Finding, Resize, Rule
from anchor_core.judging.decision import ClassChange, Decision, Evidence, Proposal, Why
from anchor_core.judging.policy import BARS
from anchor_core.matching.rule import Miss
from anchor_core.sizing.augment import max_aspect

if TYPE_CHECKING:
    from anchor_plugin.results import Review, Verdict, Written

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
    Why.RESCUED: "new anchors match {rescued} more of the boxes, which train no anchor now",
    Why.OTHER_SIZE: "they were fitted for another input size, and new ones take the match score {scores}",
    Why.RECOUNTED: "you asked for another number of anchors",
    Why.PLACEHOLDERS: "the present ones are only placeholders",
    Why.UNSOUND_NOW: "the present ones do not suit their levels, and `review` would fail them",
    Why.SETTLED: "these are already the anchors that we would fit, or as good; a change needs other data",
    Why.TOO_FEW: "{data} are too few to tell; a change needs {policy.min_boxes} boxes in "
    "{policy.min_scenes} distinct images",
    Why.FEW_RESCUED: "{rescued} more of the boxes would reach IoU 0.5; a change needs "
    "{bar.min_rescued_share:.0%}, since with this iou_thresh a higher score alone is no reason",
    Why.ADAPTS: "{rule.adaptive} adapts to each box, and new anchors would match only {rescued} more of "
    "them; a change needs {bar.min_rescued_share:.0%}",
    Why.SMALL_GAIN: "new anchors would take the match score {scores}, which is no clear gain; a change "
    "needs {bar.min_gain:+.2f}, and this is {gain}",
    Why.CHANCE: "the match score would go {scores}, but on so few images that may be chance; a change "
    "needs more images or {chance}, and this is {gain}",
    Why.UNSOUND_FIT: "the new ones would not suit their levels; a change needs ones that `review` finds fine",
    Why.WORSE: "new anchors would lower the match score {all_scores}; a change needs a rise",
    Why.LOSES_CLASS: "with new anchors, {lost}; a change may cost no class over {policy.max_lost_share:.0%}",
    Why.UNLEARNABLE: "most boxes are too small to learn at this input size, so the input must grow, or "
    "the images be tiled",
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
    "outgrown": "{share:.0%} of the boxes are now over twice the size of the coarsest head's anchors: "
    "were these fitted for a smaller input?",
    "under half a cell": "stride {stride_px:g} has an anchor of {size_px:.3g} px, under half a cell: "
    "that head cannot place boxes so small",
    "no small anchor": "the fine head, at stride {stride_px:g}, is left with no small anchor: "
    "keep one of about {old_px:.0f} px",
    "no old": "nothing to compare with: {cause}",
    "agree": "the config and the checkpoint have the same anchors",
    "restored": "the anchors differ, but this config's generator takes the checkpoint's when it loads",
    "disagree": "the checkpoint was trained with other anchors: "
    "decoding it by the config's gives wrong boxes",
}
CHECK_ONLY = "\ncheck_only is set, so nothing changes."
NO_FILE = (
    "{} has no file to edit: `diff` prints the lines to add to your script, "
    "or call anchor_plugin.patch(model, data=...) there"
)
SET_IN_TRAINING = (
    "{} holds only the anchors that training starts from: for the trained ones, give a checkpoint"
)
TRAINED_OTHERWISE = "{} has other anchors than its run: for the trained ones, give a checkpoint, such as {}"
NAMED_CLASSES = 3


def matching(rule: Rule) -> str:
    extra_iou = getattr(rule, "extra_iou", 1)
    extra = f", and any other above IoU {extra_iou:g}" if extra_iou < 1 else ""
    return RULES[rule.kind].format(rule) + extra


def nothing_trains(resize: Resize) -> str:
    if (aspect := max_aspect(resize.training)) < math.inf:
        return (
            f"training drops nearly every box, as its aspect filter passes none thinner than {aspect:g}:1: "
            "label them thicker or in shorter pieces"
        )
    return "training's size filters drop nearly every box: lower them, or raise the input size"


def worse_for_rival(config: object, rival: str, remedy: str, before: float, after: float) -> str:
    return (
        f"{config} does not show which trainer it is for, and under {rival} the new anchors would lower "
        f"the match score from {before:.2f} to {after:.2f}: {remedy}"
    )


def reason(decision: Decision, proposal: Proposal) -> str:
    bar, whole = BARS[proposal.rule.kind], proposal.comparison
    # What we have is rounded down and what we need up, so that a near miss does not read as a tie.
    words = REASONS[decision.why].format(
        scores=f"from {proposal.before.score:.2f} to {proposal.after.score:.2f}",
        all_scores=f"from {whole.before:.2f} to {whole.after:.2f}",
        gain=f"{math.floor(proposal.gain * 1000) / 1000:+.3f}",
        chance=f"{math.ceil(POLICY.min_gain_errors * proposal.gain_error * 1000) / 1000:+.3f}",
        rescued=share(max(0, math.floor(proposal.rescued(bar.rescued or Miss.UNMATCHED) * 1000)) / 1000),
        data=evidence(proposal.evidence),
        lost=lost_classes(POLICY.lost_classes(whole)),
        rule=proposal.rule,
        bar=bar,
        policy=POLICY,
    )
    return f"forced, although {words.split('; ')[0]}" if decision.is_forced else words


def evidence(data: Evidence) -> str:
    if data.scenes == data.images:
        return f"{data.boxes:,} boxes in {data.images:,} images"
    scenes = f"{data.distinct_boxes:,} boxes in {data.scenes:,} scenes"
    return f"{scenes} (the {data.images:,} images hold near-copies)"


def lost_classes(classes: Sequence[ClassChange]) -> str:
    shares = [f"{one_line(each.name)} ({share(each.lost_share)} of {each.boxes:,})" for each in classes]
    return f"boxes lose their match in {_few(shares)}"


def worse_classes(classes: Sequence[ClassChange]) -> str:
    def change(each: ClassChange) -> str:
        lost = f", {share(each.lost_share)} lose their match" if each.lost_share > each.regained_share else ""
        return f"{one_line(each.name)} ({each.before:.2f} to {each.after:.2f}{lost})"

    return f"the match gets worse for {_few(list(map(change, classes)))}"


def _few(phrases: Sequence[str]) -> str:
    rest = len(phrases[NAMED_CLASSES:])
    return ", ".join(phrases[:NAMED_CLASSES]) + (f", and {rest:,} more" if rest else "")


def one_line(name: str) -> str:
    return " ".join(name.split())[:32]


def finding(found: Finding) -> str:
    if "classes" in found.facts:
        return (lost_classes if found.kind == "lost" else worse_classes)(found.facts["classes"])
    words = found.message or FINDINGS[found.kind].format(**found.facts)
    return f"{words} (as before)" if found.is_inherited else words


def headline(verdict: Verdict) -> str:
    """The sentence to act on."""
    return f"{mending(verdict.faults)}{'Change' if verdict.change else 'Keep'} the anchors: {verdict.reason}."


def mending(faults: Sequence[str]) -> str:
    return f"Mend the config before you train: {'; '.join(faults)}. " if faults else ""


def conclusion(review: Review) -> str:
    kinds = {each.kind for each in review.findings if each.is_fault}
    if kinds and kinds <= {"worse", "lost"}:
        return "Clearly worse."
    if kinds:
        return "The two disagree." if kinds == {"disagree"} else "Broken."
    if any(each.is_doubt and not each.is_inherited for each in review.findings):
        return "Doubtful: read the notes."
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
    if verdict.is_set:
        return list(filter(None, ["These anchors are now set", verdict.next_step]))
    if verdict.unwritten:
        return [f"{verdict.unwritten} was not written: train with {verdict.config}"]
    return list(filter(None, [*outcome(verdict.edit), verdict.next_step])) if verdict.edit else []


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.1 or 0.99 < value < 1 else f"{value:.0%}"
