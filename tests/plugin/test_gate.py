"""`review --base`: which files it reads, what it compares them with, and what it runs."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.darknet.data import DataFile
from gating import BROKEN_CFG, BROKEN_RCNN, BROKEN_YAML, CFG, QUIET, RCNN, YAML, commit, failures
from support import blob, git, module, put, put_coco

MARK = "import os\nos.mkdir('ran')\n"
UNRELATED = {
    "setup.cfg": "[metadata]\nname = 1\n",
    "cloud.cfg": "[network]\nport = 1\n[region]\nname = north\n",
    "app.ini": "[yolo]\nconfidence = 1\n",
    "notes.txt": "Step 1: set these.\n[yolo]\nanchors = 10,13\n_base_ = 'a.py'\n",
    "README.md": CFG,
    "old.cfg.bak": BROKEN_CFG,
    "hydra.yaml": "backbone:\n  name: resnet18\nhead:\n  anchors: [1, 2]\n",
    "pose.yaml": "head: [[0, 1], [1, 2]]\n",
    "chart.yaml": "head: {{ .Values.head }}\n{{- if 1 }}\n",
    "jobs.yml": "train:\n  script: [run 1]\n---\nb: !Ref c\n",
    "python2.py": "print 'model 1'\n",
    "vision.py": MARK
    + "anchor_generator = AnchorGenerator(1)\nmodel = R(anchor_generator=anchor_generator)\n",
    "head.py": "class Head:\n    def f(self, anchor_generator=dict(type='AnchorGenerator')):\n"
    "        model = 1\n",
    "classifier.py": "model = dict(type='ImageClassifier', depth=18)\n",
    "segmenter.py": "_base_ = 'mmseg::a/b.py'\nlr = 1\n",
}


@pytest.fixture(autouse=True)
def needs_mmengine():
    module("mmengine")


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    put(name, text.replace(old, new))


def test_unrelated_files_stay_quiet(run):
    commit()
    for name, text in UNRELATED.items():
        put(name, text)
    git("add", ".")
    assert run("review", "--base", "HEAD")[:2] == QUIET
    commit()
    for name in UNRELATED:
        edit(name, "1", "2")
    assert run("review", "--base", "HEAD")[:2] == QUIET
    assert not Path("ran").exists()


UNREAD = {
    "utf-16.cfg": (CFG, CFG.encode("utf-16")),
    "utf-16.yaml": (YAML, YAML.encode("utf-16-be")),
    "utf-32.py": (RCNN, RCNN.encode("utf-32")),
    "huge.cfg": (CFG, "#" * 2**21 + "\n" + BROKEN_CFG),
    "heads.cfg": (CFG, CFG.replace("[yolo]", "[yolov]")),
    "key.yaml": (YAML, YAML.replace("head:", "heads:")),
    "syntax.yaml": (YAML, YAML.replace("anchors]]", "anchors]")),
    "inline.yaml": (YAML, YAML.replace("anchors]]", "[[1, 2]]]]")),
    "syntax.py": (RCNN, RCNN + "x = ("),
    "type.py": (RCNN, RCNN.replace("'AnchorGenerator'", "'AnchorGenerater'")),
    "script.py": (RCNN, RCNN + MARK),
    "yolo.conf": (CFG, BROKEN_CFG),
    "LOUD.CFG": (CFG, BROKEN_CFG),
}


@pytest.mark.parametrize("is_new", [False, True])
def test_what_may_be_a_config_and_was_not_read_fails_by_name_unless_excluded(run, is_new):
    for name, (old, _) in {} if is_new else UNREAD.items():
        put(f"nets/{name}", old)
    commit()
    for name, (_, new) in UNREAD.items():
        put(f"nets/{name}", new)
    os.symlink("nowhere.cfg", "nets/link.cfg")
    git("add", ".")
    expected = {f"nets/{name}": True for name in [*UNREAD, "link.cfg"]}
    assert failures(run) == expected
    assert "give --exclude nets/utf-16.cfg" in run("review", "--base", "HEAD").said
    assert failures(run, "--exclude", "*.py", "--exclude", ".\\nets\\LOUD.CFG").keys() == {
        name for name in expected if not name.endswith((".py", ".CFG"))
    }
    assert run("review", "--base", "HEAD", "--exclude", "nets/")[:2] == QUIET
    assert not Path("ran").exists()


def test_an_edit_that_leaves_no_sign_of_a_config(run):
    texts = {"a.cfg": CFG, "a.yaml": YAML, "a.py": RCNN}
    for name, text in {**texts, "child.py": "_base_ = 'b.py'\n", "b.py": RCNN, "gone.cfg": CFG}.items():
        put(name, text)
    commit()
    for name in texts:
        put(name, "")
    edit("b.py", "rpn_head", "_rpn_head")
    edit("b.py", "anchor_generator=dict(\n            type='AnchorGenerator',", "x=dict(")
    os.remove("gone.cfg")
    assert failures(run) == dict.fromkeys([*texts, "b.py", "child.py"], True)


def test_an_untracked_config_counts_but_an_ignored_or_installed_one_does_not(run):
    put(".gitignore", "runs\n")
    commit()
    for name in ("new.cfg", "runs/a.cfg", "env/site-packages/a.cfg"):
        put(name, BROKEN_CFG)
    assert failures(run) == {"new.cfg": True}


def test_comments_alone_pass_whatever_is_wrong_with_the_file(run):
    texts = {"a.cfg": BROKEN_CFG, "a.yaml": BROKEN_YAML, "a.py": BROKEN_RCNN, "syntax.py": RCNN + "x = (\n"}
    texts |= {"uninstalled.py": "_base_ = 'mmdet3d::a/b.py'\n", "wide.cfg": CFG}
    for before, after in [("", ""), ("# Why.\n\n", "# And why not.\n")]:
        for name, text in texts.items():
            put(name, (before + text + after).encode("utf-16" if name == "wide.cfg" else "utf-8"))
        if not before:
            commit()
    assert failures(run) == dict.fromkeys(texts, False)
    assert run("review", put("old.cfg", BROKEN_CFG), "a.cfg").status == 0
    edit("a.cfg", "batch=2", "batch=4")
    assert failures(run)["a.cfg"]


def test_a_new_byte_order_mark_fails_where_it_stops_the_trainer(run):
    texts = {"a.cfg": CFG, "a.yaml": YAML, "a.py": RCNN}
    for name, text in texts.items():
        put(name, text)
    commit()
    for name, text in texts.items():
        put(name, "\ufeff" + text)
    assert failures(run) == {"a.cfg": True, "a.yaml": False, "a.py": True}


def test_a_hash_in_a_string_hides_no_edit(run):
    one_line = json.dumps({"name": "try #1", **module("yaml").safe_load(YAML)})
    put("a.yaml", one_line)
    commit()
    edit("a.yaml", ", 33, 23", "")
    assert failures(run) == {"a.yaml": True}


def test_only_the_branchs_own_edits_are_reviewed(run):
    put("theirs.cfg", BROKEN_CFG), put("ours.cfg", CFG)
    commit()
    git("branch", "work")
    put("theirs.cfg", CFG)
    commit()
    git("checkout", "-q", "work")
    edit("ours.cfg", "batch=2", "batch=4")
    commit()
    assert failures(run, base="main") == {"ours.cfg": False}
    git("checkout", "-q", "--orphan", "apart")
    commit()
    ran = run("review", "--base", "main")
    assert ran.status == 2 and "no commit in common" in ran.err


def test_an_old_fault_excuses_only_itself(run):
    flawed = {"mask.cfg": CFG.replace("0,1,2", "1,2,3"), "lists.cfg": CFG.replace("10,13", "11,13", 1)}
    flawed["idle.py"] = RCNN + "anchors = [1]\n"
    for name, text in flawed.items():
        put(name, text)
    commit()
    for name, text in flawed.items():
        put(name, text.replace("batch=2", "batch=4").replace("lr=0.002", "lr=0.001"))
    assert failures(run) == dict.fromkeys(flawed, False)
    edit("mask.cfg", "6,7,8", "6,7,7")
    put("lists.cfg", flawed["lists.cfg"].replace("16,30", "17,30", 1))
    edit("idle.py", "anchors = [1]", "anchors = [2]")
    assert failures(run) == dict.fromkeys(flawed, True)


def test_each_option_goes_to_the_configs_that_take_it(example):
    example("yolov5")
    texts = {"a.cfg": CFG, "a.py": RCNN, "model.yaml": YAML, "odd.yaml": YAML.replace("Conv, [8", "Odd, [8")}
    texts["sized.yaml"] = "# anchor-plugin: fitted for imgsz 320\n" + YAML
    commit()
    for name, text in texts.items():
        put(name, text)
    options = {
        "imgsz": 192,
        "resize": "letterbox",
        "hyp": put("hyp.yaml", "scale: 0.2"),
        "strides": [4, 8, 16],
    }
    options["cfg_options"] = ["model.rpn_head.anchor_generator.ratios=[1]"]
    put("a.py", RCNN.replace("ratios=[0.5, 1.0, 2.0]", "ratios=list([0.5, 1.0, 2.0])"))
    reviews = {each.name: each for each in anchor_plugin.review_since("HEAD", **options)}
    assert {name: each.failed for name, each in reviews.items()} == dict.fromkeys(texts, False)
    sizings = {"a.cfg": "letterboxed", "model.yaml": "192", "sized.yaml": "320"}
    assert all(words in reviews[name].new.sizing for name, words in sizings.items())
    assert [reviews[name].new.levels[0].stride_px for name in ("model.yaml", "odd.yaml")] == [8, 4]
    assert reviews["a.py"].new.levels[0].anchors_px == ((32, 32),)


@pytest.mark.parametrize(
    "line",
    [
        "a.cfg x.weights",
        "a.cfg obj.data",
        "a.cfg images/train/000.jpg",
        "images/train/000.jpg a.cfg",
        "a.cfg setup.cfg",
        "a.yaml data.yaml",
        "a.py script.py",
        "a.cfg a.cfg --imgsz 192",
        "a.cfg a.cfg --exclude a.cfg",
        "a.yaml a.yaml --strides 8,16",
        "a.yaml a.yaml --hyp data.yaml",
        "a.py a.py --cfg-options scales",
        "a.py a.py --cfg-options model.rpn_head.anchor_generator.ratio=1",
        "--base HEAD --hyp nope.yaml",
        "--base HEAD --data nope",
        "--base HEAD a.yaml --hyp data.yaml",
        "--base HEAD setup.cfg",
        "--base HEAD nope.cfg",
    ],
)
def test_a_usage_error_is_never_a_verdict(example, run, line):
    example("darknet"), example("yolov5")
    texts = {
        "a.cfg": CFG,
        "a.yaml": YAML,
        "a.py": RCNN,
        "x.weights": "",
        "setup.cfg": "[a]",
        "script.py": MARK,
    }
    for name, text in texts.items():
        put(name, text)
    commit()
    ran = run("review", *line.split())
    assert (ran.status, ran.out) == (2, "") and ran.err.startswith("anchor-plugin: ")


def test_the_size_in_one_versions_comment_holds_for_both(example):
    example("yolov5")
    backup = anchor_plugin.patch("model.yaml", imgsz=192).backup
    for review in (
        anchor_plugin.review(backup, "model.yaml"),
        anchor_plugin.review("model.yaml", backup, imgsz=640),
    ):
        assert "scaled to 192" in review.old.sizing and "scaled to 192" in review.new.sizing
    assert review.conclusion == "Clearly worse."
    commit()
    edit("model.yaml", "imgsz 192", "imgsz 1280")
    assert [each.conclusion for each in anchor_plugin.review_since("HEAD")] == ["Clearly worse."]


@pytest.mark.parametrize(
    ("name", "config", "spec"),
    [
        ("darknet", "small.cfg", "obj.data"),
        ("yolov5", "model.yaml", "data.yaml"),
        ("mmdet", "child.py", "set.py"),
    ],
)
def test_a_config_is_reviewed_when_its_dataset_spec_changes(example, run, name, config, spec):
    example(name)
    if name == "mmdet":
        os.rename("my_faster_rcnn.py", "set.py"), put("child.py", "_base_ = 'set.py'\n")
    anchor_plugin.patch(config)
    for copy in ("same", "tall"):
        shutil.copytree("images/train", f"images/{copy}"), shutil.copytree("labels/train", f"labels/{copy}")
        put(f"{copy}.txt", Path("train.txt").read_text().replace("/train/", f"/{copy}/"))
    shutil.copy("train.json", "same.json"), put_coco("tall.json", blob(40, 400, 200), name="word")
    rng = np.random.default_rng(0)
    for path in sorted(Path("labels/tall").iterdir()):
        rows = rng.uniform([0.2, 0.07, 0.7], [0.8, 0.1, 0.9], (3, 3))
        put(path, "".join(f"0 {x:.3f} 0.5 {w:.3f} {h:.3f}\n" for x, w, h in rows))
        shutil.copy(path, "images/tall")
    commit()
    text = Path(spec).read_text()
    put(spec, "# A comment.\n" + text)
    assert not any(failures(run).values())
    for split, fails in [("same", False), ("tall", True), ("absent", True)]:
        put(spec, text.replace("train.", f"{split}.").replace("/train", f"/{split}"))
        assert failures(run)[config] == fails, split


def test_a_config_is_reviewed_when_its_hyp_file_changes(example, run):
    example("yolov5")
    put("hyp.yaml", "lr0: 0.01\n"), put("a.cfg", CFG)
    commit()
    put("hyp.yaml", "lr0: 0.02\n")
    assert run("review", "--base", "HEAD")[:2] == QUIET
    assert failures(run, "--hyp", "hyp.yaml") == {"model.yaml": False}
    put("hyp.yaml", "lr0: 0.01\nanchors: 3\n")
    assert failures(run, "--hyp", "hyp.yaml") == {"model.yaml": True}


def test_bases_of_any_kind_and_links_are_followed(example, run):
    example("darknet")
    anchor_plugin.patch("small.cfg", output="fitted.cfg")
    os.symlink("fitted.cfg", "current.cfg")
    put("neck.json", '{"outs": 5}'), put("gone.py", RCNN), put("orphan.py", "_base_ = 'gone.py'\n")
    put("a.py", "_base_ = 'neck.json'\n" + RCNN.replace("num_outs=5", "num_outs={{_base_.outs}}"))
    put("lazy/base.py", RCNN)
    put("lazy/b.py", "from mmengine.config import read_base\nwith read_base():\n    from .base import *\n")
    commit()
    os.remove("current.cfg"), os.symlink("small.cfg", "current.cfg"), os.remove("gone.py")
    put("neck.json", '{"outs": 4}'), put("lazy/base.py", BROKEN_RCNN)
    assert failures(run) == dict.fromkeys(
        ["a.py", "current.cfg", "lazy/b.py", "lazy/base.py", "orphan.py"], True
    )


def test_an_edit_cannot_pass_by_making_the_fit_unknowable(example, run):
    example("mmdet")
    commit()
    edit("faster_rcnn_base.py", "'RandomFlip'", "'MyZoom'")
    assert failures(run)["my_faster_rcnn.py"]
    assert not failures(run, "--skip-transform", "MyZoom")["my_faster_rcnn.py"]


def test_a_fine_head_left_with_no_small_anchor_is_doubted_without_data():
    large = CFG.replace("10,13,  16,30,  33,23", "40,44,  36,50,  50,36")
    review = anchor_plugin.review(put("old.cfg", CFG), put("new.cfg", large))
    assert not review.new.fit and review.conclusion.startswith("Doubtful")
    assert "is left with no small anchor" in review.text()


PROGRAMS = [
    MARK,
    "open('ran', 'w').close()\n",
    "def main():\n    open('ran', 'w').close()\nmain()\n",
    "model = dict(type='A')\nx = open('ran', 'w').close()\nif __name__ == '__main__':\n    pass\n",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_is_run_on_no_route(example, run, program):
    example("mmdet")
    commit()
    put("train_script.py", program), put("a.py", "_base_ = ['my_faster_rcnn.py', 'train_script.py']\n")
    put("b.py", "from mmengine.config import read_base\nwith read_base():\n    from .train_script import *\n")
    lines = [f"{command} train_script.py" for command in ("check", "show", "hook", "fit")]
    for line in [*lines, "show a.py", "show b.py", "check my_faster_rcnn.py --data train_script.py"]:
        ran = run(*line.split())
        assert ran.status == 2 and "train_script.py" in ran.err and "was not run" in ran.err, line
    assert failures(run)["a.py"]
    assert not Path("ran").exists()


def test_a_dataset_class_is_not_imported(example, run):
    example("mmdet")
    (
        put("mine.py", MARK),
        put("a.py", "_base_ = 'my_faster_rcnn.py'\ncustom_imports = dict(imports=['mine'])\n"),
    )
    put("a.py", Path("a.py").read_text() + "train_dataloader = dict(dataset=dict(type='Mine'))\n")
    commit()
    put("a.py", Path("a.py").read_text() + "lr = 1\n")
    ran = run("review", "--base", "HEAD")
    assert ran.status == 0 and "only running its code would read its Mine: give the labels" in ran.said
    assert not Path("ran").exists()


def test_configs_that_share_a_dataset_read_it_once(example, monkeypatch):
    example("darknet")
    cfg = Path("small.cfg").read_text()
    for number in range(3):
        put(f"{number}.cfg", cfg)
    commit()
    for number in range(3):
        edit(f"{number}.cfg", "373,326", f"37{number},326")
    reads, real = [], DataFile.read
    monkeypatch.setattr(DataFile, "read", lambda *given: (reads.append(given), real(*given))[1])
    assert [bool(review.new.fit) for review in anchor_plugin.review_since("HEAD")] == [True] * 3
    assert len(reads) == 1
