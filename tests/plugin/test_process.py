"""Status 1 is a verdict. Whatever else stops the process gives one line and status 2."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import blob, module, put, put_coco

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, signals and a POSIX shell")


@pytest.fixture(autouse=True)
def darknet_example(example):
    example("darknet")


def shell(line):
    command = f"'{sys.executable}' -m anchor_plugin {line}"
    return subprocess.run(command, shell=True, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["check", "diff", "patch"])
def test_boxes_too_small_to_learn_are_a_verdict_to_act_on(run, command):
    put_coco("tiny.json", blob(8, 8), image_wh_px=(4000, 4000))
    before = sorted(os.listdir()), Path("small.cfg").read_text()
    ran = run(command, "small.cfg", "--data", "tiny.json", "--json")
    assert (ran.status, json.loads(ran.out)["change"]) == (1, False)
    assert (sorted(os.listdir()), Path("small.cfg").read_text()) == before


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_full_or_closed_stdout(command, redirection):
    done = shell(f"{command} small.cfg {redirection}")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("anchor-plugin: ")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_an_error_that_cannot_be_printed(redirection):
    done = shell(f"check nope.cfg {redirection}")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(
    "line",
    [
        "check loop.cfg",
        "check loop.yaml",
        "check loop.py",
        "show loop.pt",
        "check small.cfg --data loop.data",
        "fit loop.cfg/labels",
        "patch small.cfg -o loop.cfg",
        "check small.cfg --report loop.html",
        "review small.cfg loop.cfg",
    ],
)
def test_a_symlink_loop(run, line):
    for suffix in ("cfg", "yaml", "py", "pt", "data", "html"):
        os.symlink(f"loop.{suffix}", f"loop.{suffix}")
    ran = run(*line.split())
    assert (ran.status, ran.err.count("\n")) == (2, 1) and "loop." in ran.err


def test_a_loop_or_a_pipe_beside_the_config_is_passed_over(run):
    os.symlink("loop.data", "loop.data")
    os.mkfifo("pipe.data")
    assert run("check", "small.cfg").status == 1


def test_a_very_deep_folder(run):
    deepest = "d/" * 1100
    subprocess.run(["mkdir", "-p", deepest], check=True)
    try:
        ran = run("fit", "d")
    finally:
        subprocess.run(["rm", "-r", "d"], check=True)  # too deep for pytest's own cleaning
    assert ran.status == 2 and "folders deep" in ran.err


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_leaves_no_temporary_folder_and_is_no_verdict(example, tmp_path, name):
    """The config turns it into another error, as some libraries do while they are imported."""
    module("mmengine")
    example("mmdet")
    wait = "try:\n    print('waiting', flush=True)\n    input()\nfinally:\n    raise ImportError\n"
    put("slow.py", Path("my_faster_rcnn.py").read_text() + wait)
    (tmp_path / "temporary").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "anchor_plugin", "review", "my_faster_rcnn.py", "slow.py"],
        env={**os.environ, "TMPDIR": str(tmp_path / "temporary")},
        preexec_fn=lambda: signal.signal(getattr(signal, name), signal.SIG_DFL),  # a CI runner may ignore it
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline() == "waiting\n"
        process.send_signal(getattr(signal, name))
        assert (process.stderr.read(), process.wait()) == ("anchor-plugin: interrupted\n", 2)
    assert not list((tmp_path / "temporary").iterdir())
