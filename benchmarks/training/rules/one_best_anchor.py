"""Darknet's rule, trained in a stand-in because Darknet itself is too slow on a CPU."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

import numpy as np
import plugin
from stand_in import StandIn
from tiles import Split

SUFFIX = ".cfg"
STEPS = 700
PLUGIN_OPTIONS = ()

TEMPLATE = Path(__file__).parents[1] / "configs" / "stand_in.cfg"
YOLOV3_ANCHORS_PX = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]


def config_text(split: Split, anchors: list | None = None) -> str:
    """`anchors` holds nine (width, height) pairs, finest level first, nested in any way."""
    classes = len(split.categories)
    sides_px = ",".join(f"{side:g}" for side in np.ravel(anchors or YOLOV3_ANCHORS_PX))
    template = Template(TEMPLATE.read_text())
    return template.substitute(anchors=sides_px, classes=classes, filters=3 * (classes + 5))


def usual_text(stock_config: Path, split: Split) -> str:
    options = ("--algorithm", "kmeans", "--assign", "area", "--force")
    return plugin.patched_text(stock_config, split.coco_json, *options)


def read_anchors_px(config: Path) -> list[np.ndarray]:
    heads = zip(_values(config, "anchors"), _values(config, "mask"))
    return [sides.reshape(-1, 2)[mask.astype(int)] for sides, mask in heads][::-1]


def build(config: Path, split: Split, resnet18_weights: Path) -> StandIn:
    jitter, ignore_iou = (_values(config, key)[-1].item() for key in ("jitter", "ignore_thresh"))
    return StandIn(read_anchors_px(config), split, resnet18_weights, jitter=jitter, ignore_iou=ignore_iou)


def _values(config: Path, key: str) -> list[np.ndarray]:
    """Return the key's numbers in each head, coarsest first."""
    lines = re.findall(rf"^{key}\s*=(.*)$", config.read_text(), re.MULTILINE)
    return [np.array(line.split(","), float) for line in lines]
