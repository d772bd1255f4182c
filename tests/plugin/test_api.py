import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_plugin import AnchorError, check, fit, patch, review, show, sweep
from anchor_plugin.command.arguments import COMMANDS
from anchor_plugin.options import EXPECTED
from anchor_plugin.ultralytics import register
from support import ROOT, blob, put

PUBLIC = [getattr(anchor_plugin, name) for name in anchor_plugin.__all__]
FUNCTIONS = [each for each in (*PUBLIC, register) if inspect.isfunction(each)]
FREE = ROOT / "examples/anchor-free/model.yaml"


@pytest.fixture(autouse=True)
def darknet_example(example):
    example("darknet")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_keyword_is_named_typed_and_checked(function):
    assert function.__doc__
    for each in inspect.signature(function).parameters.values():
        assert each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL) and each.annotation is not each.empty
        assert each.name in EXPECTED or each.kind != each.KEYWORD_ONLY


@pytest.mark.parametrize("function", [check, fit, register])
def test_each_keyword_is_documented(function):
    keywords = [p.name for p in inspect.signature(function).parameters.values() if p.kind == p.KEYWORD_ONLY]
    assert set(keywords) <= set(re.findall(r"^\s+(\w+): ", function.__doc__, re.MULTILINE))


@pytest.mark.parametrize("command", COMMANDS)
def test_keywords_mirror_the_options(command):
    _, *arguments = COMMANDS[command]
    options = {flags[-1].lstrip("-").replace("-", "_") for flags, _ in arguments}
    outputs = {
        "verbose",
        "json",
        "report",
        "plot",
        "worst_images",
        "as",
        "format",
        "files",
        "base",
        "exclude",
    }
    parameters = set(inspect.signature(getattr(anchor_plugin, command)).parameters)
    assert options - outputs == parameters - {"old", "new"}


def test_every_name_in_the_manual_is_public():
    table = (ROOT / "docs/commands.md").read_text().split("| Function | Returns |")[1]
    names = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)[(`]", row.split("|")[1])}
    assert {"check", "tile", "run"} <= names <= set(dir(anchor_plugin))
    assert not hasattr(anchor_plugin, "nope")


@pytest.mark.parametrize(
    "options",
    [
        {"k": "6"},
        {"k": 6.0},
        {"k": True},
        {"force": "no"},
        {"seed": -1},
        {"data": 3},
        {"data": ["obj.data", None]},
        {"strides": "8,16,32"},
        {"cfg_options": "a=b"},
        {"resize": "keep-ratio"},
        {"assign": ["size"]},
        {"objective": "ratio"},
        {"num_scales": 2},
        {"hyp": "hyp.yaml"},
        {"output": 1},
    ],
    ids=str,
)
def test_a_wrong_or_idle_keyword_is_refused_by_name_and_nothing_is_written(options):
    with pytest.raises(AnchorError, match=next(iter(options)).replace("_", ".")):
        patch("small.cfg", **options)
    assert not list(Path().glob("*.bak"))


@pytest.mark.parametrize(
    "call",
    [
        lambda: show(preset="yolov3", strides=[8]),
        lambda: check(FREE, data="obj.data", k=6),
        lambda: fit("obj.data", strides=[8, 16]),
        lambda: fit("obj.data", num_ratios=2),
        lambda: fit("obj.data", family="scales-ratios", objective="ratio"),
        lambda: fit("obj.data", family="scales-ratios", k=3),
        lambda: fit(blob(9, 9), resize="stretch"),
        lambda: review("small.cfg", put("a.pth"), data="obj.data"),
        lambda: review("small.cfg", "small.cfg", hyp="a.yaml"),
        lambda: anchor_plugin.write_report(fit(blob(9, 9)), "a.html", worst_images=2),
    ],
)
def test_an_option_that_would_do_nothing(call):
    with pytest.raises(AnchorError, match=r"not apply|applies only"):
        call()


def test_numpy_numbers_tuples_and_none_are_taken():
    verdict = check("small.cfg", k=np.int64(9), data=(Path("obj.data"),), strides=None)
    assert verdict.to_dict() == check("small.cfg").to_dict()


def test_results_have_a_short_repr_and_the_commands_text(run):
    for words, result in {
        ("check", "small.cfg"): check("small.cfg"),
        ("check", FREE, "--data", "obj.data"): check(FREE, data="obj.data"),
        ("fit", "obj.data"): fit("obj.data"),
        ("fit", "obj.data", "-k", "2-4"): sweep("obj.data", range(2, 5)),
        ("review", "small.cfg", "small.cfg"): review("small.cfg", "small.cfg"),
    }.items():
        assert len(repr(result).replace(str(ROOT), "")) < 70
        assert run(*words).out == result.text() + "\n"
    assert patch("small.cfg").text().endswith("\nWrote small.cfg; the old file is small.cfg.bak")


def test_the_callbacks_can_be_the_first_import():
    subprocess.run([sys.executable, "-c", "from anchor_plugin.ultralytics import register"], check=True)
