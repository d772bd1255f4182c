"""An anchor-based model YAML as a detector."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from anchor_adapters.config import Config
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.yolo import BOM, DECIMAL_COMMA, SIXTH_COLUMN, UPPER_SUFFIX
from anchor_adapters.ultralytics.dataset import find_dataset
from anchor_adapters.ultralytics.document import Document
from anchor_adapters.ultralytics.hyp import training_rules
from anchor_adapters.ultralytics.layers import HeadLayer, head_strides_px
from anchor_adapters.ultralytics.rows import read_levels, rewrites
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError
from anchor_core.family import Family
from anchor_core.findings import Finding, level_findings
from anchor_core.levels import same_anchors
from anchor_core.pairs import FreePairs

SCRIPTS = {"Segment": "segment/train.py", "IAuxDetect": "train_aux.py"}


class Yolov5Config(Config):
    def __init__(
        self, model: Document, imgsz: int, hyp: Path | None = None, strides_px: Sequence[float] = ()
    ) -> None:
        self.path, self.text = model.path, model.text
        self._model, self._imgsz, self._hyp = model, imgsz, hyp
        self._strides_px, self._unknown = (strides_px, []) if strides_px else head_strides_px(model)
        self.anchors = FreePairs(read_levels(model, self._strides_px))
        settings = Document(hyp) if hyp else Document(Path(), "{}")
        if {"train", "head"} & set(settings.values):
            raise AnchorError(
                f"{hyp} is a dataset or a model: --hyp takes the file with `anchor_t` and `scale`"
            )
        if settings.values.get("anchors"):
            raise settings.error(
                "anchors", "this key makes training discard the model's own anchors: remove the line"
            )
        self.detector = Detector(self.anchors, *training_rules(imgsz, settings.number))
        self.sizing = f"long side scaled to {imgsz} (--imgsz), with " + (
            f"the augmentation in {hyp}" if hyp else "stock augmentation"
        )

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return [find_dataset(self.path, self._model.values.get("nc", 0)).read(options)]

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = [
            f"{name} is not known to us, and is taken to keep its input's size" for name in self._unknown
        ]
        if isinstance(self._model.values["anchors"], int):
            notes.append(
                f"{self._model.place('anchors')}: a count gives placeholders, which only AutoAnchor mends"
            )
        for dataset in datasets:  # the trainer takes the class count from the dataset
            notes += dataset.notes_for(
                "YOLOv5", (BOM, DECIMAL_COMMA, SIXTH_COLUMN, UPPER_SUFFIX), self.path, 0
            )
        return notes

    def findings(self) -> list[Finding]:
        if isinstance(self._model.values["anchors"], int):
            return []
        message = "this `anchors` has no effect, as a later one wins"
        idle = [
            Finding("idle", f"{self.path}:{line}: {message}") for line in self._model.lines_of("anchors")[:-1]
        ]
        return idle + level_findings(self.anchors.levels, self._imgsz, in_cells=False)

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        if len({len(level.anchors_px) for level in anchors.levels}) > 1:
            raise AnchorError("YOLOv5 needs as many anchors on every level: make -k a multiple of the levels")
        for text in (
            rewrites(self._model, self._strides_px, anchors.levels)
            if "anchors" in self._model.entries
            else ()
        ):
            with suppress(AnchorError):
                written = Document(self.path, text)
                if same_anchors(read_levels(written, self._strides_px), anchors.levels) and _rest(
                    written
                ) == _rest(self._model):
                    return text
        raise self._model.error(
            "anchors", "the edit did not read back as intended: write the rows out plainly here"
        )

    def next_step(self, written: Path, datasets: Sequence[Dataset]) -> str:
        script = SCRIPTS.get(HeadLayer.of(self._model).module, "train.py")
        start = ["python", script]
        if "yolov5" in self.path.parts and "site-packages" in self.path.parts and not Path(script).exists():
            start = ["yolov5", *Path(script).with_suffix("").parts]
        source = datasets[0].source
        data = source if source.lower().endswith((".yaml", ".yml")) else "YOUR_DATA.yaml"
        hyp = ["--hyp", str(self._hyp)] if self._hyp else []
        command = (subprocess.list2cmdline if os.name == "nt" else shlex.join)(
            [*start, "--cfg", str(written), "--data", data, "--img", str(self._imgsz), *hyp, "--noautoanchor"]
        )
        return (
            "Train with your usual --weights and these flags. Without --cfg the weights' anchors are used, "
            f"and without --noautoanchor these may be replaced:\n  {command}"
        )


def _rest(model: Document) -> dict[Any, str]:
    """Every value but the anchors, under whichever key an alias gives them."""
    rows = model.values["anchors"]
    return {
        key: repr(value)
        for key, value in model.values.items()
        if key != "anchors" and not (isinstance(rows, list) and value is rows)
    }
