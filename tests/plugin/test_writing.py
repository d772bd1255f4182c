import os
import subprocess
from pathlib import Path

import pytest

import anchor_plugin
from anchor_plugin import AnchorError, judging
from support import program, put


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
