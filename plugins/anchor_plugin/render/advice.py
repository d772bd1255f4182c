"""Input advice, in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from anchor_core import POLICY, Pair
from anchor_core.judging.decision import Coverage, Move, Option, Setting
from anchor_plugin.render.sentences import mending, one_line, share

if TYPE_CHECKING:
    from anchor_plugin.results import Advice

HELPED_CLASSES = 3
LOW_INPUT = "below {} px, even large boxes gained from more pixels in our short fine-tuning runs"
CAVEAT = "Heads and smaller inputs are only listed, never recommended."


def headline(advice: Advice) -> str:
    """The sentence to act on."""
    if not advice.recommended:
        return f"{mending(advice.faults)}Keep the input size: {advice.reason}."
    option, how = advice.recommended.option, advice.how
    action = "Change the input size"
    if option.move == Move.TILES:
        action = "Tile the images"
        how = (
            f"Cut them with a tool such as SAHI (`sahi coco slice --slice_size {option.tile_px} "
            f"--overlap_ratio {option.overlap_share:g}`), train on the tiles, and predict on tiles too. "
            "This goes by box sizes alone: we have not tested tiles by training"
        )
    if not advice.is_anchor_free:
        action += " first"
    return f"{mending(advice.faults)}{action}: {advice.reason}. {how and how + '.'}".rstrip()


def reason(coverage: Coverage) -> str:
    now, then = coverage.present, coverage.recommended
    small = f"{share(now.small_share)} of the boxes are under {POLICY.small_px:g} px"
    small += f" at {size(now.option.input_wh_px)}"
    if then:
        cost = f"{then.option.cost:.2g}" if then.option.cost < 10 else f"{then.option.cost:.0f}"
        advised, price = name(then.option, now.option), f"{cost} times the compute"
        if not POLICY.has_small_boxes(now):
            return f"{LOW_INPUT.format(POLICY.min_input_px)}; {advised} takes {price}"
        more = ", so check again at that size" if POLICY.has_small_boxes(then) else ""
        return f"{small}; {advised} would leave {share(then.small_share)}, for {price}{more}"
    if now.large_share > POLICY.max_outgrown_share:
        small += f" ({share(now.large_share)} are beyond the head's reach: see the options)"
    if POLICY.needs_pixels(now):
        return f"{small}, but we know no sensible size or tiling that helps them"
    return f"{small}; we advise more pixels from {POLICY.max_small_share:.0%}"


def size(wh_px: Pair) -> str:
    w, h = wh_px
    return f"{w:g}" if w == h else f"{w:g}x{h:g}"


def name(option: Option, present: Option) -> str:
    if option.move == Move.TILES:
        return f"{option.tile_px} px tiles with {option.overlap_share:.0%} overlap"
    added_px = set(option.strides_px) - set(present.strides_px)
    return f"imgsz {size(option.input_wh_px)}" + "".join(
        f" with a P{math.log2(px):.0f} head" for px in added_px
    )


def table(coverage: Coverage) -> Iterator[str]:
    yield f"{'':<34}{f'under {POLICY.small_px:g} px':>12}{'under a cell':>13}{'too large':>11}{'compute':>9}"
    for each in (coverage.present, *coverage.options):
        label = name(each.option, coverage.present.option) + (" (now)" if each is coverage.present else "")
        cost = f"{'~' if each.option.move == Move.HEAD else ''}{each.option.cost:.1f}x"
        yield f"{label:<34}{share(each.small_share):>12}{each.too_small:>13,}{each.too_large:>11,}{cost:>9}"
        if each.helped_by_class:
            yield f"  {'cells for' if each.option.move == Move.HEAD else 'helps'} {_helped(each)}"


def _helped(setting: Setting) -> str:
    counts = [f"{one_line(name)[:14]} ({count:,})" for name, count in setting.helped_by_class.items()]
    rest = sum(list(setting.helped_by_class.values())[HELPED_CLASSES:])
    return ", ".join(counts[:HELPED_CLASSES]) + (f", others ({rest:,})" if rest else "")


def validation_drift(trained_px: float, validated_px: float) -> str:
    return (
        f"the median box is {trained_px:.0f} px in the training split, but {validated_px:.0f} px in the "
        "validation split: this advice, and the anchors, suit the first"
    )


def scale_drift(trained_px: float, tested_px: float) -> str:
    return (
        f"the median box is {trained_px:.0f} px under the training pipeline's resize, but {tested_px:.0f} px "
        "under the validation pipeline's: give both one scale, unless you mean that"
    )
