"""Draw a small dataset of long, flat objects (think text lines), as YOLO text and as COCO JSON."""

from __future__ import annotations

import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

IMAGE_WH_PX = (640, 480)
CLASSES = {"word": ((24, 90), (10, 18)), "line": ((140, 520), (12, 26))}  # ranges of width and height


def make_dataset(folder: Path, image_count: int = 120) -> None:
    dice, (image_w, image_h) = random.Random(0), IMAGE_WH_PX
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(image_count):
        image, rows = Image.new("RGB", IMAGE_WH_PX, "white"), []
        for y in range(20, image_h - 40, 55):
            label = dice.randrange(len(CLASSES))
            w, h = (dice.randint(*sides) for sides in list(CLASSES.values())[label])
            x = dice.randint(0, image_w - w)
            ImageDraw.Draw(image).rectangle((x, y, x + w, y + h), ("navy", "gray")[label])
            shares = ((x + w / 2) / image_w, (y + h / 2) / image_h, w / image_w, h / image_h)
            rows.append(f"{label} {' '.join(f'{share:.6f}' for share in shares)}\n")
            box = {"category_id": label, "bbox": [x, y, w, h], "area": w * h, "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, "image_id": number, **box})
        name = f"images/train/{number:03}.jpg"
        image.save(folder / name)
        for kind in ("labels", "images"):  # AlexeyAB's and Hank.ai's Darknet look only beside the image
            (folder / f"{kind}/train/{number:03}.txt").write_text("".join(rows))
        images.append({"id": number, "file_name": name, "width": image_w, "height": image_h})

    categories = [{"id": label, "name": name} for label, name in enumerate(CLASSES)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "train.json").write_text(json.dumps(coco))
    (folder / "train.txt").write_text("".join(f"{image['file_name']}\n" for image in images))
    (folder / "obj.names").write_text("".join(f"{name}\n" for name in CLASSES))


if __name__ == "__main__":
    make_dataset(Path(sys.argv[1]))
