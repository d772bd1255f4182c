"""Stock configs, each inherited by a small user file."""

import collections
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.mmdet.tree import at, kind, walk
from anchor_plugin import AnchorError
from frameworks.mm import flat, sizes_of, stock
from support import module, put

MODELLED = {"MaxIoUAssigner", "ApproxMaxIoUAssigner", "ATSSAssigner", "GridAssigner"}
GENERATOR_KEYS = {"scales", "octave_base_scale", "ratios", "base_sizes", "min_sizes", "max_sizes"}


def resolved(path):
    return module("mmengine").Config.fromfile(str(path), import_custom_modules=False).to_dict()


def stock_configs():
    for package in ("mmdet", "mmyolo"):
        root = stock(f"{package}::.")
        for path in sorted(root.rglob("*.py")):
            try:
                config = resolved(path)
            except Exception:
                continue  # needs another package, or is broken upstream
            if "_base_" not in path.parts and kind(config.get("model")):
                yield path, config


def generators(config):
    return {path: node for path, node in walk(config["model"]) if kind(node).endswith("AnchorGenerator")}


def kind_of(config):
    """What makes a config a case of its own."""
    found = generators(config)
    forms = [(path, kind(at(config["model"], path[:-1])), *sorted(node)) for path, node in found.items()]
    steps = {kind(node) for _, node in walk(config.get("train_dataloader")) if "pipeline" not in node}
    return str(
        (forms, sorted(step for step in steps if any(w in step for w in ("Res", "Crop", "Mos", "Br", "Al"))))
    )


def outcome(path, config, data):
    user = put("user.py", f"_base_ = {str(path)!r}\n")
    found = generators(config)
    try:
        verdict = anchor_plugin.patch(user, data=data, force=True)
    except AnchorError as error:
        reason = str(error).removeprefix("user.py: ")
        if not found:
            assert "anchor-free" in reason or "Detectron2" in reason
            return "told that it has no anchors"
        assert "we do not model" in reason and "Assigner" in reason
        assert not any(name in reason for name in MODELLED)
        return reason
    assert verdict.change and not verdict.notes
    new = resolved(user)
    for key_path, generator in generators(new).items():
        if "teacher" in str(key_path):
            continue
        if "square" in key_path[-1]:
            approx = at(new["model"], key_path[:-1])["approx_anchor_generator"]
            assert generator["scales"] == [approx["octave_base_scale"]]
        else:
            real = module("mmdet.registry").TASK_UTILS.build({**generator, "type": kind(generator)})
            assert sizes_of(real) == pytest.approx(flat(verdict.levels), abs=0.01)
        found[key_path].update({key: generator[key] for key in GENERATOR_KEYS & set(generator)})
    assert new == config
    assert not anchor_plugin.patch(user, data=data, force=True).change
    Path("user.py.bak").unlink()
    return "patched"


def test_stock_configs(drawn, request):
    module("mmdet.models")
    configs = list(stock_configs())
    assert sum(bool(generators(config)) for _, config in configs) >= 600
    if not request.config.getoption("--full-sweep"):
        configs = {kind_of(config): (path, config) for path, config in configs}.values()
    outcomes, failures = collections.Counter(), []
    for path, config in configs:
        try:
            outcomes[outcome(path, config, drawn / "train.json")] += 1
        except AssertionError as error:
            failures.append(f"{path.name}: {error!s:.300}")
    print(*(f"{count:5} {what}" for what, count in outcomes.most_common()), sep="\n")
    assert not failures, "\n".join(failures)


def test_an_installed_config_gets_a_child(drawn):
    name = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
    old = stock(name).read_bytes()
    verdict = anchor_plugin.patch(stock(name), data=drawn / "train.json")
    assert verdict.written.read_text().startswith(f"_base_ = {name!r}\n")
    assert anchor_plugin.show(verdict.written) == verdict.levels
    assert stock(name).read_bytes() == old


def test_presets_equal_the_stock_configs():
    for preset, name in (
        ("ssd300", "ssd/ssd300_coco.py"),
        ("yolov3", "yolo/yolov3_d53_8xb8-320-273e_coco.py"),
    ):
        [generator] = generators(resolved(stock(f"mmdet::{name}"))).values()
        real = module("mmdet.registry").TASK_UTILS.build(generator)
        assert sizes_of(real) == pytest.approx(flat(anchor_plugin.show(preset=preset)), abs=0.01)
