"""Every threshold and veto. Each command, the hook and the callbacks ask here, so they cannot disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchor_core.anchors.levels import Level
from anchor_core.boxes import Boxes
from anchor_core.geometry import as_wh, root_area
from anchor_core.judging.decision import Coverage, Decision, Finding, Measure, Proposal, Setting, Why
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
    held_out_every: int = 4  # three images in four fit, and the fourth judges
    min_boxes: int = 60  # with fewer, a held-out quarter is a handful
    min_images: int = 12
    min_gain_errors: float = 2  # a gain of fewer standard errors may be chance
    min_loss: float = 0.04  # the least fall in score that is clearly worse, under any rule

    # An anchor must be best for this share of the boxes, and for this many, or it is spent on outliers.
    min_anchor_share: float = 0.01
    min_anchor_boxes: int = 5

    # Faults that show in the anchors alone.
    order_slack: float = 1.5  # a coarser level's anchors may be this much smaller: stock sets overlap
    max_inputs: float = 3  # an anchor over the input's size: SSD's last ones pass it a little
    max_cells: float = 24  # stock generators reach 8 cells, and a single level 32 at its top end
    max_unit_px: float = 2.5  # a finest anchor under this was more likely meant in cells

    # Anchor-free grids.
    worrying_share: float = 0.15  # COCO at 640 misses fewer, and trains well
    cleared_share: float = 0.05  # clearing the last few boxes would take far more pixels
    max_input_px: int = 4096

    # Figures that are shown, and decide nothing.
    low_mean_iou: float = 0.6  # stock anchors reach about this on COCO
    out_of_range: float = 2  # a box this many times smaller or larger than every anchor is not covered
    uncovered_share: float = 0.05  # more than this, and an end of the size range is not covered
    min_class_boxes: int = 5  # a mean of fewer is noise
    min_cells: float = 0.5  # a box under half a cell of the finest grid is too small to learn

    def has_enough(self, boxes: Boxes) -> bool:
        return len(boxes) >= self.min_boxes and boxes.image_count >= self.min_images

    def min_share(self, box_count: int) -> float:
        return max(self.min_anchor_share, self.min_anchor_boxes / box_count)

    def decide(
        self,
        proposal: Proposal,
        *,
        config_faults: Sequence[Finding] = (),
        present_faults: Sequence[Finding] = (),
        fitted_faults: Sequence[Finding] = (),
        has_placeholders: bool = False,
        force: bool = False,
    ) -> Decision:
        """Keep or change, given the faults of the rest of the config, and of each set of anchors."""
        why = self._weigh(proposal)
        if why in (Why.GAIN, Why.RECOUNTED):
            decision = Decision(True, why)
        elif why != Why.SETTLED and (has_placeholders or present_faults):
            decision = Decision(True, Why.PLACEHOLDERS if has_placeholders else Why.UNSOUND_NOW)
        else:
            is_forced = force and why != Why.SETTLED
            decision = Decision(is_forced, why, is_forced)

        # What `review` would fail is not proposed, unless the user chose the recipe and forces it.
        is_own = proposal.recipe.is_textbook or proposal.present.is_recounted(proposal.recipe)
        if decision.change and not (is_own and force):
            if fitted_faults:
                decision = Decision(False, Why.UNSOUND_FIT)
            elif self.is_worse(proposal.rule, proposal.before, proposal.after):
                decision = Decision(False, Why.WORSE)

        left = [*config_faults, *present_faults]
        if decision.change:
            left = [*(fault for fault in config_faults if not fault.is_mended_by_edit), *fitted_faults]
        return replace(decision, faults=tuple(fault for fault in left if fault.is_fault))

    def _weigh(self, proposal: Proposal) -> Why:
        bar, before, after = BARS[proposal.rule.kind], proposal.before, proposal.after
        gain = after.score - before.score
        if proposal.fitted.levels == proposal.present.levels:
            return Why.SETTLED
        if proposal.present.is_recounted(proposal.recipe):
            return Why.RECOUNTED
        if not (proposal.held_out or self.has_enough(proposal.judged)):
            return Why.TOO_FEW
        if (
            bar.rescued
            and before.miss_shares[bar.rescued] - after.miss_shares[bar.rescued] < bar.min_rescued_share
        ):
            return Why.ADAPTS if bar.rescued == Miss.UNMATCHED else Why.FEW_RESCUED
        if gain < bar.min_gain:
            return Why.SMALL_GAIN
        return Why.CHANCE if gain < self.min_gain_errors * proposal.gain_error else Why.GAIN

    def is_worse(self, rule: Rule, before: Measure, after: Measure) -> bool:
        return before.score - after.score >= max(BARS[rule.kind].min_gain, self.min_loss)

    def anchor_faults(self, levels: Sequence[Level], input_px: float, *, in_cells: bool) -> list[Finding]:
        """`in_cells` says that the config's numbers are multiples of the stride."""
        sizes_px = [root_area(as_wh(level.anchors_px)) for level in levels]
        typical_px = [np.exp(np.log(sizes).mean()) for sizes in sizes_px]
        faults = [
            Finding("order", facts={"finer_px": finer.stride_px, "coarser_px": coarser.stride_px})
            for finer, coarser, small_px, large_px in zip(levels, levels[1:], typical_px, typical_px[1:])
            if large_px * self.order_slack < small_px and finer.stride_px < coarser.stride_px
        ]
        low_px, high_px, top_px = sizes_px[0].min(), sizes_px[0].max(), sizes_px[-1].max()
        if in_cells and (
            high_px > self.max_inputs * input_px or low_px > self.max_cells * levels[0].stride_px
        ):
            faults.append(Finding("units", facts={"low_px": low_px, "high_px": high_px}))
        if not in_cells and top_px < self.min_cells * levels[-1].stride_px and low_px < self.max_unit_px:
            faults.append(Finding("too small", facts={"top_px": top_px}))
        return faults

    def blame(self, findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
        """The very same flaw, if it still trains and was there before, is not this edit's doing."""
        excuses, blamed = Counter(each.identity for each in earlier), []
        for each in findings:
            is_excused = excuses[each.identity] > 0 and not each.stops_training
            excuses[each.identity] -= 1
            blamed.append(replace(each, is_fault=False, is_inherited=True) if is_excused else each)
        return blamed

    def compare(self, rule: Rule, before: Measure, after: Measure, box_count: int) -> list[Finding]:
        """What an edit did to the fit."""
        facts = {"before": before.score, "after": after.score, "boxes": box_count}
        worse = Finding("worse", facts=facts, is_fault=box_count >= self.min_boxes)
        return [worse] if self.is_worse(rule, before, after) else []

    def recommend(self, coverage: Coverage) -> Setting | None:
        """The cheapest option that clears the boxes, or else the best, if enough are missed to matter."""
        if coverage.present.missed <= self.worrying_share * coverage.boxes:
            return None
        cleared = self.cleared_share * coverage.boxes
        return min(coverage.options, key=lambda option: max(option.missed, cleared), default=None)


POLICY = Policy()
