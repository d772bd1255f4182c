"""YOLO text labels: one file an image, one box or polygon a line, in shares of the image."""

from __future__ import annotations

import codecs
import math
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from anchor_adapters.files import read_lines
from anchor_adapters.labels.batches import in_batches
from anchor_adapters.labels.dataset import Batch, Dataset, LabelFolders, ReadOptions, Reason, Tallies, gather
from anchor_adapters.labels.folders import LABEL_FOLDER, Folder, stem, unread_notes, walk
from anchor_adapters.labels.foreign import foreign_format
from anchor_adapters.labels.images import any_image_size, image_sizes_px, is_image
from anchor_adapters.labels.lists import LabelFinder, label_folders, read_image_list
from anchor_adapters.labels.rows import Rows, as_numbers
from anchor_adapters.labels.sampled import all_exist, with_sampled_sizes
from anchor_core import Array, Boxes

MAX_CLASSES = 100_000
MANY_IMAGES = 20_000  # opening fewer takes too little time to be worth an estimate
PIXEL_THRESHOLD = 1.5  # shares a little over 1 are sloppy; beyond this they are in other units

BAD_ROW = Reason(
    "not a YOLO row", "write `class x y width height` or a polygon (pose rows need their dataset YAML)"
)
PIXELS = Reason("pixel values where YOLO text needs 0 to 1", "divide them by the image's width and height")
NEGATIVE = Reason("negative width or height", "mend that row")
NO_LABEL = Reason("no label file")
BOM = Reason("a byte-order mark")
DECIMAL_COMMA = Reason("decimal commas")
FLOAT_CLASS = Reason("a class with a decimal point")
SIXTH_COLUMN = Reason("a sixth column")
UPPER_SUFFIX = Reason("the suffix .TXT")
POINTS = Reason("polygons or keypoints")
MIXED_ROWS = Reason("box rows and polygon rows in one file")
JUST_OUTSIDE = Reason("a value just outside 0 to 1, which costs the whole image")
FAR_OUTSIDE = Reason("a value over 1% outside 0 to 1, which costs the whole image")
WHOLE_FILE_QUIRKS = (MIXED_ROWS, JUST_OUTSIDE, FAR_OUTSIDE)  # for YOLOv5 and `ultralytics`
HULL_NOTE = "{:,} labels are polygons or rotated boxes: each counts as its upright hull (first: {})"


def read_file(path: Path, options: ReadOptions) -> Dataset:
    return read_yolo(str(path), read_image_list(path), options, _class_names(path.parent, []))


def read_folder(folder: Folder, options: ReadOptions) -> Dataset | None:
    if folder.images_have_text:
        images = folder.images
        places = {each: label_folders(each) for each in {image[: image.rfind("/") + 1] for image in images}}
        own = {place + stem(image) for image in images for place in places[image[: image.rfind("/") + 1]]}
        labels = [label for label in folder.labels if label[: -len(".txt")] in own]
    else:  # other text may be what the labels were converted from
        labels = folder.training(folder.labels)
        labels = [label for label in labels if LABEL_FOLDER.fullmatch(os.path.dirname(label))] or labels
        images = _images_of(labels)
    if not images:
        return None
    notes = unread_notes(folder.path, folder.labels, labels)
    names = _class_names(folder.path, folder.texts)
    return read_yolo(str(folder.path), images, options, names, do_exist=folder.images_have_text).noting(notes)


def _images_of(labels: list[str]) -> list[str]:
    """For a folder of labels alone: each one's image in the matching `images` folder, or else itself."""
    images: dict[str, str] = {}
    for folder in {os.path.dirname(label) for label in labels}:
        found = LABEL_FOLDER.fullmatch(Path(folder).absolute().as_posix())
        for twin in [f"{found[1]}{name}{found[2]}" for name in ("images", "JPEGImages")] if found else []:
            for image in filter(is_image, walk(Path(twin))):
                images[f"{folder}/{Path(image).stem}"] = image
    return [images.get(label[: -len(".txt")], label) for label in labels]


def _class_names(folder: Path, texts: list[str]) -> Sequence[str]:
    beside = [Path(text) for text in texts if text.endswith("/classes.txt")]
    files = [*beside, *folder.glob("classes.txt"), *folder.glob("obj.names")]
    return read_lines(files[0]) if files else ()


