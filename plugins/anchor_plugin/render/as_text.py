"""Results as text for a terminal, and a review as Markdown for a pull request."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from anchor_core import POLICY, Level, Pair
from anchor_core.anchors.levels import all_anchors
from anchor_core.anchors.presets import PRESETS
from anchor_core.geometry import MIN_SIDE_PX
from anchor_core.judging.decision import Proposal
from anchor_plugin.render import advice, sentences
from anchor_plugin.render.sentences import share

if TYPE_CHECKING:
    from anchor_plugin.results import Advice, DataSummary, Fit, Review, Sweep, Verdict

COLUMNS, LABEL_COLUMNS, BAR_COLUMNS = 79, 10, 50
WORST_CLASSES = 3
# Control characters and direction overrides in a user's text would act on the terminal.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict_text(verdict: Verdict, *, verbose: bool = False) -> str:
    proposal, judged = verdict.proposal, verdict.proposal.judged
    images = f"{judged.image_count:,} {'held-out images' if proposal.held_out else 'images'}"
    rows = [(f"On {images}, {len(judged):,} boxes", "now", "fitted")]
    rows += [(f"  {label}", old, new) for label, old, new in _figures(proposal, verbose)]
    lines = [
        field("Config", f"{verdict.config}: {sentences.matching(proposal.rule)}"),
        field("Images", verdict.sizing),
        *data_lines(verdict.data, verdict.notes),
        *([] if verdict.advice.change else [field("Input", verdict.advice.reason)]),
        "",
        *(_options(verdict.advice) if verbose else ()),
        *(f"{label:<48}{old:>14}{new:>14}" for label, old, new in rows),
        "",
    ]
    if proposal.too_small_boxes:
        least_px = POLICY.min_cells * proposal.present.levels[0].stride_px
        tiny = (
            f"{proposal.too_small_boxes:,} boxes ({share(proposal.too_small_boxes / verdict.data.boxes)}) "
            f"are under {least_px:g} px, or under {MIN_SIDE_PX:g} px a side: "
            "too small to learn at this input size, whatever the anchors"
        )
        lines.append(field("Tiny", tiny))
    if (data := proposal.evidence).scenes < (1 - POLICY.named_copies_share) * data.images:
        lines.append(field("Copies", f"{data.images:,} images count as {data.scenes:,} distinct scenes"))
    if verdict.change and (worse := POLICY.worse_classes(proposal.comparison)):
        lines.append(field("Classes", sentences.worse_classes(worse)))
    lines += [field("Doubt", sentences.finding(each)) for each in verdict.decision.doubts]
    if verdict.advice.change:
        lines.append(wrap(advice.headline(verdict.advice)))
    return "\n".join([*lines, wrap(sentences.headline(verdict))])


def _figures(proposal: Proposal, verbose: bool) -> Iterator[tuple[str, str, str]]:
    """First those that decide."""
    old, new = proposal.before, proposal.after
    yield "match score", f"{old.score:.2f}", f"{new.score:.2f}"
    for miss, old_share in old.miss_shares.items():
        if old_share or new.miss_shares[miss]:
            yield f"boxes with {sentences.MISSES[miss]}", share(old_share), share(new.miss_shares[miss])
    if not verbose:
        return
    yield "mean IoU", _iou(old.mean_iou), _iou(new.mean_iou)
    yield "boxes at IoU 0.5 or better", share(old.iou50_share), share(new.iou50_share)
    for level, *counts in zip(proposal.present.levels, old.boxes_per_level, new.boxes_per_level):
        yield f"boxes at stride {level.stride_px:.4g}", f"{counts[0]:,}", f"{counts[1]:,}"
    yield "finest head small enough", _covered(old.below_finest_share), _covered(new.below_finest_share)
    yield "coarsest head large enough", _covered(old.above_coarsest_share), _covered(new.above_coarsest_share)
    for name in list(old.class_iou)[:WORST_CLASSES] if len(old.class_iou) > 1 else ():
        yield f"mean IoU of {one_line(name)}", f"{old.class_iou[name]:.2f}", f"{new.class_iou[name]:.2f}"


def advice_text(result: Advice, *, verbose: bool = False) -> str:
    lines = [field("Config", str(result.config)), field("Images", result.sizing)]
    if result.is_anchor_free:
        strides = ", ".join(f"{stride:g}" for stride in result.coverage.present.option.strides_px)
        lines = [
            field("Config", f"{result.config} is anchor-free: it has no anchors to set (strides {strides})")
        ]
        if verbose or result.coverage.present.too_small:
            lines.append(field("Cells", f"boxes with a side under one cell: {result.sizing}"))
    lines += data_lines(result.data, result.notes)
    options = _options(result) if verbose or result.is_anchor_free else ()  # there they are the whole answer
    return "\n".join([*lines, "", *options, wrap(advice.headline(result))])


def _options(result: Advice) -> list[str]:
    return [*map(printable, advice.table(result.coverage)), wrap(advice.CAVEAT), ""]


def edit_text(diff: str, outcome: Sequence[str]) -> str:
    """Lines after a sentence's first are commands, which stay whole."""
    lines = [diff.replace("\r\n", "\n")] if diff else []
    for sentence, *commands in (part.split("\n") for part in outcome):
        lines += [wrap(sentence), *commands]
    return printable("\n".join(lines))


