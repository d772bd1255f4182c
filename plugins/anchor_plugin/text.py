"""Results as text for a terminal."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from anchor_core.geometry import MIN_SIDE_PX, Pair
from anchor_core.levels import Level, all_anchors
from anchor_core.measure import LOW_MEAN_IOU, Measure
from anchor_core.presets import PRESETS
from anchor_plugin.verdict import DataSummary, Verdict

if TYPE_CHECKING:
    from anchor_plugin.fits import Fit, Sweep

COLUMNS, LABEL_COLUMNS, BAR_COLUMNS = 79, 10, 50
WORST_CLASSES = 3
UNCOVERED_SHARE = 0.05  # more than this, and an end of the size range is not covered
# Control characters and direction overrides in a user's text would act on the terminal.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict_text(verdict: Verdict) -> str:
    proposal = verdict.proposal
    before, after = proposal.before, proposal.after
    images = f"{proposal.judged.image_count:,} {'held-out ' * proposal.held_out}images"
    lines = [
        field("Config", f"{verdict.config}: {verdict.matching}"),
        field("Images", verdict.sizing),
        *data_lines(verdict.data),
        *(field("Note", note) for note in verdict.notes),
        "",
        _row(f"On {images}, {len(proposal.judged):,} boxes", "now", "fitted"),
        _row("match score", f"{before.score:.2f}", f"{after.score:.2f}"),
        _row("mean IoU", _iou(before), _iou(after)),
        _row("boxes at IoU 0.5 or better", share(before.iou50_share), share(after.iou50_share)),
        *(
            _row(f"boxes with {fault}", share(before.fault_shares[fault]), share(after.fault_shares[fault]))
            for fault in before.fault_shares
            if before.fault_shares[fault] or after.fault_shares[fault]
        ),
        *(
            _row(f"boxes at stride {level.stride_px:.4g}", f"{old:,}", f"{new:,}")
            for level, old, new in zip(proposal.present.levels, before.boxes_per_level, after.boxes_per_level)
        ),
        _row("finest head small enough", *(_covered(m.below_finest_share) for m in (before, after))),
        _row("coarsest head large enough", *(_covered(m.above_coarsest_share) for m in (before, after))),
        *(
            _row(f"mean IoU of {one_line(name)}", f"{iou:.2f}", f"{after.class_iou[name]:.2f}")
            for name, iou in list(before.class_iou.items())[: WORST_CLASSES * (len(before.class_iou) > 1)]
        ),
        "",
    ]
    if proposal.too_small_boxes:
        tiny = (
            f"{proposal.too_small_boxes:,} boxes ({share(proposal.too_small_boxes / verdict.data.boxes)}) "
            f"are under {proposal.too_small_px:g} px, or under {MIN_SIDE_PX:g} px a side: "
            "too small to learn at this input size, whatever the anchors"
        )
        lines.append(field("Tiny", tiny))
    return "\n".join([*lines, wrap(verdict_sentence(verdict))])


def verdict_sentence(verdict: Verdict) -> str:
    return f"{'Change' if verdict.change else 'Keep'} the anchors: {verdict.reason}."


def fit_text(fit: Fit, between: Sequence[str] = ()) -> str:
    lines = [*(data_lines(fit.data) if fit.data else ()), *between]
    for name, iou in fit.compared.items():
        lines.append(field("Stock", f"{name}, mean IoU {iou:.4f}: {pairs_text(all_anchors(PRESETS[name]))}"))
    lines.append(field("Fit", f"mean IoU {fit.mean_iou:.4f}, ratio fitness {fit.ratio_fitness:.4f}"))
    settings = ", ".join(f"{key}={list(values)}" for key, values in fit.settings.items())
    lines.append(wrap(settings) or (levels_text(fit.levels) if fit.levels else wrap(pairs_text(fit.anchors))))
    return "\n".join(lines)


def sweep_text(sweep: Sweep) -> str:
    curve = [
        f"{k:>4}  {fit.mean_iou:>8.4f}  {'#' * round(BAR_COLUMNS * fit.mean_iou)}"
        + "  suggested" * (k == sweep.suggested_k)
        for k, fit in sweep.fits.items()
    ]
    return fit_text(sweep.suggested, ["", "   k  mean IoU", *curve, ""])


def levels_text(levels: Sequence[Level]) -> str:
    return "\n".join(
        field(f"stride {level.stride_px:.4g}", sizes_text(level.anchors_px), 13) for level in levels
    )


def sizes_text(anchors: Sequence[Pair]) -> str:
    return "  ".join(f"{round(w, 1):g}x{round(h, 1):g}" for w, h in anchors)


def pairs_text(anchors: Sequence[Pair]) -> str:
    return ", ".join(f"{round(w, 2):g},{round(h, 2):g}" for w, h in anchors)


def data_lines(data: DataSummary) -> Iterator[str]:
    yield field("Data", f"{', '.join(data.sources)}: {data.boxes:,} boxes in {data.images:,} images")
    for reason, tally in data.skipped.items():
        yield field("Skipped", f"{tally.count:,}: {reason.what} (first: {tally.first})")
    for note in data.notes:
        yield field("Note", note)


def field(label: str, text: str, label_columns: int = LABEL_COLUMNS) -> str:
    return wrap(text, label.ljust(label_columns), " " * label_columns)


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Paths stay whole, so that they can be copied."""
    return textwrap.fill(
        printable(text),
        COLUMNS,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.1 or 0.99 < value < 1 else f"{value:.0%}"


def _row(label: str, old: str, new: str) -> str:
    return f"{label if label.startswith('On ') else '  ' + label:<48}{old:>14}{new:>14}"


def _iou(measure: Measure) -> str:
    return f"{'(low) ' * (measure.mean_iou < LOW_MEAN_IOU)}{measure.mean_iou:.2f}"


def _covered(missed_share: float) -> str:
    return "yes" if missed_share <= UNCOVERED_SHARE else f"not for {share(missed_share)}"


def one_line(name: str) -> str:
    return printable(" ".join(name.split()))[:32]
