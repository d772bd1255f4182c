"""The boxes of a torch Dataset: from its labels where we know them, or else from a sample of its items."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.formats.voc import read_voc
from anchor_adapters.labels.held import Labelled, read_labelled
from anchor_adapters.running import one_line, seeded
from anchor_adapters.torchvision.parts import is_a, is_exactly
from anchor_core import AnchorError

SAMPLED_IMAGES = 1000
SAME_SIZE = {
    *"ToTensor PILToTensor ToImage ToDtype ConvertImageDtype ToPureTensor Normalize Grayscale RGB".split(),
    *"RandomHorizontalFlip RandomVerticalFlip ColorJitter RandomPhotometricDistort GaussianBlur".split(),
    *"RandomGrayscale RandomInvert RandomPosterize RandomSolarize RandomAdjustSharpness JPEG".split(),
    *"RandomAutocontrast RandomEqualize RandomChannelPermutation GaussianNoise RandomErasing".split(),
    *"SanitizeBoundingBoxes ClampBoundingBoxes ConvertBoundingBoxFormat".split(),
}
UNSEEN = "its items hold no `boxes`, so its labels were read as they are stored, without its transforms"


class NoBoxes(AnchorError):
    """Items in a form that no torchvision detector takes."""


def read_held(data: Any, options: ReadOptions) -> list[Dataset]:
    """Only the stock classes are looked into: a subclass may do anything to its items."""
    if is_exactly(data, "DataLoader"):
        return read_held(data.dataset, options)
    if is_exactly(data, "ConcatDataset"):
        return [each for part in data.datasets for each in read_held(part, options)]
    whole, numbers = data, None
    while is_exactly(whole, "Subset"):
        numbers = [int(whole.indices[n]) for n in (range(len(whole)) if numbers is None else numbers)]
        whole = whole.dataset
    stored = vars(whole).get("_dataset", whole) if is_a(whole, "VisionDatasetTVTensorWrapper") else whole
    is_stock = is_exactly(stored, "CocoDetection", "VOCDetection")
    if is_stock and _keeps_sizes(whole.transforms):
        return [_read_stored(stored, numbers, options)]
    try:
        return [_read_sample(data, options)]
    except NoBoxes:
        if not is_stock:
            raise
        return [_read_stored(stored, numbers, options).noting([UNSEEN])]


def _keeps_sizes(transform: Any) -> bool:
    if is_exactly(transform, "StandardTransform"):
        return _keeps_sizes(transform.transform) and transform.target_transform is None
    if is_exactly(transform, "Compose", "RandomApply", "RandomChoice", "RandomOrder"):
        return all(map(_keeps_sizes, transform.transforms))
    return transform is None or is_exactly(transform, *SAME_SIZE)


def _read_stored(dataset: Any, numbers: Sequence[int] | None, options: ReadOptions) -> Dataset:
    name, numbers = type(dataset).__name__, range(len(dataset)) if numbers is None else numbers
    if name == "VOCDetection":
        return read_voc(name, [dataset.annotations[number] for number in numbers], options)
    coco = dataset.coco

    def labelled(id_: int) -> Labelled:
        image, notes = coco.imgs[id_], coco.imgToAnns.get(id_, [])
        boxes = [(note["category_id"], note.get("iscrowd", 0), *note["bbox"]) for note in notes]
        rows = [(label, crowd, x, y, x + w, y + h) for label, crowd, x, y, w, h in boxes]
        return Labelled(f"{dataset.root}/{image['file_name']}", image.get("width"), image.get("height"), rows)

    names = {id_: str(category.get("name", id_)) for id_, category in coco.cats.items()}
    try:
        return read_labelled(name, (labelled(dataset.ids[number]) for number in numbers), names, options)
    except (KeyError, TypeError, ValueError) as error:
        raise AnchorError(f"{name} has a damaged label ({one_line(error)}): give its JSON as data") from error


def _read_sample(dataset: Any, options: ReadOptions) -> Dataset:
    """Each item costs an image's decoding, and comes with its random augmentation."""
    name = type(dataset).__name__
    is_stream = is_a(dataset, "IterableDataset") or not hasattr(dataset, "__len__")
    total = SAMPLED_IMAGES if is_stream else len(dataset)
    # Not evenly spaced, which could fall into step with the dataset's order.
    numbers = np.sort(np.random.default_rng(0).permutation(total)[:SAMPLED_IMAGES]).tolist()

    def sample() -> Iterator[Labelled]:
        items = iter(dataset) if is_stream else (dataset[number] for number in numbers)
        for done, number in enumerate(numbers, 1):
            try:
                yield from (_labelled(f"{name}[{number}]", item) for item in islice(items, 1))
            except AnchorError:
                raise
            except Exception as error:  # the user's code
                raise AnchorError(f"{name}[{number}] could not be read ({one_line(error)})") from error
            options.progress(done, len(numbers))

    with seeded():
        found = read_labelled(name, sample(), {}, options)
    is_part = total > SAMPLED_IMAGES or (is_stream and found.image_count == SAMPLED_IMAGES)
    return found.noting([f"{name} was read through a sample of {found.image_count:,} items"] * is_part)


def _labelled(place: str, item: Any) -> Labelled:
    image, target = item[:2] if isinstance(item, (tuple, list)) and len(item) > 1 else (None, None)
    if not isinstance(target, Mapping) or not ("boxes" in target or set(target) <= {"image_id"}):
        raise NoBoxes(
            f"{place} is not an image and a dict with `boxes`: give the dataset that you train on, "
            "or the path of its labels"
        )
    boxes = target.get("boxes", [])
    corners_px = np.array(boxes.tolist() if hasattr(boxes, "tolist") else boxes, float)
    form = getattr(getattr(boxes, "format", None), "name", "XYXY")
    if form not in ("XYXY", "XYWH", "CXCYWH") or (corners_px.size and corners_px.shape[-1] != 4):
        raise AnchorError(f"{place}: its boxes are rotated, or not rows of 4 numbers: give upright boxes")
    first, second = np.hsplit(corners_px.reshape(-1, 4), 2)
    first = first - second / 2 if form == "CXCYWH" else first
    corners_px = np.hstack([first, second if form == "XYXY" else first + second])
    labels = [int(label) for label in target.get("labels", [1] * len(corners_px))]
    if len(labels) != len(corners_px):
        raise AnchorError(f"{place} has {len(corners_px)} boxes and {len(labels)} labels: give one for each")
    rows = [(label, 0, *corners) for label, corners in zip(labels, corners_px.tolist())]
    return Labelled(place, *_size_px(image), rows)


def _size_px(image: Any) -> tuple[int, int]:
    """Tensors have their channels first, and arrays last."""
    if not hasattr(image, "shape"):
        return image.width, image.height
    h, w = image.shape[:2] if isinstance(image, np.ndarray) else image.shape[-2:]
    return w, h
