import ast
import json
import re
import sys
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters import registry
from anchor_adapters.labels import formats
from anchor_adapters.labels.formats import coco
from anchor_core import Level
from support import ROOT, git, put

LAYERS = {"core": "anchor_core", "adapters": "anchor_adapters", "plugins": "anchor_plugin"}
ADAPTERS = [entry.framework.split(".")[1] for entry in registry.FRAMEWORKS]
TOY = "heads: 2  # mine\nlabels: train.json\ntoy_priors: [[[10, 13], [33, 23]], [[62, 45], [59, 119]]]\n"


def sources(*layers):
    return [path for layer in layers for path in sorted((ROOT / layer).rglob("*.py"))]


def imported(path):
    """Every dotted name that a file imports, at any depth."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    packages = list(LAYERS.values())
    for depth, layer in enumerate(LAYERS):
        for path in sources(layer):
            assert not {name.split(".")[0] for name in imported(path)} & set(packages[depth + 1 :]), path


def test_the_core_has_only_numpy_and_no_files_flags_or_messages():
    allowed = "__future__ abc collections dataclasses enum functools itertools math typing numpy anchor_core"
    for path in sources("core"):
        assert {name.split(".")[0] for name in imported(path)} <= set(allowed.split()), path
        assert not re.search(r"\b(print|open)\(|raise AnchorError|[ `\"]--[a-z]", path.read_text()), path


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_only_the_registry_and_its_public_package_name_an_adapter(adapter):
    homes = [ROOT / "adapters/anchor_adapters" / adapter, ROOT / "plugins/anchor_plugin" / adapter]
    name = f"anchor_adapters.{adapter}"
    naming = [
        path.name
        for path in sources(*LAYERS)
        if not any(home in path.parents for home in homes)
        and (name in path.read_text() or any(each.startswith(name) for each in imported(path)))
    ]
    assert naming == ["registry.py"]


@pytest.fixture
def toy(example, monkeypatch):
    example("yolov5")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setattr(registry, "FRAMEWORKS", [*registry.FRAMEWORKS, registry.Entry("toy:Toy", (".yaml",))])
    yield put("toy.yaml", TOY)
    sys.modules.pop("toy", None)


def test_a_new_framework_is_one_file_and_one_line(toy, run):
    assert anchor_plugin.show(toy) == (Level(8, ((10, 13), (33, 23))), Level(16, ((62, 45), (59, 119))))
    assert len(anchor_plugin.show("model.yaml")) == 3  # the suffix's other framework still gets its own
    assert run("check", toy).status == 1
    assert "--hyp does not apply to toy configs" in run("check", toy, "--hyp", "x").err

    verdict = anchor_plugin.patch(toy)
    assert toy.read_text().startswith(TOY.split("[")[0]) and anchor_plugin.show(toy) == verdict.levels
    assert run("check", toy).status == 0
    assert anchor_plugin.review(verdict.backup, toy).conclusion == "Fine."
    assert anchor_plugin.review(toy, verdict.backup).conclusion == "Clearly worse."


def test_a_new_frameworks_faults_reach_both_review_and_check(toy, run):
    anchor_plugin.patch(toy)
    for words in (["init", "-q"], ["add", "toy.yaml"], ["commit", "-qm", "All"]):
        git(*words)
    put(toy, toy.read_text().replace("heads: 2", "heads: 3"))
    for ran in (run("review", "--base", "HEAD"), run("check", toy)):
        assert ran.status == 1 and "toy.yaml:1: count the rows" in ran.said


def test_a_new_label_format_is_one_module(example, monkeypatch):
    class Wrapped:
        @staticmethod
        def read_file(path, options):
            return coco.read_coco(Path(json.loads(path.read_text())["see"]), options)

    example("darknet")
    monkeypatch.setattr(formats, "FORMATS", [Wrapped, *formats.FORMATS])
    assert anchor_plugin.fit(put("a.wrapped", '{"see": "train.json"}')).data.boxes == 320
