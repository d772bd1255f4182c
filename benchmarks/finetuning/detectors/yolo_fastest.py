"""Yolo-Fastest 1.1 from COCO weights, trained by AlexeyAB's Darknet. Its cfg must lie beside the weights."""

from __future__ import annotations

import re
import subprocess
from functools import cached_property
from pathlib import Path

import numpy as np

from detectors import Anchors, Detector

PRETRAINED_LAYERS = 109  # where the model's maker cuts it for fine-tuning
BATCH_IMAGES = 8
WARMUP_STEPS = 50


class YoloFastest(Detector):
    """`anchors` is the flat list of width,height pixels, and `masks` has each head's, coarsest first."""

    short_steps = 500

    def write_config(self, anchors: Anchors | None = None, steps: int = short_steps) -> Path:
        stock = self.weights.with_suffix(".cfg")
        anchors = anchors or self.read_anchors(stock)
        sections = re.split(r"^(?=\[\w+\])", stock.read_text(), flags=re.MULTILINE)[1:]
        sections[0] = _with(
            sections[0],
            batch=BATCH_IMAGES,
            width=self.input_px,
            height=self.input_px,
            burn_in=WARMUP_STEPS,
            max_batches=steps,
            steps=[round(0.8 * steps), round(0.9 * steps)],
        )
        classes, sides_px = len(self.train.names), anchors["anchors"]
        heads = [index for index, section in enumerate(sections) if section.startswith("[yolo]")]
        for head, mask in zip(heads, anchors["masks"], strict=True):
            sections[head - 1] = _with(sections[head - 1], filters=len(mask) * (classes + 5))
            sections[head] = _with(
                sections[head], anchors=sides_px, mask=mask, num=len(sides_px) // 2, classes=classes
            )
        config = self.work / "model.cfg"
        config.write_text("".join(sections))
        return config

    def read_anchors(self, config: Path) -> Anchors:
        def lists(key: str) -> list[list[str]]:
            return [
                line.split(",") for line in re.findall(rf"^{key} *=(.*)", config.read_text(), re.MULTILINE)
            ]

        masks = [list(map(int, mask)) for mask in lists("mask")]
        return {"anchors": list(map(float, lists("anchors")[0])), "masks": masks}

    def usual_anchors(self) -> Anchors:
        """Darknet's own `calc_anchors`, pasted under the stock masks."""
        stock = self.read_anchors(self.write_config())
        size = ("-width", self.input_px, "-height", self.input_px)
        count = ("-num_of_clusters", len(stock["anchors"]) // 2)
        found = self._call("detector", "calc_anchors", self._data, *count, *size, makes="anchors.txt")
        return stock | {"anchors": list(map(float, found.read_text().split(",")))}

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        """Darknet seeds itself from the clock, so `seed` only numbers the repeat."""
        stock = self.weights.with_suffix(".cfg")
        start = self._call(
            "partial", stock, self.weights, "start.conv", PRETRAINED_LAYERS, makes="start.conv"
        )
        model = (self._data, self.write_config(anchors, steps))
        trained = self._call(
            "detector", "train", *model, start, "-dont_show", "-clear", makes="model_final.weights"
        )
        if "nan avg loss" in (self.work / "darknet.log").read_text(errors="replace"):
            raise FloatingPointError("training diverged")
        self._call("detector", "valid", *model, trained, "-out", "class", makes="class0.txt")

        rows = []
        for label in range(len(self.train.names)):
            for line in (self.work / f"class{label}.txt").read_text().splitlines():
                image_id, score, *corners_px = map(float, line.split())
                # Darknet writes VOC corners, which count from 1.
                rows.append([image_id, *(corner - 1 for corner in corners_px), score, label])
        return np.reshape(rows, (-1, 7))

    @cached_property
    def _data(self) -> str:
        for name, split in (("train", self.train), ("valid", self.val)):
            links = split.write_yolo(self.work / name)
            (self.work / f"{name}.txt").write_text("".join(f"{name}/{link.name}\n" for link in links))
        classes = len(self.train.names)
        (self.work / "names.txt").write_text("".join(f"{label}\n" for label in range(classes)))
        files = "train=train.txt\nvalid=valid.txt\nnames=names.txt\nbackup=.\nresults=.\n"
        (self.work / "set.data").write_text(f"classes={classes}\n{files}")
        return "set.data"

    def _call(self, *arguments: object, makes: str) -> Path:
        """Darknet can fail with status 0, so the file that it should make is checked too."""
        output, log = self.work / makes, self.work / "darknet.log"
        output.unlink(missing_ok=True)
        with log.open("w") as file:
            command = list(map(str, (self.darknet, *arguments)))
            # calc_anchors ends by waiting for a key.
            done = subprocess.run(command, cwd=self.work, input=b"\n", stdout=file, stderr=file, check=False)
        if done.returncode or not output.exists():
            raise RuntimeError(f"{' '.join(command)} failed:\n{log.read_text(errors='replace')[-2000:]}")
        return output


def _with(section: str, **values: float | list[float]) -> str:
    for key, value in values.items():
        text = ",".join(f"{number:g}" for number in np.ravel(value))
        section, count = re.subn(rf"^{key} *=.*", f"{key}={text}", section, flags=re.MULTILINE)
        if count != 1:
            raise ValueError(f"expected one {key}= in the cfg's {section.split()[0]}")
    return section
