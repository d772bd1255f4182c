"""A dataset as convert.py writes it, and COCO AP on its held-out images."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


@dataclass(frozen=True)
class Image:
    path: Path
    size_wh_px: np.ndarray
    boxes_xywh_px: np.ndarray
    classes: np.ndarray

    def yolo_rows(self) -> np.ndarray:
        """Return class, centre and size, the last two as shares of the image."""
        corner, size = (half / self.size_wh_px for half in np.hsplit(self.boxes_xywh_px, 2))
        return np.column_stack([self.classes, corner + size / 2, size]).clip(0, [np.inf, 1, 1, 1, 1])


class Split:
    """One COCO file. Image and category ids are positions in `images` and `names`."""

    def __init__(self, coco_json: Path) -> None:
        self.coco_json = coco_json.resolve()
        coco = json.loads(coco_json.read_bytes())
        self.names: list[str] = [category["name"] for category in coco["categories"]]
        rows_of: list[list[list[float]]] = [[] for _ in coco["images"]]
        for box in coco["annotations"]:
            rows_of[box["image_id"]].append([*box["bbox"], box["category_id"]])
        self.images: list[Image] = []
        for image, rows in zip(coco["images"], rows_of):
            table = np.reshape(rows, (-1, 5))
            size_wh_px = np.array([image["width"], image["height"]])
            path = self.coco_json.parent / image["file_name"]
            self.images.append(Image(path, size_wh_px, table[:, :4], table[:, 4]))

    def write_yolo(self, folder: Path) -> list[Path]:
        """Link the images into a new folder, labels beside them: YOLO trainers write where they read."""
        folder.mkdir()
        links = [folder / f"{image_id:06}.jpg" for image_id in range(len(self.images))]
        for link, image in zip(links, self.images):
            link.symlink_to(image.path)
            np.savetxt(link.with_suffix(".txt"), image.yolo_rows(), fmt="%d %.6f %.6f %.6f %.6f")
        return links

    def average_precision(self, detections: np.ndarray) -> tuple[float, float, list[float]]:
        """Score rows of image id, x1, y1, x2, y2, score, class. Return AP, AP50 and each class's AP, in %."""
        if not len(detections):
            return 0.0, 0.0, [0.0] * len(self.names)
        rows = detections.astype(float)
        rows[:, 3:5] -= rows[:, 1:3]
        truth = COCO(str(self.coco_json))
        evaluation = COCOeval(truth, truth.loadRes(rows), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        # Axes: IoU threshold, recall, class, area range (all first), detections an image (100 last).
        by_class = evaluation.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
        ap, ap50 = (100 * evaluation.stats[:2]).round(2).tolist()
        return ap, ap50, (100 * by_class).round(1).tolist()
