"""Test data, and the outside things that some tests need."""

import contextlib
import csv
import functools
import gzip
import importlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anchor_core.anchors.family import Recipe
from anchor_core.boxes import Boxes, snap_shares
from anchor_core.judging.evaluate import propose
from anchor_core.judging.policy import POLICY
from anchor_core.judging.sample import Sample

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(relative):
    if not SHARED.is_dir():
        missing("../shared, a folder of outside datasets and configs that is not part of this project")
    return SHARED / relative


def program(name):
    return shutil.which(name) or missing(f"the `{name}` program")


def module(name):
    with contextlib.suppress(ImportError):
        found = importlib.import_module(name)
        if found.__spec__.origin:  # our own tests/mmdet and tests/ultralytics import as empty packages
            return found
    return missing(f"{name}; tests/run installs it if it finds micromamba, mamba or conda")


@functools.cache
def table(name):
    """Columns: image_w, image_h, w, h, flag, image number. Only boxes with positive sides."""
    numbers = {}
    with gzip.open(shared(f"data/boxes/{name}.csv.gz"), "rt") as file:
        rows = [
            [
                *(row[key] for key in ("image_w", "image_h", "w", "h", "flag")),
                numbers.setdefault(row["image"], len(numbers)),
            ]
            for row in csv.DictReader(file)
        ]
    rows = np.array(rows, float)
    return rows[(rows[:, 2:4] > 0).all(axis=1)]


def table_boxes(name):
    rows = table(name)
    rows = rows[rows[:, 4] == 0].T
    return _centred(rows[2:4] / rows[:2], rows[5].astype(int), rows[:2])


def boxes_of(sizes_px, side_px=416, per_image=4):
    """Boxes on square images of the network's own size."""
    wh_px = np.array(sizes_px, float).T
    return _centred(wh_px / side_px, np.arange(wh_px.shape[1]) // per_image, np.full(wh_px.shape, side_px))


def _centred(wh_share, image_index, image_wh_px):
    centres = np.full(wh_share.shape, 0.5, "f4")
    return Boxes(
        snap_shares(wh_share), centres, image_index, 0 * image_index, ("a",), image_wh_px.astype("f4")
    )


def blob(w_px, h_px, count=800, spread=0.15, seed=0):
    return np.array([w_px, h_px]) * np.exp(np.random.default_rng(seed).normal(0, spread, (count, 2)))


def put(path, content=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def put_image(path, wh_px=(200, 100), **options):
    Image.new("L", wh_px).save(put(path), **options)


def put_coco(path, sizes_px, image_wh_px=(640, 480), per_image=4, name="thing"):
    images = range(-(-len(sizes_px) // per_image))
    coco = {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": image_wh_px[0], "height": image_wh_px[1]}
            for n in images
        ],
        "annotations": [
            {"id": n, "image_id": n // per_image, "category_id": 1, "bbox": [n % per_image, 0, w, h]}
            for n, (w, h) in enumerate(np.asarray(sizes_px).tolist())
        ],
        "categories": [{"id": 1, "name": name}],
    }
    return put(path, json.dumps(coco))


def sizes_px(dataset):
    """A dataset's boxes in their images' pixels, sorted."""
    boxes = dataset.boxes
    return sorted(map(tuple, (boxes.wh_share * boxes.image_wh_px).T.astype(float).round(1).tolist()))


def skipped(dataset):
    return {
        reason.what.split(" (")[0]: (tally.count, tally.first) for reason, tally in dataset.skipped.items()
    }


def judged(detector, boxes, force=False, **recipe):
    """A proposal and the policy's decision on it, without a config."""
    proposal = propose(detector, Sample.of(boxes), Recipe(**recipe))
    return proposal, POLICY.decide(proposal, force=force)


def git(*words):
    subprocess.run(
        [program("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True
    )
