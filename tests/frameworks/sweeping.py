"""Stock configs, each inherited by a small user file."""

import collections
import copy
import functools
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.mmdet.tree import at, kind, walk
from anchor_adapters.mmdet.version2 import has_old_mmcv
from anchor_plugin import AnchorError
from frameworks.mm import flat, sizes_of, stock
from support import module, put

MODELLED = {"MaxIoUAssigner", "ApproxMaxIoUAssigner", "ATSSAssigner", "GridAssigner"}
GENERATOR_KEYS = {"scales", "octave_base_scale", "ratios", "base_sizes", "min_sizes", "max_sizes"}


def resolved(path):
    library = module("mmcv" if has_old_mmcv() else "mmengine")
    return library.Config.fromfile(str(path), import_custom_modules=False).to_dict()


def built(generator):
    settings = {**generator, "type": kind(generator)}
    if has_old_mmcv():
        return module("mmdet.core").build_prior_generator(settings)
    module("mmdet.models")
    return module("mmdet.registry").TASK_UTILS.build(settings)


@functools.cache  # loading them takes minutes
def stock_configs(*packages):
    configs = []
    for package in packages:
        root = stock(f"{package}::.")
        for path in sorted(root.rglob("*.py")):
            try:
                config = resolved(path)
            except Exception:
                continue  # needs another package, or is broken upstream
            if "_base_" not in path.parts and kind(config.get("model")):
                configs.append((path, config))
    return configs


def generators(config):
    return {path: node for path, node in walk(config["model"]) if kind(node).endswith("AnchorGenerator")}


def kind_of(config):
    """What makes a config a case of its own."""
    found = generators(config)
    forms = [(path, kind(at(config["model"], path[:-1])), *sorted(node)) for path, node in found.items()]
    data = config.get("train_dataloader") or config.get("data", {}).get("train")
    steps = {kind(node) + node.get("multiscale_mode", "") for _, node in walk(data) if "pipeline" not in node}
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
        assert "we do not model" in reason and "Assigner" in reason, reason
        assert not any(name in reason for name in MODELLED)
        return reason
    assert verdict.change and not verdict.notes, verdict.text()
    new = resolved(user)
    for key_path, generator in generators(new).items():
        if "teacher" in str(key_path):
            continue
        if "square" in key_path[-1]:
            approx = at(new["model"], key_path[:-1])["approx_anchor_generator"]
            assert generator["scales"] == [approx["octave_base_scale"]]
        else:
            assert sizes_of(built(generator)) == pytest.approx(flat(verdict.levels), abs=0.01)
        found[key_path].update({key: generator[key] for key in GENERATOR_KEYS & set(generator)})
    assert new == config
    assert not anchor_plugin.patch(user, data=data, force=True).change
    Path("user.py.bak").unlink()
    return "patched"


def sweep(configs, data, *, in_full):
    """How many had each outcome."""
    if not in_full:
        configs = {kind_of(config): (path, config) for path, config in configs}.values()
    outcomes, failures = collections.Counter(), []
    for path, config in configs:
        try:
            outcomes[outcome(path, copy.deepcopy(config), data)] += 1
        except AssertionError as error:
            failures.append(f"{path.name}: {error!s:.300}")
    print(*(f"{count:5} {what}" for what, count in outcomes.most_common()), sep="\n")
    assert not failures, "\n".join(failures)
    return outcomes
