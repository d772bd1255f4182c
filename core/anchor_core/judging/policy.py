"""Every threshold and veto. Each command, the hook and the callbacks ask here, so they cannot disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchor_core.anchors.levels import SMALL_ANCHOR_CELLS, Level, band_size_px, typical_px
from anchor_core.geometry import MIN_SIDE_PX, Array, Pair, as_wh, root_area
from anchor_core.judging.decision import (
    ClassChange,
    Comparison,
    Decision,
    Evidence,
    Finding,
    Measure,
    Move,
    Proposal,
    Setting,
    Why,
)
from anchor_core.matching.rule import Miss, Rule


@dataclass(frozen=True)
class Bar:
    """What new anchors must gain under one kind of rule."""

    min_gain: float
    rescued: Miss | None = None  # where the score alone is no reason, this miss must become rarer too
    min_rescued_share: float = 0.0


BARS = {
    # These three come from the training benchmark. Under side ratio, a gain of 0.11 brought no AP.
    "one best anchor": Bar(0.04),
    "side ratio": Bar(0.12),
    "grid iou": Bar(0.08),
    # Near-twins cost nothing in this score, so clustering alone would raise it.
    "every close anchor": Bar(0.04, Miss.POOR, 0.1),
    # The assigner sets its own threshold for each box, and so makes up for a poor fit.
    "adaptive": Bar(0.0, Miss.UNMATCHED, 0.03),
}


@dataclass(frozen=True)
class Policy:
    # Evidence.
    sample_boxes: int = 80_000  # beyond this the score's sampling error is far under any gain that counts
    class_sample_range: tuple[int, int] = (60, 200)  # the sample holds so many of a class, if there are
    held_out_every: int = 4  # three scenes in four fit, and the fourth judges
    min_boxes: int = 60  # with fewer, a held-out quarter is a handful
    min_scenes: int = 12
    max_scene_share: float = 0.02  # one crowded image does not decide
    max_scene_times: float = 2  # or, where scenes are few, this many times an even share
    min_gain_errors: float = 2  # a gain of fewer standard errors may be chance
    min_loss: float = 0.04  # the least fall in score that is clearly worse, under any rule
    settled_gain: float = 0.01  # a guarded fit depends on the present anchors, so it repeats only to this

    # Boxes that train no anchor cannot be learnt, so matching this many more needs no other gain.
    min_rescued_share: float = 0.1
    max_size_change: float = 1.5  # beyond the usual zoom augmentation, anchors for another input are stale

    # Classes.
    half_weight_boxes: int = 30  # mAP weighs classes alike, but anchors cannot be fitted to a handful
    min_guarded_boxes: int = 20  # enough to tell whether a class loses its match
    max_lost_share: float = 0.1
    aimed_lost_share: float = 0.07  # leaves room for the boxes outside the sample
    good_iou: float = 0.5  # where the best anchor always serves, a fall from this
    poor_iou: float = 0.4  # to under this counts as a lost match
    named_loss: float = 0.03  # a class whose score or matched share falls by this is named
    min_class_boxes: int = 5  # a mean of fewer is noise

    # Boxes too small to learn.
    min_cells: float = 0.5  # of the finest grid
    max_too_small_share: float = 0.5  # beyond this, the input size is the problem

    # An anchor must be best for this share of the boxes, and for this many, or it is spent on outliers.
    min_anchor_share: float = 0.01
    min_anchor_boxes: int = 5

    # Faults that show in the anchors alone.
    order_slack: float = 1.5  # a coarser level's anchors may be this much smaller: stock sets overlap
    max_inputs: float = 3  # an anchor over the input's size: SSD's last ones pass it a little
    max_cells: float = 24  # stock generators reach 8 cells, and a single level 32 at its top end
    max_unit_px: float = 2.5  # a finest anchor under this was more likely meant in cells
    max_small_growth: float = 2  # of the finest head's smallest anchor: users report losses beyond

    # The input size. Only more pixels on the boxes are ever recommended: see docs/input-size.md.
    small_px: float = 16  # in the input, whatever the grid: a finer head adds cells, not pixels
    max_small_share: float = 1 / 3  # COCO has an eighth at 640, and a fifth at 416
    min_input_px: int = 256  # on the long side. From 160 and 224 even large boxes gained 4 to 8 AP a step
    zoom_range: Pair = (1.2, 2.1)  # less is not worth a new run, and we have not trained more
    max_input_px: int = 1536  # as a square's side. Larger images are better tiled
    max_outgrown_share: float = 0.05  # that more pixels may put beyond reach
    min_shape_change: float = 1.25  # of the aspect, before another shape is worth listing

    # Figures that are shown.
    named_copies_share: float = 0.1  # fewer may be images that are alike by chance
    low_mean_iou: float = 0.6  # stock anchors reach about this on COCO
    out_of_range: float = 2  # a box this many times smaller or larger than every anchor is not covered
    uncovered_share: float = 0.05  # more than this, and an end of the size range is not covered

    def has_enough(self, evidence: Evidence) -> bool:
        return evidence.distinct_boxes >= self.min_boxes and evidence.scenes >= self.min_scenes

    def sampled_per_class(self, classes: int) -> int:
        return int(np.clip(self.sample_boxes // classes, *self.class_sample_range))

    def scene_share(self, scenes: int) -> float:
        return max(self.max_scene_share, self.max_scene_times / scenes)

    def class_weight(self, box_counts: Array) -> Array:
        weight: Array = box_counts**2 / (box_counts**2 + self.half_weight_boxes**2)
        return weight

    def min_share(self, box_count: int) -> float:
        return max(self.min_anchor_share, self.min_anchor_boxes / box_count)

    def is_too_small(self, wh_px: Array, finest_px: float) -> Array:
        is_small: Array = (root_area(wh_px) < self.min_cells * finest_px) | (np.minimum(*wh_px) < MIN_SIDE_PX)
        return is_small

    def is_other_size(self, ratio: float) -> bool:
        return max(ratio, 1 / ratio) > self.max_size_change

    def is_unlearnable(self, proposal: Proposal) -> bool:
        return proposal.too_small_share > self.max_too_small_share

    def is_lost(self, rule: Rule, before: Array, after: Array) -> Array:
        """By each box's closeness to its best anchor. An adaptive assigner matches a box at any closeness."""
        if rule.kind == "adaptive":
            return np.zeros(len(before), bool)
        return (before > (rule.floor or self.good_iou)) & (after <= (rule.floor or self.poor_iou))

    def decide(
        self,
        proposal: Proposal,
        *,
        config_faults: Sequence[Finding] = (),
        present_faults: Sequence[Finding] = (),
        fitted_faults: Sequence[Finding] = (),
        has_placeholders: bool = False,
        size_change: float = 1,
        force: bool = False,
    ) -> Decision:
        """Keep or change, given what is found in the rest of the config, and in each set of anchors.

        `size_change` is the input size over the one that the present anchors are known to be for.
        """
        why = self._weigh(proposal)
        if why in (Why.GAIN, Why.RESCUED, Why.RECOUNTED):
            decision = Decision(True, why)
        elif has_placeholders and proposal.fitted != proposal.present:
            decision = Decision(True, Why.PLACEHOLDERS)
        elif why in (Why.SETTLED, Why.UNLEARNABLE):
            decision = Decision(False, why)
        elif any(each.is_fault for each in present_faults):
            decision = Decision(True, Why.UNSOUND_NOW)
        elif self.is_other_size(size_change) and proposal.gain > 0:
            decision = Decision(True, Why.OTHER_SIZE)
        else:
            decision = Decision(force, why, force)

        # What `review` would fail is not proposed, unless the user chose the recipe and forces it.
        is_own = proposal.recipe.is_textbook or proposal.present.is_recounted(proposal.recipe)
        veto = self._veto(proposal, fitted_faults, has_placeholders)
        if decision.change and veto and not (is_own and force):
            decision = Decision(False, veto)

        left = [*config_faults, *present_faults]
        if decision.change:
            left = [*(fault for fault in config_faults if not fault.is_mended_by_edit), *fitted_faults]
        faults, doubts = [each for each in left if each.is_fault], [each for each in left if each.is_doubt]
        return replace(decision, faults=tuple(faults), doubts=tuple(doubts))

    def _weigh(self, proposal: Proposal) -> Why:
        bar, gain = BARS[proposal.rule.kind], proposal.gain
        if self.is_unlearnable(proposal):
            return Why.UNLEARNABLE
        if proposal.present.is_recounted(proposal.recipe):
            return Why.RECOUNTED
        if proposal.fitted.levels == proposal.present.levels or (
            proposal.is_guarded and abs(gain) < self.settled_gain
        ):
            return Why.SETTLED
        if not self.has_enough(proposal.evidence):
            return Why.TOO_FEW
        if bar.rescued and proposal.rescued(bar.rescued) < bar.min_rescued_share:
            return Why.ADAPTS if bar.rescued == Miss.UNMATCHED else Why.FEW_RESCUED
        is_rescue = proposal.rule.floor > 0 and proposal.rescued(Miss.UNMATCHED) >= self.min_rescued_share
        if gain < bar.min_gain and not is_rescue:
            return Why.SMALL_GAIN
        if gain < self.min_gain_errors * proposal.gain_error:
            return Why.CHANCE
        return Why.GAIN if gain >= bar.min_gain else Why.RESCUED

    def _veto(self, proposal: Proposal, found: Sequence[Finding], has_placeholders: bool) -> Why | None:
        if any(each.is_fault or (each.is_doubt and proposal.recipe.is_textbook) for each in found):
            return Why.UNSOUND_FIT
        if has_placeholders:  # there is no match to lose
            return None
        if self.is_worse(proposal.comparison):
            return Why.WORSE
        return Why.LOSES_CLASS if self.lost_classes(proposal.comparison) else None

    def is_worse(self, comparison: Comparison) -> bool:
        return comparison.before - comparison.after >= max(BARS[comparison.rule.kind].min_gain, self.min_loss)

    def lost_classes(self, comparison: Comparison) -> list[ClassChange]:
        """Those that lose their match, worst first."""
        guarded = [each for each in comparison.classes if each.boxes >= self.min_guarded_boxes]
        lost = [each for each in guarded if each.lost_share > self.max_lost_share]
        return sorted(lost, key=lambda each: (-each.lost_share, each.name))

    def worse_classes(self, comparison: Comparison) -> list[ClassChange]:
        """Worst first. One class alone is the whole score."""

        def loss(each: ClassChange) -> float:
            return max(each.before - each.after, each.lost_share - each.regained_share)

        common = [each for each in comparison.classes if each.boxes >= self.min_class_boxes]
        worse = [each for each in common if loss(each) >= self.named_loss and len(comparison.classes) > 1]
        return sorted(worse, key=lambda each: (-loss(each), each.name))

    def anchor_faults(self, levels: Sequence[Level], input_px: float, *, in_cells: bool) -> list[Finding]:
        """`in_cells` says that the config's numbers are multiples of the stride."""
        sizes_px = [root_area(as_wh(level.anchors_px)) for level in levels]
        found = [
            Finding("order", facts={"finer_px": finer.stride_px, "coarser_px": coarser.stride_px})
            for finer, coarser in zip(levels, levels[1:])
            if finer.stride_px < coarser.stride_px
            and all(  # thin anchors belong on fine heads, whatever their area
                typical_px(size, coarser.anchors_px) * self.order_slack < typical_px(size, finer.anchors_px)
                for size in (root_area, band_size_px)
            )
        ]
        low_px, high_px, top_px = sizes_px[0].min(), sizes_px[0].max(), sizes_px[-1].max()
        if in_cells and (
            high_px > self.max_inputs * input_px or low_px > self.max_cells * levels[0].stride_px
        ):
            found.append(Finding("units", facts={"low_px": low_px, "high_px": high_px}))
        if not in_cells and top_px < self.min_cells * levels[-1].stride_px and low_px < self.max_unit_px:
            return [*found, Finding("too small", facts={"top_px": top_px})]
        return found + [
            _doubt("under half a cell", size_px=own_px.min(), stride_px=level.stride_px)
            for level, own_px in zip(levels, sizes_px)
            if own_px.min() < self.min_cells * level.stride_px
        ]

    def edit_doubts(self, old: Sequence[Level], new: Sequence[Level]) -> list[Finding]:
        """What shows in the two sets of anchors alone."""
        old_px, new_px = (band_size_px(as_wh(levels[0].anchors_px)).min() for levels in (old, new))
        small_px = SMALL_ANCHOR_CELLS * new[0].stride_px
        is_bare = (
            len(new) > 1 and old_px <= small_px and new_px > max(small_px, self.max_small_growth * old_px)
        )
        return [_doubt("no small anchor", stride_px=new[0].stride_px, old_px=old_px)] if is_bare else []

    def blame(self, findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
        """The very same flaw, if it still trains and was there before, is not this edit's doing."""
        excuses, blamed = Counter(each.identity for each in earlier), []
        for each in findings:
            is_excused = excuses[each.identity] > 0 and not each.stops_training
            excuses[each.identity] -= 1
            blamed.append(replace(each, is_fault=False, is_inherited=True) if is_excused else each)
        return blamed

    def compare(self, comparison: Comparison, before: Measure, after: Measure) -> list[Finding]:
        """What an edit did to the fit."""
        found, is_enough = [], comparison.boxes >= self.min_boxes
        if comparison.before - comparison.after >= self.min_loss:
            fall = _doubt("worse", before=comparison.before, after=comparison.after, boxes=comparison.boxes)
            is_clear = is_enough and self.is_worse(comparison)
            found.append(replace(fall, is_fault=is_clear, is_doubt=not is_clear))
        lost = [
            each
            for each in self.lost_classes(comparison)
            if each.lost_share - each.regained_share > self.max_lost_share
        ]
        if lost:  # where the best anchor always serves, the boxes still train
            is_clear = is_enough and comparison.rule.floor > 0
            found.append(Finding("lost", facts={"classes": lost}, is_fault=is_clear, is_doubt=not is_clear))
        if worse := [each for each in self.worse_classes(comparison) if each not in lost]:
            found.append(Finding("worse classes", facts={"classes": worse}, is_fault=False))
        if after.above_coarsest_share - before.above_coarsest_share > self.uncovered_share:
            found.append(_doubt("outgrown", share=after.above_coarsest_share))
        return found

    def has_small_boxes(self, setting: Setting) -> bool:
        return setting.small_share > self.max_small_share

    def needs_pixels(self, setting: Setting) -> bool:
        return self.has_small_boxes(setting) or max(setting.option.input_wh_px) < self.min_input_px

    def recommend(self, present: Setting, options: Sequence[Setting]) -> Setting | None:
        """The cheapest that gives the boxes enough pixels, or else the one that comes nearest."""
        if not self.needs_pixels(present):
            return None
        least, most = self.zoom_range
        fit = [
            each
            for each in options
            if each.zoom >= least and each.large_share - present.large_share <= self.max_outgrown_share
        ]
        whole = [each for each in fit if each.option.move != Move.TILES]
        is_hopeless = all(map(self.has_small_boxes, [present, *whole]))
        most_whole = max((each.zoom for each in whole), default=0)
        tiled = [each for each in fit if is_hopeless and each.zoom > most_whole]
        learnable = [each for each in whole if each.unlearnable_share <= self.max_too_small_share]
        modest = [each for each in learnable if each.zoom <= most]
        choices = tiled or modest or learnable[:1] or whole[-1:]
        enough = [each for each in choices if not self.needs_pixels(each)]
        return enough[0] if enough else max(choices, key=lambda each: each.zoom, default=None)


def _doubt(kind: str, **facts: float) -> Finding:
    return Finding(kind, facts=facts, is_fault=False, is_doubt=True)


POLICY = Policy()
