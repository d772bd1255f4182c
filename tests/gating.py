"""Configs of each framework, and repositories to review them in."""

import json
import os

from support import ROOT, git

CFG = (ROOT / "examples/darknet/small.cfg").read_text()
BROKEN_CFG = CFG.replace("filters=21", "filters=24", 1)
YAML = (ROOT / "examples/yolov5/model.yaml").read_text()
BROKEN_YAML = YAML.replace(", 33,23", "")
RCNN = (ROOT / "examples/mmdet/faster_rcnn_base.py").read_text()
BROKEN_RCNN = RCNN.replace("32, 64]", "32]")
QUIET = (0, "No detector config changed.\n")


def commit():
    if not os.path.isdir(".git"):
        git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-qm", "All", "--no-verify", "--allow-empty")


def failures(run, *words, base="HEAD"):
    """Whether each reviewed file failed, by its name."""
    ran = run("review", "--base", base, "--json", *words)
    assert ran.out, ran.err
    failed = {each["config"]: each["failed"] for each in json.loads(ran.out)["reviews"]}
    assert ran.status == any(failed.values())
    return failed
