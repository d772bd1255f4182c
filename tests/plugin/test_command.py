import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import anchor_plugin
from anchor_plugin.render import progress
from support import ROOT, blob, program, put, put_coco


@pytest.fixture(autouse=True)
def darknet_example(example):
    example("darknet")


def test_json(run):
    shown = json.loads(run("show", "small.cfg", "--json").out)
    assert shown["levels"][0] == {"stride": 8, "anchors": [[10, 13], [16, 30], [33, 23]]}
    fitted = json.loads(run("fit", "train.json", "-k", "4", "--imgsz", "640x384", "--json").out)
    assert len(fitted["anchors"]) == 4 and 0.6 < fitted["mean_iou"] < 1
    patched = json.loads(run("patch", "small.cfg", "--json").out)
    assert (patched["change"], patched["written"], patched["before"]["levels"]) == (
        True,
        "small.cfg",
        shown["levels"],
    )
    assert patched["after"]["levels"] == json.loads(run("show", "small.cfg", "--json").out)["levels"]


def test_the_verdict_fits_80_columns_and_ends_in_its_sentence(run):
    text = run("check", "small.cfg", "--verbose").out
    assert max(map(len, text.splitlines())) < 80
    assert "(low) " in text and "mean IoU of line" in text
    assert text.split("\n\n")[-1].startswith("Change the anchors: ")


def test_pooling(run):
    put_coco("more.json", blob(30, 30, 100), name="word")
    verdict = json.loads(run("check", "small.cfg", "--data", "obj.data", "--data", "more.json", "--json").out)
    assert (verdict["data"]["boxes"], verdict["data"]["images"]) == (420, 65)
    assert sorted(verdict["before"]["class_iou"]) == ["line", "word"]


def test_the_textbook_recipe_is_the_same_in_fit_and_patch(run):
    recipe = ["--algorithm", "kmeans", "--assign", "area", "--json"]
    fitted = json.loads(run("fit", "obj.data", "--imgsz", "416", "--resize", "stretch", *recipe).out)[
        "anchors"
    ]
    run("patch", "small.cfg", "--force", *recipe)
    levels = json.loads(run("show", "small.cfg", "--json").out)["levels"]
    written = [side for level in levels for pair in level["anchors"] for side in pair]
    assert sorted(written) == pytest.approx(sorted(side for pair in fitted for side in pair), abs=0.51)


def test_users_text_cannot_drive_the_terminal(run):
    put("obj.names", "\x1b[2Jword\n[red]line\x07\n")
    text = run("check", "small.cfg", "--verbose").out
    assert "\\x1b[2Jword" in text and "[red]line\\x07" in text and "\x1b" not in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "nope.cfg"], "nope.cfg: No such file"),
        (["check", "obj.data"], "is a dataset"),
        (["check", "images/train/000.jpg"], "not plain text"),
        (["check", "small.cfg", "--data", "nope"], "nope: No such file"),
        (["check", "small.cfg", "--data", "small.cfg"], "one image path a line"),
        (["check", "small.cfg", "-k", "2"], "give -k 3 or more"),
        (["patch", "small.cfg", "-o", "nope/x.cfg"], "nope is not a folder"),
        (["patch", "small.cfg", "-o", "nope/"], "nope is not a folder"),
        (["show", "runs/yolov5s.pt"], "yolov5s.pt: No such file"),
        (["check", "runs/yolov5s.pt"], "yolov5s.pt: No such file"),
    ],
)
def test_errors_are_short(run, words, message):
    ran = run(*words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_keep_says_that_the_output_was_not_written(run):
    run("patch", "small.cfg")
    assert "out.cfg was not written" in run("patch", "small.cfg", "-o", "out.cfg").said


def test_a_dataset_without_its_flag_gets_a_hint(run, capsysbinary):
    with pytest.raises(SystemExit):
        run("check", "small.cfg", "obj.data")
    assert b"any dataset with --data" in capsysbinary.readouterr().err


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_slow_terminal_only(run, monkeypatch, terminal):
    monkeypatch.setattr("anchor_adapters.labels.batches.TRIAL_FILES", 5)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "PATIENCE_S", 1000)
    assert run("fit", "obj.data").err == ""
    monkeypatch.setattr(progress, "PATIENCE_S", 0)
    assert ("Reading labels" in run("fit", "obj.data").err) == terminal


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, route):
    source = tmp_path / "source"
    for name in ("core", "adapters", "plugins"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True)
        [package] = (source / "dist").glob("*.whl")
    else:
        git = [program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            subprocess.run([*git, *words], check=True)
        package = f"git+{source.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", package], check=True)
    shutil.rmtree(source)
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([tmp_path / "env/bin/anchor-plugin", "patch", "small.cfg"], check=True, env=clean)
    assert Path("small.cfg").read_bytes() != Path("small.cfg.bak").read_bytes()


@pytest.mark.parametrize(("framework", "name"), [("darknet", "small.cfg"), ("yolov5", "model.yaml")])
def test_a_project_on_another_windows_drive(example, run, monkeypatch, framework, name):
    example(framework)
    config, expected = Path(name).absolute(), anchor_plugin.check(name).levels
    os.chdir(put("../../../c/readme").parent)

    def relpath(path, start=".", real=os.path.relpath):
        if len({Path(os.path.abspath(each)).is_relative_to(Path.cwd()) for each in (path, start)}) > 1:
            raise ValueError("path is on mount 'D:', start on mount 'C:'")
        return real(path, start)

    with monkeypatch.context() as patched:
        patched.setattr(os.path, "relpath", relpath)
        assert run("patch", config).status == 0
    assert anchor_plugin.show(config) == expected


def test_the_command_can_set_up_its_process_before_numpy_starts():
    code = "import sys, anchor_plugin.__main__; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_sizes_in_a_plain_list_are_refused_in_words():
    with pytest.raises(anchor_plugin.AnchorError, match="NumPy array"):
        anchor_plugin.fit([[10, 20], [30, 40]], k=2)
