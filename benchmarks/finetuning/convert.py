"""Convert a public dataset, laid out as its makers publish it, to train.json, val.json (COCO) and images."""

from __future__ import annotations

import argparse
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np
from scipy.fft import irfft2, rfft2

VAL_SHARE = 0.25
MAX_VAL_IMAGES = 300
DRAWS = 200
MAX_SIDE_PX = 640  # the largest input that we train at
THUMBNAIL_WH_PX = (64, 64)
TWIN_CORRELATION = 0.22  # of phases; set low, since dropping an unrelated image costs little
BURST_PHOTOS = 10  # photos numbered in sequence often show one scene

Box = tuple[str, float, float, float, float]  # class, x1, y1, x2, y2


class Photo(NamedTuple):
    path: Path
    group: str  # related images, which must stay on one side of the split
    boxes: list[Box]
    relative: bool = False  # corners are shares of the image, not pixels


def hull(coordinates: list[str]) -> tuple[float, ...]:
    points = np.array(coordinates, float).reshape(-1, 2)
    return (*points.min(axis=0), *points.max(axis=0))


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text(errors="replace").splitlines() if line.strip()]


def voc_boxes(path: Path) -> list[Box]:
    corners = ("xmin", "ymin", "xmax", "ymax")
    return [
        (item.findtext("name"), *(float(item.findtext(f"bndbox/{corner}")) for corner in corners))
        for item in ElementTree.parse(path).findall("object")
    ]


def yolo_boxes(image: Path, names: list[str]) -> Iterator[Box]:
    for line in lines(image.parents[1] / "labels" / f"{image.stem}.txt"):
        label, x, y, width, height = map(float, line.split())
        yield names[int(label)], x - width / 2, y - height / 2, x + width / 2, y + height / 2


def specks(root: Path) -> Iterator[Photo]:
    for image in root.glob("images/targets/*.png"):
        # Pixels count from 1 and both corners belong to the target, which matters when it is 3 px wide.
        boxes = voc_boxes(root / "annotations/bboxes" / f"{image.stem}.xml")
        boxes = [(name, x1 - 1, y1 - 1, x2, y2) for name, x1, y1, x2, y2 in boxes]
        # Most names hide their sequence, but a sequence keeps its frame size.
        yield Photo(image, str(cv2.imread(str(image)).shape), boxes)


def thermal(root: Path) -> Iterator[Photo]:
    for image in root.glob("normal_xml/JPEGImages/*.jpg"):
        boxes = voc_boxes(root / "normal_xml/Annotations" / f"{image.stem}.xml")
        if all(box[0] != "DontCare" for box in boxes):  # the YOLO trainers cannot ignore a region
            night, altitude_m = image.stem.split("_")[:2]
            yield Photo(image, f"{night} {altitude_m}", boxes)


def pcb(root: Path) -> Iterator[Photo]:
    names = "background open short mousebite spur copper pin-hole".split()
    for labels in root.glob("PCBData/*/*_not/*.txt"):
        board = labels.parent.name.removesuffix("_not")
        boxes = [(names[int(row[4])], *hull(row[:4])) for row in map(str.split, lines(labels))]
        yield Photo(labels.parents[1] / board / f"{labels.stem}_test.jpg", board, boxes)


def text(root: Path) -> Iterator[Photo]:
    for image in root.glob("data/img/*.jpg"):
        shop = json.loads((root / "data/key" / f"{image.stem}.json").read_bytes())["company"]
        rows = lines(root / "data/box" / f"{image.stem}.csv")
        yield Photo(image, shop.split()[0], [("text", *hull(row.split(",")[:8])) for row in rows])


def aquarium(root: Path) -> Iterator[Photo]:
    names = "fish jellyfish penguin puffin shark starfish stingray".split()
    for image in root.glob("*/images/*.jpg"):
        burst = int(image.name.split("_")[1]) // BURST_PHOTOS  # frames of one video share a number
        yield Photo(image, str(burst), list(yolo_boxes(image, names)), relative=True)


def cells(root: Path) -> Iterator[Photo]:
    for image in root.glob("BCCD/JPEGImages/*.jpg"):
        yield Photo(image, image.stem, voc_boxes(root / "BCCD/Annotations" / f"{image.stem}.xml"))


def pedestrians(root: Path) -> Iterator[Photo]:
    for image in root.glob("PNGImages/*.png"):
        mask = cv2.imread(str(root / "PedMasks" / f"{image.stem}_mask.png"), cv2.IMREAD_GRAYSCALE)
        people = [cv2.boundingRect(np.uint8(mask == person)) for person in np.unique(mask)[1:]]
        campus, number = image.stem.split("Ped")
        boxes = [("person", x, y, x + width, y + height) for x, y, width, height in people]
        yield Photo(image, f"{campus} {int(number) // BURST_PHOTOS}", boxes)


def animals(root: Path) -> Iterator[Photo]:
    """Two sets side by side, as either alone leaves too few boxes to measure AP on."""
    for folder in ("raccoon_dataset/annotations", "kangaroo/annots"):
        for labels in (root / folder).glob("*.xml"):
            yield Photo(labels.parents[1] / "images" / f"{labels.stem}.jpg", labels.stem, voc_boxes(labels))


