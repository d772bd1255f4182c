import json
import shlex
from pathlib import Path

import pytest
import yaml

import anchor_plugin
from support import ROOT, git, module, put, shared

CFG = (ROOT / "examples/darknet/small.cfg").read_text()
REGION = CFG.split("[yolo]")[0] + "[region]\nanchors = 1,2, 3,4, 9,9\nnum=3\nclasses=2\n"
YAML = (ROOT / "examples/yolov5/model.yaml").read_text()
ANCHOR_FREE = (ROOT / "examples/anchor-free/model.yaml").read_text()
RCNN = "_base_ = 'my_faster_rcnn.py'\n"
ROWS = "[[(10, 13)], [(30, 61)], [(116, 90)]]"
MMYOLO = f"""anchors = {ROWS}
model = dict(type='YOLODetector', bbox_head=dict(type='YOLOv5Head', head_module=dict(num_base_priors=1),
    prior_generator=dict(type='mmdet.YOLOAnchorGenerator', base_sizes=anchors, strides=[8, 16, 32])))
"""


def generator(settings):
    return RCNN + f"model = dict(rpn_head=dict(anchor_generator=dict({settings})))\n"


FAULTS = {
    "cfg filters": (CFG, CFG.replace("filters=21", "filters=24", 1), "needs filters=21"),
    "cfg num": (CFG, CFG.replace("num=9", "num=6", 1), "num=6 needs 12"),
    "cfg mask": (CFG, CFG.replace("6,7,8", "7,8,9"), "use 0 to 8"),
    "cfg unused": (CFG, CFG.replace("0,1,2", "1,2,3"), "no mask has anchor 0 (10x13)"),
    "cfg lists": (CFG, CFG.replace("10,13", "11,13", 1), "lists differ"),
    "cfg order": (
        CFG,
        CFG.replace("6,7,8", "x").replace("0,1,2", "6,7,8").replace("= x", "= 0,1,2"),
        "wrong order",
    ),
    "cfg pixels": (
        REGION,
        REGION.replace("1,2, 3,4, 9,9", "32,64, 96,128, 288,288"),
        "pixel values stand where",
    ),
    "cfg idle": (CFG, CFG + "anchors = 1,2\n", "second `anchors` has no effect"),
    "cfg size": (CFG, CFG.replace("width=416", "width=300"), "use a multiple of 32"),
    "yaml rows": (YAML, YAML.replace(", 33,23", ""), "the same number of w,h pairs"),
    "yaml levels": (YAML, YAML.replace("  - [30,61", "#"), "needs as many rows"),
    "yaml order": (YAML, YAML.replace("[10, 7, 4]", "[7, 10, 4]"), "wrong order"),
    "yaml cells": (
        YAML,
        YAML.split("  - [10")[0] + "  - [1,2, 2,4, 4,3]\n" * 3 + YAML.split("32\n\n", 1)[1],
        "grid units",
    ),
    "yaml idle": (YAML, "anchors: [[1, 2]]\n" + YAML, "new.yaml:1: this `anchors` has no effect"),
    "yaml anchor-free": (ANCHOR_FREE, ANCHOR_FREE + "anchors: 3\n", "does nothing"),
    "py count": (
        MMYOLO,
        MMYOLO.replace(")]", "), (50, 50)]", 3),
        "`num_base_priors` is 1, but each level has 2",
    ),
    "py uneven": (MMYOLO, MMYOLO.replace("(30, 61)", "(30, 61), (62, 45)"), "needs equal counts"),
    "py order": (MMYOLO, MMYOLO.replace("[8, 16, 32]", "[32, 16, 8]"), "wrong order"),
    "py misspelt": (RCNN, generator("ratio=[1, 2]"), "takes no `ratio`: write `ratios`"),
    "py levels": (RCNN, generator("strides=[4, 8, 16, 32]"), "4 strides, but the neck's `num_outs` is 5"),
    "py pixels": (RCNN, generator("scales=[32, 64, 128]"), "pixel values stand where"),
    "py both forms": (RCNN, generator("octave_base_scale=4, scales_per_octave=3"), "set the other to None"),
    "py variable": (
        MMYOLO,
        f"_base_ = 'old.py'\nanchors = {ROWS.replace('13', '9')}\n",
        "new.py:2: this variable has no",
    ),
    "py discarded": (
        RCNN,
        generator("scales=[4]") + "model = dict()\n",
        "new.py:2: this `scales` has no effect",
    ),
    "py misplaced": (
        RCNN,
        generator("scales=[4]").replace("rpn_head", "bbox_head"),
        "use model.rpn_head.anchor_generator",
    ),
    "py syntax": (RCNN, RCNN + "model = dict(", "SyntaxError"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_faults_are_caught_without_data(run, case):
    (old, new, message), suffix = FAULTS[case], case.split()[0]
    for path in (ROOT / "examples/mmdet").glob("*rcnn*.py"):
        put(path.name, path.read_bytes())
    paths = put(f"old.{suffix}", old), put(f"new.{suffix}", new)
    assert run("review", paths[0], paths[0]).status == 0
    ran = run("review", *paths)
    assert (ran.status, ran.out.splitlines()[-1]) == (1, "  Broken.")
    assert message in ran.said


@pytest.mark.parametrize(
    ("name", "config"), [("darknet", "small.cfg"), ("yolov5", "model.yaml"), ("mmdet", "my_faster_rcnn.py")]
)
def test_our_own_edit_is_fine_its_reversal_is_worse_and_a_new_count_is_noted(example, run, name, config):
    example(name)
    better = anchor_plugin.patch(config, output="better" + Path(config).suffix).written
    forward = anchor_plugin.review(config, better)
    assert (forward.conclusion, forward.findings) == ("Fine.", ())
    assert forward.new.fit.score > forward.old.fit.score + 0.1
    assert anchor_plugin.review(better, config).conclusion == "Clearly worse."
    anchor_plugin.patch(config, output=better, **({"num_ratios": 2} if name == "mmdet" else {"k": 6}))
    ran = run("review", config, better)
    assert ran.status == 0 and "pretrained heads and decoders no longer fit" in ran.said
    assert max(map(len, ran.out.splitlines())) < 80


@pytest.mark.parametrize(
    ("framework", "name"),
    [("darknet", "small.cfg"), ("yolov5", "model.yaml"), ("mmdet", "my_faster_rcnn.py")],
)
def test_a_backup_is_read_as_the_config_it_was(example, framework, name):
    example(framework)
    verdict = anchor_plugin.patch(name)
    assert anchor_plugin.review(verdict.backup, name).old.levels == verdict.proposal.present.levels
    assert anchor_plugin.review(name, verdict.backup).conclusion == "Clearly worse."


@pytest.mark.parametrize("old", ["notes.md", "obj.data", "images", "hyp.yaml", "typo.yaml", "a.weights"])
def test_an_old_file_that_is_no_config_is_an_error(example, run, old):
    example("darknet")
    put("notes.md", "Words"), put("hyp.yaml", "lr0: 0.01"), put("a.weights")
    ran = run("review", old, "small.cfg")
    assert (ran.status, ran.out) == (2, "")
    assert old in ran.err


def test_mending_a_broken_config_passes_and_says_what_was_not_compared(example, run):
    example("darknet")
    ran = run("review", put("old.cfg", Path("small.cfg").read_text().replace("10,13", "10 13")), "small.cfg")
    assert ran.status == 0
    assert "nothing to compare with: old.cfg:" in ran.said


def test_a_new_input_size_is_noticed(example, run):
    example("darknet")
    anchor_plugin.patch("small.cfg")
    ran = run("review", "small.cfg", put("new.cfg", Path("small.cfg").read_text().replace("=416", "=128")))
    assert ran.status == 1 and ran.out.count("(unchanged)") == 3
    assert "+ stretched to 128x128" in ran.out and "the match score falls" in ran.out


def test_sound_stock_cfgs_give_no_finding():
    found = {}
    for path in shared("data/darknet-cfg").glob("*.cfg"):
        kinds = {finding.kind for finding in anchor_plugin.review(path, path).findings} - {"no data"}
        if kinds:
            found[path.stem] = kinds
    padded = [p.stem for p in shared("data/darknet-cfg").glob("*.cfg") if "\nletter_box=1" in p.read_text()]
    assert found == {
        **{name: {"fork"} for name in (*padded, "yolo9000", "yolov3-openimages")},  # mosaic, or a key twice
        **{name: {"unused"} for name in ("yolov4-tiny", "yolov3-tiny-prn", "enet-coco")},
        **{name: {"unreadable"} for name in ("cspx-p7-mish", "cspx-p7-mish_hp")},
        "resnet152_trident": {"lists"},
    }


def test_an_old_flaw_does_not_fail_an_unrelated_edit():
    flawed = FAULTS["cfg unused"][1]
    review = anchor_plugin.review(put("a.cfg", flawed), put("b.cfg", flawed.replace("batch=2", "batch=4")))
    assert not review.failed and "(as before)" in review.to_dict()["findings"][0]["message"]


def test_markdown_keeps_users_text_as_text(run):
    name = "`a` @all <b>|[x](y).cfg"
    out = run("review", put("old.cfg", CFG), put(name, FAULTS["cfg unused"][1]), "--format", "markdown").out
    assert out.startswith(f"### `` {name} ``\n\n**Broken.**\n")
    assert "| stride 8 | ` 10x13 16x30 33x23 ` | ` 16x30 33x23 30x61 ` |" in out
    assert all("``" in line for line in out.splitlines() if "@all" in line)


@pytest.fixture
def repository(example):
    module("mmengine")
    example("mmdet")
    put("net.cfg", CFG)
    put("same.cfg", CFG)
    put("setup.cfg", "[x]\n")
    put("models/m.yaml", YAML)
    put("tool.py", "import os\nmodel = dict(type='AnchorGenerator')\nos.mkdir('ran')\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        git(*words)


def test_against_git_every_affected_config_and_nothing_else_is_run(repository, run):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    words = shlex.split(hook["entry"])[1:]
    assert run(*words)[:2] == (0, "No detector config changed.\n")
    for name in ("setup.cfg", "tool.py", "train_with_hook.py", "models/m.yaml"):
        put(name, Path(name).read_text() + "# edited\n")
    put("net.cfg", FAULTS["cfg filters"][1])
    put("faster_rcnn_base.py", Path("faster_rcnn_base.py").read_text().replace("scales=[8]", "scales=[16]"))
    put("added.cfg", CFG)
    git("add", "added.cfg")
    ran = run(*words, "--json")
    reviews = {each["config"]: each for each in json.loads(ran.out)["reviews"]}
    assert list(reviews) == [
        "added.cfg",
        "faster_rcnn_base.py",
        "models/m.yaml",
        "my_faster_rcnn.py",
        "net.cfg",
    ]
    assert (ran.status, [name for name in reviews if reviews[name]["failed"]]) == (
        1,
        ["my_faster_rcnn.py", "net.cfg"],
    )
    child = reviews["my_faster_rcnn.py"]
    assert [child[side]["levels"][0]["anchors"][1] for side in ("before", "after")] == [[32, 32], [64, 64]]
    assert "was not run" in run(*words, "tool.py").err
    assert not Path("ran").exists() and not Path("with_hook.py").exists()


def test_against_git_from_a_subfolder_and_with_bad_revisions(repository, run, monkeypatch):
    put("my_faster_rcnn.py", RCNN.replace("my_faster_rcnn", "faster_rcnn_base") + "model = dict(\n")
    monkeypatch.chdir("models")
    assert "../my_faster_rcnn.py:2: mmengine cannot load it" in run("review", "--base", "HEAD").said
    assert run("review", "--base", "HEAD", "m.yaml").status == 0
    assert [run("review", f"--base={name}").status for name in ("nope", "--output=x")] == [2, 2]


def test_a_repositorys_first_commit_is_reviewed(run):
    put("net.cfg", CFG)
    git("init", "-q")
    git("add", ".")
    assert run("review", "--base", "HEAD").status == 0
    put("net.cfg", CFG.replace("mask = 0,1,2", "mask = 0,1"))
    assert run("review", "--base", "HEAD").said.endswith("Broken.")


@pytest.mark.parametrize("name", ["net.cfg", "models/m.yaml", "my_faster_rcnn.py"])
def test_a_renamed_config_is_compared_with_its_old_self(repository, name):
    new = Path("moved", "renamed" + Path(name).suffix)
    put(new, Path(name).read_text().replace("faster_rcnn_base", "../faster_rcnn_base"))
    expected = anchor_plugin.show(name)
    git("rm", "-q", name)
    git("add", "moved")
    [review] = anchor_plugin.review_since("HEAD")
    assert (review.name, review.old.levels) == (str(new), expected)


def test_the_assumed_input_size_is_shown(example, run):
    example("yolov5")
    assert "long side scaled to 640 (--imgsz)" in run("review", "model.yaml", "model.yaml").said
