"""A whole framework in one file. Its configs share the suffix .yaml with Ultralytics'."""

import json
import re

from anchor_adapters.editing import spliced
from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.framework import Editable, Framework
from anchor_adapters.registry import read_datasets
from anchor_core import Detector, Finding, FreePairs, Level, Resize
from anchor_core.matching.side_ratio import SideRatio


class Toy(Framework):
    def recognises(self, path, text):
        return bool(re.search("^toy_priors:", text, re.MULTILINE))

    def open(self, path, text, settings, texts):
        return ToyConfig(Document(path, text), settings.imgsz or 416)


class ToyConfig(Editable):
    kind, takes = "toy configs", ("imgsz",)

    def __init__(self, document, side_px):
        self.path, self.text, self._document = document.path, document.text, document
        rows = enumerate(document.values["toy_priors"])
        levels = tuple(Level(8 << number, tuple(map(tuple, row))) for number, row in rows)
        self.detector = Detector(FreePairs(levels), SideRatio(), Resize("stretch", (side_px, side_px)))
        self.sizing = f"stretched to {side_px}"

    def read_data(self, options):
        return read_datasets([self.path.parent / self._document.values["labels"]], options)

    def faults(self):
        if self._document.values["heads"] == len(self.anchors.levels):
            return []
        return [Finding("heads", f"{self._document.place('heads')}: count the rows", stops_training=True)]

    def edit(self, anchors, elsewhere=None):
        _, node = self._document.entries["toy_priors"]
        rows = json.dumps([level.anchors_px for level in anchors.levels])
        return spliced(self.text, [(node.start_mark.index, node.end_mark.index, rows)])