def read_yolo(
    source: str,
    images: Sequence[str],
    options: ReadOptions,
    class_names: Sequence[str] = (),
    *,
    keypoints: bool = False,
    do_exist: bool = False,
) -> Dataset:
    """Read each image's label file.

    With `keypoints`, long rows are a box and its points, not a polygon. `do_exist` is for images that come
    from a folder's listing.
    """
    if (
        options.image_sizes
        and options.samples_sizes
        and len(images) > MANY_IMAGES
        and (do_exist or all_exist(images))
    ):
        unsized = read_yolo(
            source, images, replace(options, image_sizes=False), class_names, keypoints=keypoints
        )
        if sampled := with_sampled_sizes(unsized, images, options):
            return sampled
    read = partial(
        _read_batch, image_sizes=options.image_sizes, keypoints=keypoints, folders=options.label_folders
    )
    with any_image_size() if options.image_sizes else nullcontext():
        dataset = gather(source, in_batches(read, images, options.progress), images.__getitem__)
    # Each batch names its classes by number from 0, so pooling them keeps the numbers.
    names = (*class_names, *dataset.boxes.class_names[len(class_names) :])
    boxes, skipped = replace(dataset.boxes, class_names=names), _with_formats_named(dataset.skipped)
    outlines = [dataset.quirks[POINTS]] if POINTS in dataset.quirks and not keypoints else []
    notes = [HULL_NOTE.format(tally.count, tally.first) for tally in outlines]
    return replace(dataset, boxes=boxes, skipped=skipped, is_yolo_text=True).noting(notes)


def _with_formats_named(skipped: Tallies) -> Tallies:
    """Rows that are not YOLO's may be another format's."""
    named = Tallies()
    for reason, tally in skipped.items():
        other = foreign_format(tally.first.rpartition(":")[0]) if reason in (BAD_ROW, PIXELS) else None
        named.add(other.reason if other else reason, tally.count, tally.first)
    return named


def _read_batch(
    images: Sequence[str], image_sizes: bool, keypoints: bool, folders: LabelFolders | None
) -> Batch:
    skipped, quirks, unlabelled = Tallies(), Tallies(), Tallies()
    paths, texts = zip(*map(LabelFinder(folders).read, images))
    unlabelled.add_where(NO_LABEL, np.array([text is None for text in texts]), paths.__getitem__)
    quirks.add_where(UPPER_SUFFIX, np.array([path[-1] == "T" for path in paths]), paths.__getitem__)
    sizes_px = image_sizes_px(images) if image_sizes else np.ones((2, len(images)))
    table = _Table.of(paths, [text or b"" for text in texts], quirks)
    boxes = table.boxes(sizes_px, keypoints, skipped, quirks)
    names = tuple(f"class {number}" for number in range(boxes.class_index.max(initial=-1) + 1))
    return Batch(replace(boxes, class_names=names), len(images), skipped, quirks, unlabelled)


