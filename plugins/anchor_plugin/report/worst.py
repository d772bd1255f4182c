"""The worst-served boxes, on their own images."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from anchor_adapters.labels.dataset import Dataset
from anchor_core.cluster import best_quality
from anchor_core.geometry import Array, Pair
from anchor_core.resize import Resize

THUMBNAIL_PX, CONTEXT, MOST_TRIES = 260, 1.6, 500


def worst_boxes(
    datasets: Sequence[Dataset], resize: Resize, anchors: Sequence[Pair], count: int
) -> list[tuple[str, bytes]]:
    """A caption and a JPEG for each, one an image. Images that do not open are passed over."""
    return list(islice(_thumbnails(datasets, resize, anchors), count))


def _thumbnails(
    datasets: Sequence[Dataset], resize: Resize, anchors: Sequence[Pair]
) -> Iterator[tuple[str, bytes]]:
    ranked = []
    for number, dataset in enumerate(datasets):
        iou = best_quality(anchors, resize.plain_px(dataset.boxes), "iou")
        ranked += [(iou[box], number, box) for box in np.argsort(iou, kind="stable")[:MOST_TRIES]]
    seen = set()
    for iou, number, box in sorted(ranked):
        boxes = datasets[number].boxes
        path = datasets[number].image_path(int(boxes.image_index[box]))
        if path not in seen:
            seen.add(path)
            with suppress(OSError, ValueError, Image.DecompressionBombError):
                picture = _thumbnail(path, boxes.centre_share[:, box], boxes.wh_share[:, box])
                yield (
                    f"{boxes.class_names[boxes.class_index[box]]}, IoU {iou:.2f}, {os.path.basename(path)}",
                    picture,
                )


def _thumbnail(path: str, centre_share: Array, wh_share: Array) -> bytes:
    with Image.open(path) as stored:
        image = (ImageOps.exif_transpose(stored) or stored).convert("RGB")
    (x, y), wh_px = centre_share * image.size, wh_share * image.size
    half_px = max(CONTEXT * wh_px.max() / 2, 32)
    window = (round(x - half_px), round(y - half_px), round(x + half_px), round(y + half_px))
    picture = image.crop(window).resize((THUMBNAIL_PX, THUMBNAIL_PX))
    corners = THUMBNAIL_PX / 2 * (1 + np.hstack([-wh_px, wh_px]) / (2 * half_px))
    ImageDraw.Draw(picture).rectangle((corners + np.array([-2, -2, 2, 2])).tolist(), outline="red", width=2)
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG")
    return buffer.getvalue()
