"""An anchor-based model YAML, with its hyperparameters, as a model."""

from __future__ import annotations

import math
import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import real
from anchor_adapters.framework import DEFAULT_IMGSZ, Editable
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.ultralytics.dataset import YOLOV5_MISREAD, find_dataset
from anchor_adapters.ultralytics.heads import Head
from anchor_adapters.ultralytics.rows import are_turned, read_fitted_px, read_levels, rewrites, with_fitted_px
from anchor_adapters.ultralytics.runs import weights_since
from anchor_adapters.ultralytics.strides import head_strides_px
from anchor_adapters.ultralytics.trainers import OLD_MAX_ASPECT, trainer_for
from anchor_core import AnchorError, Detector, Family, Finding, FreePairs, Level, Pair, same_anchors
from anchor_core.anchors.pairs import Limits

SCRIPTS = {"Segment": "segment/train.py", "IAuxDetect": "train_aux.py"}
MAX_ANCHOR_ASPECT = OLD_MAX_ASPECT - 0.1  # so that they train in every trainer


class Yolov5Config(Editable):
    kind, takes = "YOLOv5-style models", ("imgsz", "hyp", "strides")

    def __init__(
        self,
        model: Document,
        imgsz: int | None = None,
        hyp: Path | None = None,
        strides_px: Sequence[float] = (),
    ) -> None:
        self.path, self.text = model.path, model.text
        self._model, self._hyp, self._head = model, hyp, Head.of(model)
        self._trainer = trainer_for(model.path, self._head.module)
        self._strides_px, self._notes = (strides_px, []) if strides_px else head_strides_px(model)
        self.fitted_px = read_fitted_px(model)
        self.holds_size, self._is_size_known = bool(self.fitted_px), bool(imgsz or self.fitted_px)
        origin = "--imgsz" if imgsz or not self.fitted_px else "as its comment says"
        self._imgsz = imgsz = trained_px(imgsz or self.fitted_px or DEFAULT_IMGSZ, self._strides_px)
        anchors = as_family(read_levels(model, self._strides_px), self._strides_px)
        self.has_placeholders = isinstance(model.values["anchors"], int)
        settings = Document(hyp) if hyp else Document(Path(), "{}")
        if {"train", "head"} & set(settings.values):
            raise AnchorError(
                f"{hyp} is a dataset or a model: --hyp takes the file with `anchor_t` and `scale`"
            )
        if settings.values.get("anchors"):
            raise settings.error(
                "anchors", "this key makes training discard the model's own anchors: remove the line"
            )
        augmentation = f"the augmentation in {hyp}" if hyp else f"{self._trainer.name}'s stock augmentation"
        self.sizing = f"long side scaled to {imgsz} ({origin}), with {augmentation}"
        self.detector: Detector = Detector(anchors, *self._trainer.rules(imgsz, settings.number))

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return [find_dataset(self.path, self._model.values.get("nc", 0)).read(options)]

    def data_key(self) -> Path:
        return real(find_dataset(self.path, self._model.values.get("nc", 0)).path)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = [*self._notes, *self._trainer.notes(datasets)]
        if not self._head.is_known:
            notes.append(
                f"the {self._head.module} head is not known to us, and is taken to use anchors as Detect does"
            )
        if self.has_placeholders:
            where = self._model.place("anchors")
            notes.append(f"{where}: a count gives placeholders, which only AutoAnchor mends")
        for dataset in datasets:  # the trainer takes the class count from the dataset
            notes += dataset.notes_for(self._trainer.name, YOLOV5_MISREAD, self.path, 0)
        return notes

    def how_to_resize(self, wh_px: Pair) -> str:
        return f"Give us --imgsz {wh_px[0]:g} to judge the anchors there, and train with --img {wh_px[0]:g}"

    def later_weights(self) -> list[Path]:
        return weights_since(self.path)

    def faults(self) -> list[Finding]:
        message = "this `anchors` has no effect, as a later one wins"
        found = [Finding("idle", f"{self.path}:{n}: {message}") for n in self._model.lines_of("anchors")[:-1]]
        if are_turned(self._model, self._strides_px):
            message = (
                f"{self._model.place('anchors')}: these rows run against the head's inputs. We turn them "
                "round as today's YOLOv5 does, but 6.0, 6.1 and their forks also rescale them: "
                "reverse the rows' order"
            )
            found.append(Finding("turned", message, is_fault=False, is_doubt=True, is_mended_by_edit=True))
        return found

    def anchor_faults(self, anchors: Family) -> list[Finding]:
        message = (
            "YOLOv5 6.0 and 6.1, and their forks, would reverse and rescale these rows: they need the "
            "coarsest head's largest anchor to span more cells than the finest head's smallest"
        )
        is_safe = as_family(anchors.levels, self._strides_px).is_in_order
        return [] if is_safe else [Finding("reversed", message, is_fault=False, is_doubt=True)]

    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        if len({len(level.anchors_px) for level in anchors.levels}) > 1:
            raise AnchorError("YOLOv5 needs as many anchors on every level: make -k a multiple of the levels")
        is_own_key = "anchors" in self._model.entries  # and not merged in
        for text in rewrites(self._model, self._strides_px, anchors.levels) if is_own_key else ():
            with suppress(AnchorError):
                written = Document(self.path, text)
                levels = read_levels(written, self._strides_px)
                if same_anchors(levels, anchors.levels) and _rest(written) == _rest(self._model):
                    return with_fitted_px(written, self._imgsz) if self._is_size_known else text
        raise self._model.error(
            "anchors", "the edit did not read back as intended: write the rows out plainly here"
        )

    def next_step(self, written: Path, datasets: Sequence[Dataset]) -> str:
        script = SCRIPTS.get(self._head.module, "train.py")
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
    aliases = [key for key, value in model.values.items() if isinstance(rows, list) and value is rows]
    return {key: repr(value) for key, value in model.values.items() if key not in ("anchors", *aliases)}


def as_family(levels: tuple[Level, ...], strides_px: Sequence[float]) -> FreePairs:
    """`strides_px` are in the head's order."""
    return FreePairs(levels, Limits(MAX_ANCHOR_ASPECT, 1 if strides_px[0] <= strides_px[-1] else -1))


def trained_px(imgsz: int, strides_px: Sequence[float]) -> int:
    """The trainers round the size up to the coarsest stride."""
    return int(math.ceil(imgsz / max(strides_px)) * max(strides_px))
