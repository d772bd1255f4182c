"""Finding values in YAML and Python text, and splicing new ones in, for any adapter."""

from collections.abc import Iterable
from typing import AnyStr

Splice = tuple[int, int, str]


def spliced(text: AnyStr, splices: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """Each span from start to end gives way to its new text. Insertions at one place keep their order."""
    for start, end, new in sorted(splices, key=lambda splice: splice[0])[::-1]:
        text = text[:start] + new + text[end:]
    return text