READERS = {
    reader.__name__: reader for reader in (specks, thermal, pcb, text, aquarium, cells, pedestrians, animals)
}


def digest(name: str) -> bytes:
    """A sort key that shuffles alike on every machine."""
    return hashlib.sha256(name.encode()).digest()


def phases(photo: Photo, mirrored: bool = False) -> np.ndarray:
    """A thumbnail's spectrum without its amplitudes, by which all skies and all paper would look alike."""
    gray = cv2.imread(str(photo.path), cv2.IMREAD_GRAYSCALE).astype(np.float32)
    small = cv2.resize(gray[:, ::-1] if mirrored else gray, THUMBNAIL_WH_PX, interpolation=cv2.INTER_AREA)
    spectrum = rfft2((small - small.mean()) * cv2.createHanningWindow(THUMBNAIL_WH_PX, cv2.CV_32F))
    return spectrum / (np.abs(spectrum) + 1e-6)


def held_out_groups(photos: list[Photo]) -> set[str]:
    """Of many draws of whole groups, take the one that holds out the fairest share of every class."""
    sizes = Counter(photo.group for photo in photos)

    def draw(number: int) -> set[str]:
        groups, room = set(), VAL_SHARE * len(photos)
        for group in sorted(sizes, key=lambda group: digest(f"{number} {group}")):
            if sizes[group] <= room:
                groups.add(group)
                room -= sizes[group]
        return groups

    def boxes_by_class(groups: set[str]) -> Counter[str]:
        return Counter(box[0] for photo in photos if photo.group in groups for box in photo.boxes)

    def unfairness(groups: set[str]) -> float:
        held_out = boxes_by_class(groups)
        return max(abs(held_out[name] / total - VAL_SHARE) for name, total in totals.items())

    totals = boxes_by_class(set(sizes))
    return min(map(draw, range(DRAWS)), key=unfairness)


def split(photos: list[Photo], twin_correlation: float) -> dict[str, list[Photo]]:
    """Hold out whole groups, less any image with a twin in training, even a shifted or mirrored one."""
    photos = sorted(photos, key=lambda photo: digest(photo.path.name))
    held_out = held_out_groups(photos)
    train = [photo for photo in photos if photo.group not in held_out]
    seen = np.array([phases(photo, mirrored) for photo in train for mirrored in (False, True)])
    candidates = (photo for photo in photos if photo.group in held_out)
    val = (photo for photo in candidates if irfft2(seen * phases(photo).conj()).max() < twin_correlation)
    return {"train": train, "val": list(islice(val, MAX_VAL_IMAGES))}


def write_split(photos: list[Photo], names: list[str], coco_json: Path, max_side_px: int) -> None:
    coco_json.with_suffix("").mkdir(parents=True)
    images, annotations = [], []
    for image_id, photo in enumerate(photos):
        pixels = cv2.imread(str(photo.path))
        source_wh_px = (1, 1) if photo.relative else pixels.shape[1::-1]
        scale = max_side_px / max(pixels.shape)
        if scale < 1:
            pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        height_px, width_px = pixels.shape[:2]
        file_name = f"{coco_json.stem}/{image_id}.jpg"
        cv2.imwrite(str(coco_json.parent / file_name), pixels)
        images.append({"id": image_id, "file_name": file_name, "width": width_px, "height": height_px})
        for name, *corners in dict.fromkeys(photo.boxes):
            low, high = (np.reshape(corners, (2, 2)) / source_wh_px).clip(0, 1) * (width_px, height_px)
            bbox = np.concatenate([low, high - low]).round(2).tolist()
            if min(bbox[2:]) >= 1:
                box = {"id": len(annotations) + 1, "image_id": image_id, "category_id": names.index(name)}
                annotations.append({**box, "bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": 0})
    categories = [{"id": index, "name": name} for index, name in enumerate(names)]
    coco_json.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    print(f"{coco_json}: {len(images)} images, {len(annotations)} boxes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=READERS)
    parser.add_argument("source", type=Path, help="the public dataset's folder")
    parser.add_argument("output", type=Path, help="gets a new folder with the dataset's name")
    parser.add_argument("--max-side-px", type=int, help="shrink further, into a folder such as cells-160")
    arguments = parser.parse_args()

    side_px = arguments.max_side_px
    folder = arguments.output / (f"{arguments.dataset}-{side_px}" if side_px else arguments.dataset)
    if folder.exists():
        parser.error(f"{folder} exists already")
    photos = list(READERS[arguments.dataset](arguments.source))
    if not photos:
        parser.error(f"found no {arguments.dataset} images in {arguments.source}")
    names = sorted({box[0] for photo in photos for box in photo.boxes})
    # A lone speck is a shifted copy of every other, so that set has only its groups to go by.
    twin_correlation = np.inf if arguments.dataset == "specks" else TWIN_CORRELATION
    for part, chosen in split(photos, twin_correlation).items():
        write_split(chosen, names, folder / f"{part}.json", side_px or MAX_SIDE_PX)


if __name__ == "__main__":
    main()
