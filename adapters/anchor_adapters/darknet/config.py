"""A Darknet cfg as a detector."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.config import Config
from anchor_adapters.darknet.data import data_files_near
from anchor_adapters.darknet.edit import write_anchors
from anchor_adapters.darknet.faults import head_faults, size_faults
from anchor_adapters.darknet.heads import read_heads
from anchor_adapters.darknet.sizing import read_resize
from anchor_adapters.darknet.syntax import parse
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.nearby import choose_dataset
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError, NotAConfig
from anchor_core.family import Family
from anchor_core.findings import Finding, level_findings
from anchor_core.levels import same_anchors
from anchor_core.pairs import FreePairs
from anchor_core.resize import Mode
from anchor_core.rules import BestShape

NEW_COORDS_REACH = 4  # sizes decode as anchor * (2 * sigmoid)^2
EDITED_KEYS = ("anchors", "mask", "num", "filters")


class DarknetConfig(Config):
    def __init__(self, path: Path, text: str, resize: Mode | None = None) -> None:
        self.path, self.text = path, text
        self._sections = sections = parse(text, path)[1:]
        if not sections or sections[0].name not in ("net", "network"):
            kind = AnchorError if sections else NotAConfig
            raise kind(f"{path}: not a Darknet cfg: its first section must be [net], in lower case")
        net, *layers = sections
        self.heads = heads = read_heads(layers)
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
        resize_rule, self.sizing = read_resize(net, layers, self._last.section, resize)
        self.anchors = FreePairs(tuple(head.level for head in heads))
        self.detector = Detector(self.anchors, rule, resize_rule)

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return [
            choose_dataset(self.path, ".data file", data_files_near(self.path), self._last.classes).read(
                options
            )
        ]

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = []
        if self.text.startswith("\ufeff"):
            notes.append(f"{self.path} starts with a byte-order mark, which crashes Darknet: save it without")
        notes += [fault.message for fault in self._faults()]
        for dataset in datasets:
            notes += dataset.notes_for("Darknet", dataset.quirks, self.path, self._last.classes)
        return notes

    def findings(self) -> list[Finding]:
        input_px, in_cells = max(self.detector.resize.input_wh_px), self._last.section.name == "region"
        return [*self._faults(), *level_findings(self.anchors.levels, input_px, in_cells=in_cells)]

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        text = write_anchors(self.text, self.heads, anchors.levels)
        written = DarknetConfig(self.path, text)
        if not same_anchors(written.anchors.levels, anchors.levels) or written._rest() != self._rest():
            raise AnchorError(f"{self.path}: the edit did not read back as intended, so nothing was written")
        return text

    def find_weights(self) -> Path | None:
        named = re.compile(
            re.escape(self.path.stem) + r"(_(\d+|final|last|best|ema))?\.(weights|backup)", re.I
        )
        homes = [self.path.parent, Path(), self.path.parent / ".."]
        backups = [data.find("backup") for data in data_files_near(self.path)]
        folders = [*homes, *(home / "backup" for home in homes), *filter(None, backups)]
        for folder in filter(os.path.isdir, folders):
            for path in sorted(folder.glob("*.*")):
                if named.fullmatch(path.name):
                    return Path(os.path.normpath(path))
        return None

    def _faults(self) -> list[Finding]:
        net, *layers = self._sections
        return [*size_faults(net, layers, self.heads), *head_faults(self.heads)]

    def _rest(self) -> list[tuple[str, dict[str, str]]]:
        return [
            (
                section.name,
                {key: option.value for key, option in section.options.items() if key not in EDITED_KEYS},
            )
            for section in self._sections
        ]
