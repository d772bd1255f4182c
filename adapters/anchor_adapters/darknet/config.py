"""Darknet as a framework, and a cfg as a model that can be edited."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from anchor_adapters.darknet.data import DataFile, data_files_near
from anchor_adapters.darknet.forks import Fork, fork_findings, label_notes, read_fork
from anchor_adapters.darknet.heads import Head, head_faults, read_heads, size_faults
from anchor_adapters.darknet.sizing import describe, read_resize
from anchor_adapters.darknet.strides import route_faults
from anchor_adapters.darknet.syntax import NUMBER, Section, parse
from anchor_adapters.editing import Splice, spliced
from anchor_adapters.files import Texts, real, relative
from anchor_adapters.framework import Editable, Framework, Model, Rival, Settings, Size, asked_wh_px
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats.yolo import WHOLE_FILE_QUIRKS
from anchor_adapters.labels.nearby import choose_dataset, likely_specs
from anchor_core import AnchorError, Detector, Family, Finding, FreePairs, Level, Mode, Pair, same_anchors
from anchor_core.anchors.levels import anchor_counts
from anchor_core.errors import BadOption, NotAConfig
from anchor_core.matching.best_shape import BestShape

NEW_COORDS_REACH = 4  # sizes decode as anchor * (2 * sigmoid)^2
WEIGHTS_ENDING = r"(_(\d+|final|last|best|ema))?\.(weights|backup)"
EDITED_KEYS = ("anchors", "mask", "num", "filters")
WHICH_FORK = "give --resize letterbox for pjreddie's fork or a port, or --resize stretch for the others"
MARKS = [
    re.compile(rf"^[ \t]*({mark})", re.IGNORECASE | re.MULTILINE)
    for mark in (r"\[ *(net|conv(olutional)?) *\]", r"\[ *((gaussian_)?yolo|region) *\]", r"anchors[ \t]*=")
]
FIRST_LINE = re.compile(r"^[ \t]*[^#;\s].*", re.MULTILINE)


class Darknet(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        """An edit may spoil any one mark, and any one alone is found in other programs' settings."""
        first = FIRST_LINE.search(text)
        is_quoted = ".cfg" not in path.name.lower() and not (first and "[net" in first[0].lower())
        return not is_quoted and sum(bool(mark.search(text)) for mark in MARKS) >= 2

    def is_dataset_spec(self, path: Path, text: str) -> bool:
        return path.suffix.lower() == ".data"

    def dataset_specs(self, path: Path, text: str) -> list[Path]:
        counts = re.findall(r"^[ \t]*classes[ \t]*=[ \t]*(\d{1,9})", text, re.MULTILINE)
        return likely_specs(path, data_files_near(path), int(counts[-1]) if counts else 0)

    def needed(self, path: Path, text: str, settings: Settings) -> Settings:
        """Strides are for a cfg that cannot be read without them, and can with them."""

        def opens(strides: Sequence[int]) -> bool:
            with suppress(AnchorError):
                return bool(DarknetConfig(path, text, strides=strides))
            return False

        is_needed = settings.strides and opens(settings.strides) and not opens(())
        return settings if is_needed else replace(settings, strides=())

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        if settings.resize == "keep-ratio":
            raise BadOption("no Darknet resizes by keep-ratio: give --resize letterbox or stretch")
        return DarknetConfig(path, text, settings.resize, settings.strides, settings.imgsz)

    def read_dataset(self, path: Path, options: ReadOptions) -> list[Dataset]:
        return [DataFile.load(path).read(options)]


