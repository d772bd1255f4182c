import subprocess
import sys

import pytest

import anchor_plugin
from support import ROOT, shared


@pytest.mark.parametrize(
    ("name", "parts", "images", "boxes", "training_images"),
    [
        ("bccd_voc", ["BCCD/Annotations"], 364, 4888, 205),
        ("roadsigns_yolo_split", ["train", "val", "test"], 500, 522, 350),
        ("chess3d_yolo_polygons", ["train", "valid", "test"], 84, 2660, 64),
        ("rbc_coco", ["train", "valid", "test"], 240, 5638, 210),
    ],
)
def test_counts(name, parts, images, boxes, training_images):
    folder = shared(f"data/datasets/{name}")
    data = anchor_plugin.fit([folder / part for part in parts]).data
    assert (data.images, data.boxes + sum(tally.count for tally in data.skipped.values())) == (images, boxes)
    known_flaws = {"bccd_voc": {"zero size": 2}, "chess3d_yolo_polygons": {"duplicate": 2}}
    assert {reason.what: tally.count for reason, tally in data.skipped.items()} == known_flaws.get(name, {})
    assert anchor_plugin.fit(folder).data.images == training_images


@pytest.mark.parametrize("name", ["coco_val2017", "bccd", "gtsdb"])
def test_every_format_gives_the_same_anchors(name):
    table = shared(f"data/boxes/{name}.csv.gz")
    subprocess.run([sys.executable, shared("tools/lay_out.py"), table, "set", "--voc"], check=True)
    formats = ["set/obj.data", "set/labels", "set/Annotations", "set/coco.json"]
    cfg = ROOT / "examples/darknet/small.cfg"
    for resize in ("stretch", "letterbox"):
        assert len({anchor_plugin.fit(data, resize=resize).anchors for data in formats}) == 1
        assert len({anchor_plugin.check(cfg, data=d, resize=resize, force=True).levels for d in formats}) == 1