@dataclass(frozen=True)
class _Table:
    """Many files' numbers, parsed in one call. Rows are the lines that hold something."""

    paths: Sequence[str]
    numbers: Array  # NaN for a word
    row_start: Array  # into `numbers`
    row_length: Array
    row_file: Array
    row_line: Array
    float_class: Array

    @classmethod
    def of(cls, paths: Sequence[str], texts: list[bytes], quirks: Tallies) -> _Table:
        joined = b"\n".join([b"", *texts, b"\n\n"])
        for reason, odd, plain in ((BOM, codecs.BOM_UTF8, b""), (DECIMAL_COMMA, b",", b".")):
            if odd[:1] in joined:
                quirks.add_where(reason, np.array([odd in text for text in texts]), paths.__getitem__)
                texts = [text.replace(odd, plain) for text in texts]
                joined = joined.replace(odd, plain)
        if b"\r" in joined:
            texts = [text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for text in texts]
            joined = b"\n".join([b"", *texts, b"\n\n"])

        data = np.frombuffer(joined, np.uint8)
        blank = data <= ord(" ")
        word_start = np.flatnonzero(blank[:-1] > blank[1:]) + 1
        line_start = np.flatnonzero(data == ord("\n"))
        first_word = word_start.searchsorted(line_start)
        words = np.diff(first_word)
        lines = np.flatnonzero(words)
        file_start = np.cumsum([0, *(len(text) + 1 for text in texts)])
        file_line = line_start.searchsorted(file_start)
        row_file = np.repeat(np.arange(len(texts)), np.diff(lines.searchsorted(file_line)))
        at = word_start[first_word[lines]]
        return cls(
            paths=paths,
            numbers=_numbers(np.maximum(data, ord(" ")), word_start),
            row_start=first_word[lines],
            row_length=words[lines],
            row_file=row_file,
            row_line=lines - file_line[row_file] + 1,
            float_class=(data[at + 1] == ord(".")) | (~blank[at + 1] & (data[at + 2] == ord("."))),
        )

    def place(self, row: int) -> str:
        return f"{self.paths[self.row_file[row]]}:{self.row_line[row]}"

    def boxes(self, image_wh_px: Array, keypoints: bool, skipped: Tallies, quirks: Tallies) -> Boxes:
        columns = self.numbers.take(self.row_start + np.arange(5)[:, None], mode="clip")
        label, centre, size = columns[0], columns[1:3], columns[3:]
        xywh, polygon = columns[1:], (self.row_length > 6) & (not keypoints)
        with np.errstate(all="ignore"):
            corners = np.vstack([centre - size / 2, centre + size / 2])
            if polygon.any():
                corners[:, polygon] = self._enclosing(polygon)
                columns[1:, polygon] = corners[:, polygon]
                hull = corners[:, polygon]
                xywh = xywh.copy()
                xywh[:, polygon] = np.vstack([(hull[:2] + hull[2:]) / 2, hull[2:] - hull[:2]])
            low, high = xywh.min(axis=0), xywh.max(axis=0).astype(np.float32)  # as the trainers hold it
            bad = ~((label >= 0) & (label < MAX_CLASSES) & (label == label.round()))
        bad |= (self.row_length < 5) | (polygon & (self.row_length % 2 == 0)) | np.isnan(corners).any(axis=0)
        quirks.add_where(SIXTH_COLUMN, (self.row_length == 6) & ~bad, self.place)
        quirks.add_where(POINTS, (self.row_length > 6) & ~bad, self.place)
        quirks.add_where(FLOAT_CLASS, self.float_class & ~bad, self.place)
        if polygon.any():
            beside_polygon = np.isin(self.row_file, self.row_file[polygon])
            quirks.add_where(MIXED_ROWS, (self.row_length == 5) & beside_polygon, self.place)
        is_far = (low < -0.01) | (high > 1.01)
        quirks.add_where(FAR_OUTSIDE, is_far & ~bad, self.place)
        quirks.add_where(JUST_OUTSIDE, ((low < 0) | (high > 1)) & ~is_far & ~bad, self.place)
        rows = Rows(corners, self.row_file, np.where(bad, 0, label).astype(np.intp), image_wh_px, self.place)
        faults = [
            (BAD_ROW, bad),
            (PIXELS, columns[1:].max(axis=0) > PIXEL_THRESHOLD),
            (NEGATIVE, (np.minimum(*size) < 0) & ~polygon),
        ]
        return rows.checked((), skipped, faults)

    def _enclosing(self, polygon: Array) -> Array:
        points = (self.row_length[polygon] - 1) // 2
        first = points.cumsum() - points
        x_at = np.repeat(self.row_start[polygon] + 1 - 2 * first, points) + 2 * np.arange(points.sum())
        xy = self.numbers[np.array([x_at, x_at + 1])]
        return np.vstack([np.minimum.reduceat(xy, first, axis=1), np.maximum.reduceat(xy, first, axis=1)])


def _numbers(text: Array, word_start: Array) -> Array:
    """As one JSON list, which reads faster than NumPy's text. `text` starts and ends with a space."""
    listed = text.copy()
    listed[word_start[1:] - 1], listed[0], listed[-1] = ord(","), ord("["), ord("]")
    try:
        values: Sequence[object] = msgspec.json.decode(listed.data, type=list[float])
    except msgspec.DecodeError:  # a word, or a number such as .5
        values = text.tobytes().split()
    return as_numbers(values or [math.nan])
