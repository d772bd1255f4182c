"""The benchmark's one dataset format: a folder with train.json, val.json (COCO) and square tiles.

Tiles already have the network's input size, so the three frameworks' resize rules cannot differ and
no training time goes into shrinking images.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

INPUT_PX = 192


@dataclass(frozen=True)
class Tile:
    """One image and its labels. Classes count from 0."""

    image_id: int
    path: Path
    boxes_xyxy_px: np.ndarray
    classes: np.ndarray

    def read_rgb(self) -> np.ndarray:
        return cv2.cvtColor(cv2.imread(str(self.path)), cv2.COLOR_BGR2RGB)


@dataclass(frozen=True)
class Split:
    """The tiles of one COCO file. `categories` maps each id to its name, in class order."""

    coco_json: Path
    categories: dict[int, str]
    tiles: list[Tile]

    def box_sizes_px(self) -> np.ndarray:
        corners = np.concatenate([tile.boxes_xyxy_px for tile in self.tiles])
        return corners[:, 2:] - corners[:, :2]


def read_split(coco_json: Path) -> Split:
    """Read a COCO file whose image names are relative to its own folder."""
    coco = json.loads(coco_json.read_text())
    categories = {category["id"]: category["name"] for category in coco["categories"]}
    class_of = {category_id: index for index, category_id in enumerate(categories)}
    rows_of: dict[int, list[list[float]]] = {image["id"]: [] for image in coco["images"]}
    for box in coco["annotations"]:
        x, y, width, height = box["bbox"]
        rows_of[box["image_id"]].append([x, y, x + width, y + height, class_of[box["category_id"]]])

    tiles = []
    for image in coco["images"]:
        if (image["width"], image["height"]) != (INPUT_PX, INPUT_PX):
            raise ValueError(f"{coco_json}: {image['file_name']} is not a {INPUT_PX} px square tile")
        rows = np.array(rows_of[image["id"]], np.float32).reshape(-1, 5)
        path = coco_json.parent / image["file_name"]
        tiles.append(Tile(image["id"], path, rows[:, :4], rows[:, 4].astype(int)))
    return Split(coco_json, categories, tiles)