class DarknetConfig(Editable):
    kind, takes = "Darknet cfgs", ("resize", "strides", "imgsz")
    takes_any_shape = True

    def __init__(
        self,
        path: Path,
        text: str,
        resize: Mode | None = None,
        strides: Sequence[int] = (),
        imgsz: Size | None = None,
    ) -> None:
        self.path, self.text, self._strides = path, text, strides
        self._resized = text = DarknetConfig(path, text, resize, strides)._at(imgsz) if imgsz else text
        self._sections = sections = parse(text, path)[1:]
        if not sections or sections[0].name not in ("net", "network"):
            kind = AnchorError if sections else NotAConfig
            raise kind(f"{path}: not a Darknet cfg: its first section must be [net], in lower case")
        net, *layers = sections
        self.heads = heads = read_heads(layers, strides)
        if not heads:
            raise AnchorError(f"{path}: no [yolo], [Gaussian_yolo] or [region] section, so it has no anchors")
        self._last = max(heads, key=lambda head: head.section.line)
        used = {pair for head in heads for pair in head.level.anchors_px}
        masked = {index for head in heads for index in head.mask}
        headless = [pair for index, pair in enumerate(self._last.listed_px) if index not in masked]
        rule = BestShape(
            extra_iou=max(head.section.number("iou_thresh", 1) for head in heads),
            reach=NEW_COORDS_REACH if self._last.section.integer("new_coords", 0) else math.inf,
            headless_px=tuple(pair for pair in headless if pair not in used),
        )
        self._fork, evidence = read_fork(net, layers, resize)
        resize_rule = read_resize(net, self._last.section, self._fork, resize)
        self.sizing = describe(resize_rule, self._fork, evidence, resize)
        self.label_folders = self._fork.label_folders
        is_open = not evidence or (self._fork is Fork.PORT and not resize)  # a fork in C may add layers too
        if is_open:
            other = Fork.ORIGINAL if self._fork is Fork.MAINTAINED else Fork.MAINTAINED
            self.rival = Rival(read_resize(net, self._last.section, other, None), other.value, WHICH_FORK)
        self.in_cells = self._last.section.name == "region"
        self.detector: Detector = Detector(FreePairs(tuple(head.level for head in heads)), rule, resize_rule)

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return [self._data_file().read(options)]

    def data_key(self) -> Path:
        return real(self._data_file().path)

    def _data_file(self) -> DataFile:
        return choose_dataset(self.path, ".data file", data_files_near(self.path), self._last.classes)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = [fault.message for fault in self.faults() if not fault.is_doubt]
        for dataset in datasets:
            misread = dataset.quirks.keys() - WHOLE_FILE_QUIRKS
            notes += dataset.notes_for("Darknet", misread, self.path, self._last.classes)
            notes += label_notes(self._fork, dataset)
        return notes

    def how_to_resize(self, wh_px: Pair) -> str:
        return "Run `patch --imgsz {:g}x{:g}`, which writes the size and judges the anchors there".format(
            *wh_px
        )

    def resized(self) -> str:
        return self._resized

    def _at(self, imgsz: Size) -> str:
        net, step_px = self._sections[0], self.network.step_px
        wh_px = asked_wh_px(imgsz, self.detector.resize.input_wh_px, step_px)
        if any(side_px % step_px for side_px in wh_px) and wh_px != self.detector.resize.input_wh_px:
            w, h = (math.ceil(side_px / step_px) * step_px for side_px in wh_px)
            raise BadOption(f"{self.path} needs multiples of {step_px:g}: give --imgsz {w:g}x{h:g}")
        sides = (_set(self.text, net, key, [side_px]) for key, side_px in zip(("width", "height"), wh_px))
        return spliced(self.text, chain(*sides))

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        text = spliced(self._resized, anchor_splices(self._resized, self.heads, anchors.levels))
        written = DarknetConfig(self.path, text, strides=self._strides)
        is_right = same_anchors(written.detector.anchors.levels, anchors.levels)
        if not is_right or written._rest() != self._rest():
            raise AnchorError(f"{self.path}: the edit did not read back as intended, so nothing was written")
        return text

    def find_weights(self, name: Path, data: Sequence[Path]) -> Path | None:
        named = re.compile(re.escape(name.stem) + WEIGHTS_ENDING, re.IGNORECASE)
        inside_data = [path / "any" if path.is_dir() else path for path in data]
        homes = [name.parent, Path(), name.parent / "..", *(path.parent for path in inside_data)]
        specs = [spec for path in (name, *inside_data) for spec in data_files_near(path)]
        backups = [place for spec in specs for place in spec.places("backup")]
        folders = dict.fromkeys([*homes, *(home / "backup" for home in homes), *backups])
        for folder in filter(os.path.isdir, folders):
            for path in sorted(folder.glob("*.*")):
                if named.fullmatch(path.name):
                    return relative(real(folder) / path.name)
        return None

    def faults(self) -> list[Finding]:
        net, *layers = self._sections
        faults = [*size_faults(net, layers, self.heads), *route_faults(layers), *head_faults(self.heads)]
        faults += self.mark_faults("Darknet")
        return [*faults, *fork_findings(self._fork, net, layers)]

    def _rest(self) -> list[tuple[str, dict[str, str]]]:
        return [
            (each.name, {key: o.value for key, o in each.options.items() if key not in EDITED_KEYS})
            for each in self._sections
        ]


def anchor_splices(text: str, heads: Sequence[Head], levels: Sequence[Level]) -> Iterator[Splice]:
    masks = _masks(heads, anchor_counts(levels))
    by_index = dict(zip(chain(*masks), chain(*(level.anchors_px for level in levels))))
    for head, mask in zip(heads, masks):
        # A [region] has no mask, so its list is its own.
        indices = mask if head.section.name == "region" else sorted(by_index)
        values = [side / head.unit_px for index in indices for side in by_index[index]]
        yield from _set(text, head.section, "anchors", values)
        if len(indices) != head.section.integer("num", 1):
            yield from _set(text, head.section, "num", [len(indices)])
        if head.section.get("mask") or len(mask) != len(indices):
            yield from _set(text, head.section, "mask", mask)
        if len(mask) != len(head.mask):
            if head.conv is None:
                problem = "no [convolutional] comes just before this head: keep its anchor count"
                raise head.section.error("", problem)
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
