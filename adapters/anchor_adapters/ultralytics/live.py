"""Models in a trainer, with the labels that it has loaded."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from anchor_adapters.absorbing import absorb_sigmoid
from anchor_adapters.framework import Live
from anchor_adapters.labels.dataset import Dataset, ReadOptions, Tallies
from anchor_adapters.labels.images import image_sizes_px
from anchor_adapters.labels.rows import Rows
from anchor_adapters.ultralytics.anchor_free import AnchorFree
from anchor_adapters.ultralytics.config import as_family
from anchor_adapters.ultralytics.rows import buffer_levels, in_head_order
from anchor_adapters.ultralytics.trainers import Trainer, trainer_in
from anchor_core import AnchorError, Array, Detector, Family

SOURCE = "the trainer's labels"
MODEL_FILE = "model_anchors.yaml"


class LiveYolov5(Live):
    kind = "YOLOv5-style models"

    def __init__(self, run: Mapping[str, Any]) -> None:
        """`run` holds the local variables of the script's `train` function."""
        self.path, self._run = Path(run["opt"].cfg or run["opt"].weights), run
        model = getattr(run["model"], "module", run["model"])
        self._copies = [model, run["ema"].ema] if run["ema"] else [model]
        self._head = self._copies[0].model[-1]
        if "anchors" not in dict(self._head.named_buffers()):
            raise AnchorError(
                f"the {type(self._head).__name__} head has no anchors to fit: train without anchor-plugin, "
                "and use `anchor-plugin check` on the model's YAML for the input size"
            )
        loader = Path(inspect.getfile(type(run["dataset"])))
        self._trainer = trainer_in([loader.parent.parent, loader.parent.parent.parent]) or Trainer()
        self.has_placeholders = bool(self._head.anchors.min() <= 0)
        levels = buffer_levels(self._head.anchors.detach().cpu().double().numpy(), self._head.stride.tolist())
        rules = self._trainer.rules(run["imgsz"], lambda key, stock, *_: float(run["hyp"].get(key, stock)))
        self.detector: Detector = Detector(as_family(levels, self._head.stride.tolist()), *rules)
        self.sizing = f"long side scaled to {run['imgsz']}, with this run's augmentation"

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        """Its rows are class, x, y, w, h, and its shapes are (width, height)."""
        labels, image_wh_px = self._run["dataset"].labels, np.asarray(self._run["dataset"].shapes).T
        rows = np.concatenate(labels)
        return [_dataset(rows[:, 0], rows[:, 1:], list(map(len, labels)), image_wh_px, self._run["names"])]

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return self._trainer.notes(datasets)

    def set_anchors(self, anchors: Family, *, absorb: bool) -> None:
        """In place, because the loss keeps a reference to the tensor."""
        old_px, new_px = self._rows_px(self.detector.anchors), self._rows_px(anchors)
        self.detector = replace(self.detector, anchors=anchors)
        for head in (model.model[-1] for model in self._copies):
            anchors_px = head.anchors.new_tensor(new_px)
            head.anchors.copy_(anchors_px / head.stride.to(anchors_px).view(-1, 1, 1))
            if hasattr(head.anchor_grid, "copy_"):  # YOLOv7 holds them twice
                head.anchor_grid.copy_(anchors_px.view_as(head.anchor_grid))
            head.grid = [grid.new_zeros(1) for grid in head.grid]  # inference caches the anchors in these
            for conv, ratio in zip(head.m, old_px / new_px) if absorb else ():
                absorb_sigmoid(conv, ratio)

    def publish(self) -> dict[Path, str]:
        rows = [row.ravel().tolist() for row in self._rows_px(self.detector.anchors)]
        for model in self._copies:
            model.yaml["anchors"] = [[int(v) if v == int(v) else v for v in row] for row in rows]
        text = yaml.safe_dump(self._copies[0].yaml, sort_keys=False, default_flow_style=None)
        return {Path(self._run["save_dir"], MODEL_FILE): text}

    def _rows_px(self, anchors: Family) -> Array:
        levels = in_head_order(anchors.levels, self._head.stride.tolist())
        return np.array([level.anchors_px for level in levels])


class LiveAnchorFree(AnchorFree):
    def __init__(self, trainer: Any, strides_px: Sequence[float], reg_max: float) -> None:
        super().__init__(Path(str(trainer.args.model)), strides_px, int(np.max(trainer.args.imgsz)), reg_max)
        self._trainer = trainer

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        """Its shapes are (height, width), and are gone after `rect=True`."""
        labels = self._trainer.train_loader.dataset.labels
        if all("shape" in label for label in labels):
            image_wh_px = np.array([label["shape"] for label in labels]).T[::-1]
        else:
            image_wh_px = image_sizes_px([label["im_file"] for label in labels])
        classes, xywh = (np.concatenate([label[key] for label in labels]) for key in ("cls", "bboxes"))
        counts = [len(label["cls"]) for label in labels]
        return [_dataset(classes.ravel(), xywh, counts, image_wh_px, self._trainer.data["names"])]


def _dataset(
    classes: Array, xywh_share: Array, counts: Sequence[int], image_wh_px: Array, names: Any
) -> Dataset:
    centre, size = np.split(np.ascontiguousarray(xywh_share.T, float), 2)
    image_index = np.repeat(np.arange(len(counts)), counts)
    corners = np.vstack([centre - size / 2, centre + size / 2])
    rows = Rows(
        corners, image_index, classes.astype(np.intp), image_wh_px, lambda n: f"image {image_index[n]}"
    )
    skipped = Tallies()
    boxes = rows.checked([str(names[number]) for number in range(len(names))], skipped)
    return Dataset(SOURCE, boxes, len(counts), skipped)
