"""The configs that MMDetection 2.x ships."""

import json
import subprocess
from importlib.util import find_spec

import pytest

import anchor_plugin
from frameworks.mm import flat, real_boxes, stock
from frameworks.sweeping import generators, resolved, stock_configs, sweep
from support import ROOT, missing

TWINS = {
    "faster_rcnn/faster_rcnn_r50_fpn_1x_coco.py": "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
    "retinanet/retinanet_r50_fpn_1x_coco.py": "retinanet/retinanet_r50_fpn_1x_coco.py",
    "ssd/ssd300_coco.py": "ssd/ssd300_coco.py",
    "yolo/yolov3_d53_mstrain-608_273e_coco.py": "yolo/yolov3_d53_8xb8-ms-608-273e_coco.py",
}


def test_stock_configs(request):
    assert not find_spec("mmengine")
    configs = [(path, config) for path, config in stock_configs("mmdet") if generators(config)]
    assert len(configs) == 515
    in_full = request.config.getoption("--full-sweep")
    outcomes = sweep(configs, real_boxes("coco_val2017", 100), in_full=in_full)
    assert outcomes["patched"] >= (0.97 * len(configs) if in_full else 20)


@pytest.mark.parametrize(("old", "new"), TWINS.items())
def test_twins_get_the_same_anchors(old, new):
    data, python = real_boxes("coco_val2017", 400), ROOT / ".venv-frameworks/bin/python"
    if not python.exists():
        missing("MMDetection 3.x in .venv-frameworks; tests/run installs it")
    script = (
        "import sys, anchor_plugin\n"
        "verdict = anchor_plugin.check(sys.argv[1], data=sys.argv[2], force=True)\n"
        "print([side for level in verdict.levels for pair in level.anchors_px for side in pair])"
    )
    theirs = json.loads(subprocess.check_output([python, "-c", script, f"mmdet::{new}", data]))
    verdict = anchor_plugin.check(f"mmdet::{old}", data=data, force=True)
    print(f"{old}: {max(abs(a / b - 1) for a, b in zip(flat(verdict.levels), theirs)):.1%}")
    assert verdict.change and flat(verdict.levels) == pytest.approx(theirs, rel=0.03)


def test_an_installed_config_gets_a_child_that_mmcv_loads(drawn):
    name = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
    old = stock(name).read_bytes()
    verdict = anchor_plugin.patch(name, data=drawn / "train.json")
    assert resolved(verdict.written)["model"]["backbone"]["depth"] == 18
    assert anchor_plugin.show(verdict.written) == verdict.levels
    assert stock(name).read_bytes() == old
