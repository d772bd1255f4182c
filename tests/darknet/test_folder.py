"""The main job, in folders laid out as Darknet users have them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.darknet.config import DarknetConfig
from support import judged, program, put, shared, table_boxes


@pytest.fixture
def clone(drawn):
    """A Darknet clone: stock .data files whose lists are absent, and the user's own."""
    shutil.copytree(drawn, "data/obj")
    put("data/train.txt", "".join(f"{path}\n" for path in Path("data/obj/images/train").iterdir()))
    put("data/obj.data", "classes = 80\ntrain = data/train.txt\nbackup = runs/\n")
    put("cfg/voc.data", "classes= 80\ntrain  = /home/someone/data/voc/train.txt\n")
    return put("cfg/yolov3.cfg", shared("data/darknet-cfg/yolov3.cfg").read_bytes())


@pytest.mark.parametrize("inside", [".", "cfg"])
def test_patch_needs_no_flags_and_settles(clone, run, inside):
    old = clone.read_bytes()
    cfg = Path(os.path.relpath(clone, inside))
    os.chdir(inside)
    assert run("check", cfg).status == 1
    first = run("patch", cfg)
    assert first.status == 0
    assert "Change the anchors: " in first.out and "\n+anchors = " in first.out
    new = cfg.read_bytes()
    assert new != old == Path(f"{cfg}.bak").read_bytes()

    assert "Keep the anchors: " in run("patch", cfg).out
    assert (cfg.read_bytes(), run("check", cfg).status) == (new, 0)
    assert len(list(cfg.parent.glob("yolov3*"))) == 2


@pytest.mark.parametrize("name", ["yolov3", "yolov4", "yolov4-csp"])
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_coco_keeps_its_stock_anchors(name, resize):
    path = shared(f"data/darknet-cfg/{name}.cfg")
    detector = DarknetConfig(path, path.read_text(), resize).detector
    assert not judged(detector, table_boxes("coco_val2017"))[1].change


def test_choosing_among_data_files(clone, run):
    shutil.copy("data/train.txt", "data/other.txt")
    put("other.data", "classes = 3\ntrain = data/other.txt\n")
    assert anchor_plugin.check(clone).data.sources == ("data/obj.data",)
    put("other.data", "classes = 80\ntrain = data/other.txt\n")
    ran = run("check", clone)
    assert ran.status == 2
    assert "Choose one with --data: other.data data/obj.data" in ran.said


def test_how_the_cfg_is_named_does_not_change_the_dataset(clone):
    """A stock file whose path only happens to fit must not compete from an absolute path."""
    put("data/other/stock.data", "classes = 80\ntrain = /home/someone/other/list.txt\n")
    put("data/other/list.txt", "a.jpg\n")
    mine = Path("data/obj.data").rename("cfg/obj.data")
    for name in (clone, clone.absolute()):
        assert mine.samefile(*anchor_plugin.check(name).data.sources)


@pytest.mark.parametrize("inside", [".", "cfg", ".."])
def test_a_clone_of_the_original_darknet_letterboxes(clone, inside):
    cfg, data = clone.absolute(), Path("data/obj.data").absolute()
    stretched, letterboxed = (anchor_plugin.check(cfg, resize=mode) for mode in (None, "letterbox"))
    put("examples/detector.c")
    os.chdir(inside)
    verdict = anchor_plugin.check(cfg, data=data)
    assert verdict.proposal == letterboxed.proposal != stretched.proposal
    assert "as pjreddie's fork does (only it has " in verdict.sizing
    assert anchor_plugin.check(cfg, data=data, resize="stretch").proposal == stretched.proposal
    put(cfg, cfg.read_text().replace("[net]", "[net]\nmosaic=1"))
    assert anchor_plugin.check(cfg, data=data).resize.mode == "stretch"


