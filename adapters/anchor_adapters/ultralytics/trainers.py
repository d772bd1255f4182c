"""The trainers of the YOLOv5 line, where they size and filter boxes differently."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anchor_adapters.labels.dataset import Dataset
from anchor_core import Resize
from anchor_core.matching.side_ratio import SideRatio
from anchor_core.sizing.augment import Affine, Mosaic, OneOf
from anchor_core.sizing.resize import Scale

MIN_SIDE_PX, MIN_AREA_SHARE = 2, 0.1  # of a box that augmentation has cut
OLD_MAX_ASPECT = 20  # in YOLOv7, and in YOLOv5 up to 6.0
MANY_BOXES_SHARE = 0.01
YOLOV7_HEADS = ("IDetect", "IAuxDetect", "IBin", "IKeypoint")

AUGMENTATION_FILES = ("utils/augmentations.py", "utils/datasets.py")
ASPECT_FILTER = re.compile(rb"^def box_candidates\([^)]*\bar_thr *= *([1-9]\d{0,5})\b", re.MULTILINE)
YOLOV7_ZOOM = re.compile(rb"^[^#\n]*uniform\(1 - scale, 1\.1 \+ scale\)", re.MULTILINE)
CLONE_DEPTH = 4  # of a model YAML in its clone, at most


@dataclass(frozen=True)
class Trainer:
    name: str = "YOLOv5"
    max_aspect: float = 100
    scale: float = 0.5  # this and the next are from the hyp file that its script takes by default
    translate: float = 0.1
    extra_zoom: float = 0.0
    source: Path | None = None  # the file that says so

    def rules(
        self, imgsz: int, read: Callable[[str, float, float, float], float]
    ) -> tuple[SideRatio, Resize]:
        """`read` takes a hyperparameter's key, its stock value and its range."""
        scale, mosaic = read("scale", self.scale, 0, 0.99), read("mosaic", 1, 0, 1)
        affine = Affine(
            zoom_range=(1 - scale, 1 + scale + self.extra_zoom),
            shift_share=read("translate", self.translate, 0, 1),
            turn_degrees=read("degrees", 0, 0, 180),
            shear_degrees=read("shear", 0, 0, 60),
            min_side_px=MIN_SIDE_PX,
            min_area_share=MIN_AREA_SHARE,
            max_aspect=self.max_aspect,
        )
        size_px = (imgsz, imgsz)
        tiled = (Mosaic(size_px), replace(affine, border_wh_px=(-imgsz / 2, -imgsz / 2)))
        plain = (Scale("letterbox", (size_px,)), affine)
        steps = tiled if mosaic == 1 else (OneOf((tiled, plain), (mosaic, 1 - mosaic)),)
        return SideRatio(read("anchor_t", 4, 1.1, 100)), Resize("letterbox", size_px, steps)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        """On the boxes that its aspect filter drops, if they are many."""
        filters = {self.max_aspect: f"the aspect filter of {self.source or self.name} drops"}
        if not self.source:
            filters.setdefault(OLD_MAX_ASPECT, "YOLOv7 and YOLOv5 up to 6.0 would drop")
        notes = []
        for dataset in datasets:
            wh_px, counted = dataset.boxes.wh_share * dataset.boxes.image_wh_px, 0
            for aspect, dropping in filters.items():
                thin = int(np.sum(np.maximum(*wh_px) >= aspect * np.minimum(*wh_px)))
                if thin - counted > MANY_BOXES_SHARE * len(dataset.boxes):
                    counted = thin
                    notes.append(
                        f"{thin:,} of {len(dataset.boxes):,} boxes are {aspect:g}:1 or thinner, and "
                        f"{dropping} such boxes whatever the anchors: label them thicker or in shorter pieces"
                    )
        return notes


YOLOV7 = Trainer("YOLOv7", OLD_MAX_ASPECT, scale=0.9, translate=0.2, extra_zoom=0.1)


def trainer_for(model: Path, head: str) -> Trainer:
    """That of the clone that we are in, or that the YAML is in. Otherwise the head is the only sign."""
    found = trainer_in([Path(), *list(model.absolute().parents)[:CLONE_DEPTH]])
    return found or (YOLOV7 if head in YOLOV7_HEADS else Trainer())


def trainer_in(folders: Iterable[Path]) -> Trainer | None:
    """Its source is read, never run."""
    for path in (folder / name for folder in folders for name in AUGMENTATION_FILES):
        try:
            text = path.read_bytes() if path.is_file() else b""
        except OSError:
            continue
        if found := ASPECT_FILTER.search(text):
            stock = YOLOV7 if YOLOV7_ZOOM.search(text) else Trainer()
            return replace(stock, max_aspect=int(found[1]), source=path)
    return None
