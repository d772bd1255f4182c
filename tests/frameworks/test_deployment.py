import os
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from frameworks.mm import FIVE, flat, runner, small_config, stock
from frameworks.sweeping import generators, kind_of, stock_configs
from frameworks.test_ultralytics import model_yamls
from support import ROOT, module, put


@pytest.mark.parametrize("name", ["faster_rcnn", "retinanet"])
def test_torchvision_settings_build_our_anchors(drawn, name):
    levels = anchor_plugin.check(stock(FIVE[name]), data=drawn / "train.json").levels
    real = eval(
        anchor_plugin.export(levels, "torchvision"), vars(module("torchvision.models.detection.anchor_utils"))
    )
    sizes = [
        side for corners in real.cell_anchors for side in (corners[:, 2:] - corners[:, :2]).flatten().tolist()
    ]
    assert sizes == pytest.approx(flat(levels), abs=1.001)  # it rounds each corner


def test_a_yolov5_checkpoint_gives_its_buffer_not_its_yaml(drawn, run):
    config = ROOT / "examples/yolov5/model.yaml"
    model = module("yolov5.models.yolo").DetectionModel(str(config)).half()
    module("torch").save({"model": model, "ema": None, "best_fitness": np.zeros(1)}, "same.pt")
    model.model[-1].anchors[0, 0, 0] = 0.5
    module("torch").save({"model": None, "ema": model}, "other.pt")
    assert anchor_plugin.show("same.pt") == anchor_plugin.show(config)
    assert anchor_plugin.show("other.pt")[0].anchors_px[0] == (4, 13)
    assert [run("review", config, name).status for name in ("same.pt", "other.pt")] == [0, 1]

    Path("same.pt").rename("yolov5s.pt")
    assert anchor_plugin.check("yolov5s.pt", data=drawn / "train.json").config.name == "yolov5s.yaml"
    Path("other.pt").replace("yolov5s.pt")
    assert "has other anchors than" in run("check", "yolov5s.pt", "--data", drawn / "train.json").err

    module("ultralytics").YOLO(ROOT / "examples/anchor-free/model.yaml").save("free.pt")
    assert "is anchor-free" in run("show", "free.pt").err


@pytest.mark.parametrize(
    ("options", "zoom", "later_s", "is_refused"),
    [
        ("cfg: model.yaml", 2, 60, True),
        (r"cfg: C:\yolov5\model.yaml", 2, 60, True),
        ("cfg: ''\nweights: model.pt", 2, 60, True),
        ("cfg: model.yaml", 1, 60, False),
        ("cfg: model.yaml", 2, -60, False),
        ("cfg: other.yaml\nweights: model.pt", 2, 60, False),
        ("cfg: [", 2, 60, False),
    ],
)
def test_a_yaml_is_not_exported_once_its_run_has_other_anchors(run, options, zoom, later_s, is_refused):
    config = put("model.yaml", (ROOT / "examples/yolov5/model.yaml").read_text())
    model = module("yolov5.models.yolo").DetectionModel(str(config)).half()
    model.model[-1].anchors *= zoom
    put("runs/train/exp/opt.yaml", options)
    weights = put("runs/train/exp/weights/last.pt", "")
    assert run("show", config, "--as", "list").status == 0
    module("torch").save({"model": model}, weights)
    os.utime(weights, (0, config.stat().st_mtime + later_s))
    exported, shown = run("show", config, "--as", "list"), run("show", config)
    assert (exported.status, bool(exported.out)) == ((2, False) if is_refused else (0, True))
    assert shown.status == 0 and (str(weights) in shown.out) == is_refused


@pytest.mark.parametrize("name", ["retinanet", "yolov5"])
def test_an_mmdetection_checkpoint_with_and_without_our_record(drawn, run, name):
    plain, hooked = small_config(name, drawn, "plain.py"), small_config(name, drawn, "hooked.py")
    anchor_plugin.hook(hooked)
    runner(plain, "plain").train()
    runner(hooked, "hooked").train()
    assert anchor_plugin.show("plain/iter_2.pth") == anchor_plugin.show(plain)
    assert (
        anchor_plugin.show("hooked/iter_2.pth")
        == anchor_plugin.show("hooked/hooked.py")
        != anchor_plugin.show(plain)
    )
    pairs = [(plain, "plain"), (plain, "hooked"), (hooked, "hooked"), ("hooked/hooked.py", "hooked")]
    assert [run("review", config, f"{folder}/iter_2.pth").status for config, folder in pairs] == [0, 1, 0, 0]


def test_stock_configs_give_no_finding(request):
    configs = [(path, config) for path, config in stock_configs("mmdet", "mmyolo") if generators(config)]
    if not request.config.getoption("--full-sweep"):
        configs = {kind_of(config): (path, config) for path, config in configs}.values()
    paths = (
        [path for path, _ in configs]
        + model_yamls("yolov5", "models")
        + model_yamls("ultralytics", "cfg/models")
    )
    findings = [finding for path in paths for finding in anchor_plugin.review(path, path).findings]
    assert [finding for finding in findings if finding.kind not in ("no data", "no anchors")] == []