def test_a_missing_list(example, run):
    example("darknet")
    os.remove("train.txt")
    assert (
        "Give the dataset with --data, or correct the path in one of these: obj.data:2"
        in run("patch", "small.cfg").said
    )
    assert (
        "obj.data:2: the list train.txt does not exist"
        in run("patch", "small.cfg", "--data", "obj.data").said
    )


def test_a_data_file_from_windows(example):
    example("darknet")
    expected = anchor_plugin.check("small.cfg")
    put("obj.data", "\ufeffclasses=2\r\n\r\ntrain = D:\\my set\\train.txt # mine\r\nnames=.\\obj.names\r\n")
    assert anchor_plugin.check("small.cfg").proposal == expected.proposal


def test_another_class_count_is_reported_and_drops_nothing(example):
    example("darknet")
    put("small.cfg", Path("small.cfg").read_text().replace("classes=2", "classes=1"))
    verdict = anchor_plugin.check("small.cfg")
    assert verdict.data.boxes == 40 * 8
    assert "small.cfg has 1 classes, but obj.data has 2: every box is counted here" in verdict.notes
    assert "small.cfg:47: Darknet needs filters=18 for the head below" in verdict.notes


@pytest.mark.parametrize(
    "weights", ["cfg/yolov3.weights", "yolov3.weights", "runs/yolov3_1000.weights", "backup/yolov3.backup"]
)
def test_a_cfg_with_weights_is_left_alone(clone, run, weights):
    old = clone.read_bytes()
    put(weights)
    for _ in range(2):
        assert f"{weights} was trained with the old anchors" in run("patch", clone).said
    assert sorted(path.name for path in Path("cfg").glob("*.cfg*")) == ["yolov3.cfg", "yolov3_anchors.cfg"]
    assert clone.read_bytes() == old
    run("patch", clone, "--in-place")
    assert clone.read_bytes() == Path("cfg/yolov3_anchors.cfg").read_bytes() != old


def test_other_models_weights_do_not_count(clone):
    put("cfg/yolov3-tiny.weights")
    put("runs/yolov3_5l_final.weights")
    assert anchor_plugin.patch(clone).written == clone


@pytest.mark.parametrize("options", [[], ["-k", "7", "--assign", "size"]])
def test_real_darknet_trains_the_patched_cfg(example, run, options):
    darknet = program("darknet")
    example("darknet")
    assert "Wrote small.cfg" in run("patch", "small.cfg", "--resize", "letterbox", *options).said
    done = subprocess.run(
        [darknet, "detector", "train", "obj.data", "small.cfg"], capture_output=True, text=True
    )
    assert Path("small_final.weights").stat().st_size > 0
    counts = [int(count) for count in re.findall(r"count: (\d+)", done.stdout)]
    assert len(counts) == 2 * 3
    assert sum(counts) >= 0.8 * 2 * 2 * 8  # two batches of two images, of eight boxes


@pytest.mark.parametrize("width", [300, 400, 408, 410, 416])
def test_the_input_sizes_that_we_fault_are_those_that_real_darknet_refuses(width):
    text = shared("data/darknet-cfg/yolov3-tiny.cfg").read_text().replace("width=416", f"width={width}")
    done = subprocess.run([program("darknet"), "ops", put("a.cfg", text)], capture_output=True, text=True)
    faulted = any(finding.kind == "size" for finding in DarknetConfig(Path("a.cfg"), text).faults())
    assert faulted == ("Floating Point Operations" not in done.stdout) == (width in (300, 400))


def test_files_that_darknet_will_not_find_are_named(example):
    example("darknet")
    expected = anchor_plugin.check("small.cfg")
    assert expected.notes == expected.data.notes == ()
    Path("images/train/003.jpg").unlink()
    Path("labels/train/005.txt").unlink()
    Path("images/train/005.txt").rename("images/train/005.TXT")
    verdict = anchor_plugin.check("small.cfg")
    assert verdict.proposal == expected.proposal
    assert "003.jpg" in verdict.data.notes[0]
    assert "005.TXT" in verdict.notes[0] or Path("images/train/005.txt").exists()  # where case does not count