def review_text(review: Review) -> str:
    lines = []
    for label, old, new in review_rows(review):
        if old == new:
            lines.append((label, f"{new}  (unchanged)"))
        else:
            is_short = len(old + new) < 20
            lines += [(label, f"{old} -> {new}")] if is_short else [(label, f"- {old}"), ("", f"+ {new}")]
    lines += [("Fault" if each.is_fault else "Note", sentences.finding(each)) for each in review.findings]
    fields = [field(f"  {label}", words, 15) for label, words in lines]
    return "\n".join([printable(review.name), *fields, f"  {review.conclusion}"])


def review_rows(review: Review) -> Iterator[tuple[str, str, str]]:
    old, new = review.old, review.new
    for stride_px in sorted({level.stride_px for level in (*old.levels, *new.levels)}):
        at_stride = [[one for one in side.levels if one.stride_px == stride_px] for side in (old, new)]
        sizes = [[sizes_text(level.anchors_px) for level in levels] for levels in at_stride]
        for before, after in zip_longest(*sizes, fillvalue="none"):
            yield f"stride {stride_px:.4g}", before, after
    if new.fit or (old.sizing and new.sizing and old.sizing != new.sizing):
        yield "images", old.sizing or "none", new.sizing
    figures = {"match score": "score", "mean IoU": "mean_iou", "at IoU 0.5": "iou50_share"}
    for label, name in figures.items() if new.fit else ():
        yield label, f"{getattr(old.fit, name):.2f}" if old.fit else "none", f"{getattr(new.fit, name):.2f}"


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
        + ("  suggested" if k == sweep.suggested_k else "")
        for k, fit in sweep.fits.items()
    ]
    return fit_text(sweep.suggested, ["", "   k  mean IoU", *curve, ""])


def generators_text(by_key: dict[str, tuple[Level, ...]]) -> str:
    unknown = "  of a type that we do not model"
    parts = [f"{key}\n{levels_text(levels) if levels else unknown}" for key, levels in by_key.items()]
    return "\n\n".join([*parts, "To judge or patch one, give --generator and its key."])


def levels_text(levels: Sequence[Level]) -> str:
    lines = [field(f"stride {each.stride_px:.4g}", sizes_text(each.anchors_px), 13) for each in levels]
    return "\n".join(lines)


def sizes_text(anchors: Sequence[Pair]) -> str:
    return "  ".join(f"{round(w, 1):g}x{round(h, 1):g}" for w, h in anchors)


def pairs_text(anchors: Sequence[Pair]) -> str:
    return ", ".join(f"{round(w, 2):g},{round(h, 2):g}" for w, h in anchors)


def data_lines(data: DataSummary, notes: Sequence[str] = ()) -> Iterator[str]:
    yield field("Data", f"{', '.join(data.sources)}: {data.boxes:,} boxes in {data.images:,} images")
    for reason, tally in data.skipped.items():
        yield field("Skipped", f"{tally.count:,}: {reason.what} (first: {tally.first})")
    for note in (*data.notes, *notes):
        yield field("Note", note)


def field(label: str, text: str, label_columns: int = LABEL_COLUMNS) -> str:
    return wrap(text, label.ljust(label_columns), " " * label_columns)


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Paths stay whole, so that they can be copied."""
    wrapper = textwrap.TextWrapper(COLUMNS, first, rest, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _iou(mean_iou: float) -> str:
    return f"(low) {mean_iou:.2f}" if mean_iou < POLICY.low_mean_iou else f"{mean_iou:.2f}"


def _covered(missed_share: float) -> str:
    return "yes" if missed_share <= POLICY.uncovered_share else f"not for {share(missed_share)}"


def one_line(name: str) -> str:
    return printable(sentences.one_line(name))


def review_markdown(review: Review) -> str:
    lines = [f"### {_code(review.name)}", "", f"**{review.conclusion}**", ""]
    rows = []
    for label, *cells in review_rows(review):
        old, new = (_code(cell.replace("|", "¦")) for cell in cells)
        rows.append(f"| {label} | {old} | {new if old != new else 'unchanged'} |")
    if rows:
        lines += ["| | before | after |", "|---|---|---|", *rows, ""]
    for each in review.findings:
        lines.append(f"- **{'Fault' if each.is_fault else 'Note'}:** {_code(sentences.finding(each))}")
    return "\n".join([*lines, ""])


def _code(words: str) -> str:
    """A code span, in which a user's text can be no link, mention or markup."""
    words = printable(" ".join(words.split()))
    fence = "`" * (max(map(len, re.findall("`+", words)), default=0) + 1)
    return f"{fence} {words} {fence}"
