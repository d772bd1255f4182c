import os
import signal
import subprocess
from pathlib import Path

import pytest

import anchor_plugin
from anchor_plugin import AnchorError, judging
from support import module, program, put, put_image


@pytest.fixture
def cfg(example):
    example("darknet")
    return Path("small.cfg")


def test_permissions_symlinks_and_earlier_backups_survive(cfg):
    old = cfg.read_bytes()
    cfg.chmod(0o640)
    os.symlink(cfg, "link.cfg")
    put("link.cfg.bak", "earlier")
    verdict = anchor_plugin.patch("link.cfg")
    assert Path("link.cfg").is_symlink() and cfg.read_bytes() != old
    assert cfg.stat().st_mode & 0o777 == 0o640
    assert (verdict.backup.read_bytes(), Path("link.cfg.bak").read_text()) == (old, "earlier")


def test_read_only(cfg, run):
    old = cfg.read_bytes()
    cfg.chmod(0o444)
    assert run("patch", cfg)[::2] == (
        2,
        "anchor-plugin: small.cfg is read-only: make it writable, or write elsewhere with -o\n",
    )
    assert run("patch", cfg, "-o", "new.cfg").status == 0
    assert cfg.read_bytes() == old != Path("new.cfg").read_bytes()


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_leaves_the_old_file_whole(cfg, run, monkeypatch, call, fault, status):
    def fail(*_):
        raise fault

    old = cfg.read_bytes()
    monkeypatch.setattr(os, call, fail)
    assert run("patch", cfg).status == status
    assert cfg.read_bytes() == old
    assert not list(Path().glob(".anchor*"))


def test_an_edit_made_while_we_fit_is_not_overwritten(cfg, monkeypatch):
    def slow_propose(*arguments, real=judging.propose, **options):
        put(cfg, "the user's edit")
        return real(*arguments, **options)

    monkeypatch.setattr(judging, "propose", slow_propose)
    with pytest.raises(AnchorError, match="changed while we were fitting"):
        anchor_plugin.patch(cfg)
    assert cfg.read_text() == "the user's edit"


def test_an_installed_config_is_never_edited(cfg):
    installed = put("env/site-packages/pkg/small.cfg", cfg.read_bytes())
    assert anchor_plugin.patch(installed, in_place=True).written == Path("small_anchors.cfg")
    assert installed.read_bytes() == cfg.read_bytes()


def test_reading_writes_nothing(cfg, run):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    before = snapshot()
    assert [run(*words).status for words in (["check", cfg], ["diff", cfg], ["fit", "."])] == [1, 0, 0]
    assert snapshot() == before


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1", "--binary"]])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_diff_applies_and_equals_the_patch(cfg, run, tool, line_end):
    program(tool[0])
    text = (
        cfg.read_bytes()
        .replace(b"[yolo]", b"[yolo] # \xb2\xe2")
        .replace(b"\njitter=.2\nignore_thresh=.7\n", b"\n")
    )
    cfg = put("my net.cfg", text.strip().replace(b"\n", line_end))
    run("patch", cfg, "-o", "expected.cfg")
    subprocess.run(tool, input=run("diff", cfg).out.encode("utf-8", "surrogateescape"), check=True)
    assert cfg.read_bytes() == Path("expected.cfg").read_bytes()


def test_weights_in_the_backup_folder_of_a_dataset_elsewhere(cfg, monkeypatch):
    put("obj.data", Path("obj.data").read_text().replace("backup = .", "backup = runs"))
    put("runs/a_final.weights")
    monkeypatch.chdir(put("../project/a.cfg", cfg.read_bytes()).parent)
    for data in ("../here/obj.data", "../here/train.txt", "../here"):
        assert anchor_plugin.patch("a.cfg", data=data).written == Path("a_anchors.cfg")


@pytest.mark.parametrize("trained", ["nets/deep/real", "middle", "link"])
@pytest.mark.parametrize("given", ["link.cfg", "middle.cfg"])
def test_weights_under_any_name_of_a_linked_config(cfg, trained, given):
    real = put("nets/deep/real.cfg", cfg.read_bytes())
    os.symlink(real, "middle.cfg"), os.symlink("middle.cfg", "link.cfg")
    put(f"{trained}_last.weights")
    assert anchor_plugin.patch(given).edit.spared == Path(given)
    assert real.read_bytes() == cfg.read_bytes()


