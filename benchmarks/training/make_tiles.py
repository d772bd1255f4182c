"""Cut a COCO-format dataset into the benchmark's tiles. Every fourth image is held out."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tiles import INPUT_PX

TILES = {"train": 1200, "val": 200}
MIN_SIDE_PX = 3  # of a box that a tile's edge cuts


def cut(
    images: list[dict[str, Any]], boxes_of: dict[int, list[list[float]]], folder: Path, zoom: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield random tiles that hold a box, from each image in turn, with rows of x1, y1, x2, y2, category."""
    rng = np.random.default_rng(0)
    while True:
        for image in rng.permutation(images):
            scale = zoom * INPUT_PX / min(image["width"], image["height"])
            pixels = cv2.imread(str(folder / image["file_name"]))
            pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            y, x = (rng.integers(side - INPUT_PX + 1) for side in pixels.shape[:2])
            rows = np.array(boxes_of[image["id"]], float).reshape(-1, 5)
            rows[:, :4] = (rows[:, :4] * scale - [x, y, x, y]).clip(0, INPUT_PX)
            rows = rows[(rows[:, 2:4] - rows[:, :2]).min(axis=1) >= MIN_SIDE_PX]
            if len(rows):
                yield pixels[y : y + INPUT_PX, x : x + INPUT_PX], rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco_json", type=Path, help="image names are relative to its folder")
    parser.add_argument("output", type=Path)
    parser.add_argument("--zoom", type=float, default=1, help="tiles across an image's short side")
    arguments = parser.parse_args()

    coco = json.loads(arguments.coco_json.read_bytes())
    boxes_of = defaultdict(list)
    for box in coco["annotations"]:
        x, y, width, height = box["bbox"]
        boxes_of[box["image_id"]].append([x, y, x + width, y + height, box["category_id"]])

    for split, count in TILES.items():
        images = [image for index, image in enumerate(coco["images"]) if (index % 4 == 0) == (split == "val")]
        (arguments.output / split).mkdir(parents=True)
        tiles = cut(images, boxes_of, arguments.coco_json.parent, arguments.zoom)
        result = {"images": [], "annotations": [], "categories": coco["categories"]}
        for number, (pixels, rows) in zip(range(count), tiles):
            name = f"{split}/{number}.png"
            cv2.imwrite(str(arguments.output / name), pixels)
            result["images"].append({"id": number, "file_name": name, "width": INPUT_PX, "height": INPUT_PX})
            for x1, y1, x2, y2, category in rows.tolist():
                box = {"id": len(result["annotations"]) + 1, "image_id": number, "category_id": int(category)}
                box.update(bbox=[x1, y1, x2 - x1, y2 - y1], area=(x2 - x1) * (y2 - y1), iscrowd=0)
                result["annotations"].append(box)
        (arguments.output / f"{split}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
