"""Darknet's `[section]` and `key=value` text, with the place of every value."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from anchor_core import AnchorError

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
HEADER = re.compile(r"[\s\ufeff]*\[([^\]]*)\]")
OPTION = re.compile(r"[\s\ufeff]*([^#;=\s][^=]*)=[ \t]*([^#;\r\n]*)")
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
MAX_VALUE = 1e6


@dataclass(frozen=True)
class Option:
    key: str
    value: str
    line: int
    start: int  # of the value, in the text

    @property
    def end(self) -> int:
        return self.start + len(self.value)


@dataclass(frozen=True)
class Section:
    path: Path
    name: str
    line: int
    end: int  # of the header's line, in the text
    remark: str = ""  # what follows the header on that line
    options: dict[str, Option] = field(default_factory=dict)  # by lower-case key
    repeats: list[Option] = field(default_factory=list)  # of a key

    def error(self, key: str, problem: str) -> AnchorError:
        return AnchorError(f"{self.place(key)}: {problem}")

    def place(self, key: str = "") -> str:
        return f"{self.path}:{self.options[key].line if key in self.options else self.line}"

    def get(self, key: str) -> Option | None:
        option = self.options.get(key)
        if option and option.key != key:
            raise self.error(key, f"Darknet does not read `{option.key}`: write `{key}`")
        return option

    def numbers(self, key: str) -> list[float]:
        option = self.get(key)
        words = [word.strip() for word in option.value.rstrip(", \t").split(",")] if option else []
        for word in words:
            if not NUMBER.fullmatch(word) or abs(float(word)) > MAX_VALUE:
                remedy = "put a comma between the numbers" if len(word.split()) > 1 else "write a number"
                raise self.error(key, f"`{key}` holds `{word[:40]}`: {remedy}")
        return [float(word) for word in words]

    def number(self, key: str, default: float) -> float:
        return next(iter(self.numbers(key)), default)

    def integer(self, key: str, default: int) -> int:
        return math.trunc(self.number(key, default))


def parse(text: str, path: Path) -> list[Section]:
    """The sections, after a nameless one for any options before the first header."""
    sections = [Section(path, "", 1, 0)]
    for number, line in enumerate(LINE.finditer(text), 1):
        if header := HEADER.match(line[0]):
            remark = line[0][header.end() :].strip()
            sections.append(Section(path, header[1].strip(), number, line.end(), remark))
        elif found := OPTION.match(line[0]):
            option = Option(found[1].strip(), found[2].rstrip(), number, line.start() + found.start(2))
            known = sections[-1].options.setdefault(option.key.lower(), option)  # the first wins
            if known.key != option.key == option.key.lower():
                sections[-1].options[option.key] = option
            elif known is not option:
                sections[-1].repeats.append(option)
    return sections