@pytest.mark.parametrize("output", ["trained.cfg", "link.cfg"])
def test_an_output_that_has_weights(cfg, run, output):
    trained = put("trained.cfg", cfg.read_bytes())
    put("trained.weights"), os.symlink(trained, "link.cfg")
    ran = run("patch", cfg, "-o", output)
    assert ran.status == 2 and "trained.weights was trained with the anchors in" in ran.err
    assert trained.read_bytes() == cfg.read_bytes()
    assert run("patch", cfg, "-o", output, "--in-place").status == 0
    assert trained.read_bytes() != cfg.read_bytes()


@pytest.mark.parametrize("command", ["patch", "hook"])
def test_an_mmdetection_output_that_has_weights_or_is_a_program(example, run, command):
    module("mmengine")
    example("mmdet")
    put("trained.py", "_base_ = 'faster_rcnn_base.py'\nwork_dir = 'out'\n"), put("out/epoch_1.pth")
    for output in map(Path, ("trained.py", "train_with_hook.py", "train.json")):
        old = output.read_bytes()
        assert run(command, "my_faster_rcnn.py", "-o", output).status == 2
        assert output.read_bytes() == old


@pytest.mark.parametrize(
    ("option", "link"), [("-o", None), ("-o", "a.cfg"), ("--report", "a.html"), ("--plot", "a.png")]
)
@pytest.mark.parametrize(
    "name",
    [
        "a.weights",
        "obj.data",
        "train.txt",
        "labels/train/000.txt",
        "labels/empty.txt",
        "images/a.png",
        "pipe",
    ],
)
def test_nothing_but_a_config_or_an_earlier_output_is_replaced(cfg, run, option, link, name):
    put("a.weights", bytes(20)), put("labels/empty.txt"), put_image("images/a.png"), os.mkfifo("pipe")
    if link:
        os.symlink(name, link)
    before = os.stat(name).st_ino, cfg.read_bytes()
    ran = run("patch", cfg, option, link or name)
    assert ran.status == 2 and "so it stays" in ran.err
    assert (os.stat(name).st_ino, cfg.read_bytes()) == before


def test_a_model_yaml_does_not_replace_its_dataset(example, run):
    example("yolov5")
    assert "so it stays" in run("patch", "model.yaml", "-o", "data.yaml").err


def test_our_own_outputs_and_empty_files_are_replaced(cfg):
    result = anchor_plugin.patch(cfg, output=put("empty.tmp"))
    assert anchor_plugin.show("empty.tmp") == result.levels
    anchor_plugin.write_plot(result, "a.png")
    first = Path("a.png").read_bytes()
    anchor_plugin.write_plot(anchor_plugin.fit("obj.data", k=2), "a.png")
    assert Path("a.png").read_bytes() != first


@pytest.mark.parametrize("output", [None, "new.cfg", "old.cfg"])
@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_of_two_runs_at_once_one_stops(cfg, monkeypatch, output, call):
    """The second does all its work just before the first's `call`."""
    put("old.cfg", cfg.read_bytes())
    outcomes, real = [], getattr(os, call)

    def patch(k):
        try:
            outcomes.append(anchor_plugin.patch(cfg, output=output, k=k).levels)
        except AnchorError as error:
            outcomes.append(str(error))

    def overtaken(*arguments):
        monkeypatch.setattr(os, call, real)
        patch(3)
        real(*arguments)

    monkeypatch.setattr(os, call, overtaken)
    patch(6)
    stopped = f"{output or cfg} changed while we were fitting, so it was left alone: run again"
    assert set(outcomes) == {stopped, anchor_plugin.show(output or cfg)}


def test_an_interrupt_waits_for_the_write_to_end(cfg, monkeypatch):
    def interrupted(*arguments, real=os.mkdir):
        real(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "mkdir", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a CI runner may ignore it
    with pytest.raises(KeyboardInterrupt):
        anchor_plugin.patch(cfg)
    signal.signal(signal.SIGINT, handler)
    assert not list(Path().glob(".anchor*")) and cfg.read_bytes() != Path("small.cfg.bak").read_bytes()
