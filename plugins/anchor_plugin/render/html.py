"""A result as one offline page, or as its main picture. This needs the `report` extra."""

import io
import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from anchor_adapters.labels.dataset import Dataset
from anchor_core import Array, Pair, Resize
from anchor_core.fitting.cluster import best_quality
from anchor_plugin.render import figures
from anchor_plugin.render.as_text import printable
from anchor_plugin.render.scene import scene_of
from anchor_plugin.results import Result, Verdict

MOST_CLASSES = 100
THUMBNAIL_PX, CONTEXT, MOST_TRIES = 260, 1.6, 500


def plot_bytes(result: Result, file_format: str) -> bytes:
    scene = scene_of(result)
    draw = figures.elbow_figure if scene.iou_by_k else figures.sizes_figure
    return figures.as_bytes(draw(scene), file_format)


def page_text(result: Result, worst_images: int = 0, command: str = "") -> str:
    scene, worst = scene_of(result), None
    if worst_images and isinstance(result, Verdict):
        anchors = [pair for level in result.levels for pair in level.anchors_px]
        worst = worst_boxes(result.datasets, result.resize, anchors, worst_images)
    measured = [each for each in scene.sets if each.measure]
    worst_first = measured[0].measure.class_iou if measured and measured[0].measure else {}
    classes = list(dict.fromkeys([*worst_first, *scene.class_counts]))
    drawings = [
        ("elbow", figures.elbow_figure, scene.iou_by_k),
        ("inputs", figures.inputs_figure, scene.coverage),
        ("sizes", figures.sizes_figure, scene.wh_px.size or scene.sets),
        ("cells", figures.cells_figure, scene.sets),
        ("quality", figures.quality_figure, scene.wh_px.size and scene.sets),
    ]
    environment = jinja2.Environment(autoescape=True, loader=jinja2.FileSystemLoader(Path(__file__).parent))
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    pictures = {name: figures.as_bytes(draw(scene)) for name, draw, is_wanted in drawings if is_wanted}
    content = {"scene": scene, "pictures": pictures, "measured": measured, "classes": classes[:MOST_CLASSES]}
    page = environment.get_template("page.html").render(
        content, hidden_classes=len(classes[MOST_CLASSES:]), worst=worst, command=command
    )
    return printable(page)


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
                name = boxes.class_names[boxes.class_index[box]]
                yield f"{name}, IoU {iou:.2f}, {os.path.basename(path)}", picture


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
