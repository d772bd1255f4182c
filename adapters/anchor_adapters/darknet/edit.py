"""Splicing new anchors into a cfg's text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from anchor_adapters.darknet.heads import Head
from anchor_adapters.darknet.syntax import NUMBER, Section
from anchor_core.levels import Level

Splice = tuple[int, int, str]


def write_anchors(text: str, heads: Sequence[Head], levels: Sequence[Level]) -> str:
    for start, end, new in sorted(_splices(text, heads, levels), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _splices(text: str, heads: Sequence[Head], levels: Sequence[Level]) -> Iterator[Splice]:
    masks = _masks(heads, [len(level.anchors_px) for level in levels])
    by_index = {
        index: pair for mask, level in zip(masks, levels) for index, pair in zip(mask, level.anchors_px)
    }
    for head, mask in zip(heads, masks):
        # A [region] has no mask, so its list is its own.
        indices = mask if head.section.name == "region" else sorted(by_index)
        values = [side / head.unit_px for index in indices for side in by_index[index]]
        yield from _set(text, head.section, "anchors", values)
        if len(indices) != len(head.listed_px):
            yield from _set(text, head.section, "num", [len(indices)])
        if head.section.get("mask") or len(mask) != len(indices):
            yield from _set(text, head.section, "mask", mask)
        if len(mask) != len(head.mask):
            if head.conv is None:
                raise head.section.error(
                    "", "no [convolutional] comes just before this head: keep its anchor count"
                )
            yield from _set(text, head.conv, "filters", [head.filters(len(mask))])


def _masks(heads: Sequence[Head], counts: list[int]) -> list[Sequence[int]]:
    """The present masks if they still fit and use each anchor once; else runs, from the finest head."""
    used = sorted(index for head in heads for index in head.mask)
    if used == list(range(sum(counts))) and counts == [len(head.mask) for head in heads]:
        return [head.mask for head in heads]
    return [range(sum(counts[:number]), sum(counts[: number + 1])) for number in range(len(counts))]


def _set(text: str, section: Section, key: str, values: Sequence[float]) -> Iterator[Splice]:
    words = [f"{value:.5f}".rstrip("0").rstrip(".") for value in values]
    option = section.get(key)
    if option is None:
        line_end = re.findall(r"\r\n|\r|\n", text[: section.end])[-1]
        yield section.end, section.end, f"{key}={','.join(words)}{line_end}"
    elif section.numbers(key) != list(values):
        # The user's spacing stays, and its pattern repeats over a longer list.
        gaps = NUMBER.split(option.value)[1:-1]
        pattern = [*gaps, ",", ", " if key == "anchors" else ","][:2]
        gaps += [pattern[number % 2] for number in range(len(gaps), len(words))]
        yield option.start, option.end, words[0] + "".join(map(str.__add__, gaps, words[1:]))
