"""The configs that MMDetection 3.x and MMYOLO ship."""

import pytest

import anchor_plugin
from frameworks.mm import flat, sizes_of, stock
from frameworks.sweeping import built, generators, resolved, stock_configs, sweep


def test_stock_configs(drawn, request):
    configs = stock_configs("mmdet", "mmyolo")
    assert sum(bool(generators(config)) for _, config in configs) >= 600
    sweep(configs, drawn / "train.json", in_full=request.config.getoption("--full-sweep"))


def test_an_installed_config_gets_a_child(drawn):
    name = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
    old = stock(name).read_bytes()
    verdict = anchor_plugin.patch(name, data=drawn / "train.json")
    assert verdict.written.read_text().startswith(f"_base_ = {name!r}\n")
    assert anchor_plugin.show(verdict.written) == verdict.levels
    assert stock(name).read_bytes() == old


def test_presets_equal_the_stock_configs():
    for preset, name in (
        ("ssd300", "ssd/ssd300_coco.py"),
        ("yolov3", "yolo/yolov3_d53_8xb8-320-273e_coco.py"),
    ):
        [generator] = generators(resolved(stock(f"mmdet::{name}"))).values()
        assert sizes_of(built(generator)) == pytest.approx(flat(anchor_plugin.show(preset=preset)), abs=0.01)
