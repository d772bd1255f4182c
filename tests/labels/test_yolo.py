import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from PIL import Image

from anchor_adapters.labels import batches, lists
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError
from support import put, put_image, sizes_px, skipped

CLEAN = "0 0.5 0.5 0.1 0.4\n1 0.25 0.5 0.5 1\n"
SIZES_PX = [(20, 40), (100, 100)]


def read(path=".", **options):
    return read_labels(Path(path), ReadOptions(**options))


def read_text(text):
    put_image("images/a.jpg")
    put("labels/a.txt", text)
    return read()


@pytest.mark.parametrize(
    ("text", "quirk"),
    [
        (CLEAN, None),
        (CLEAN.replace("\n", "\r\n"), None),
        (CLEAN.replace("\n", "\r"), None),
        (CLEAN.replace(" ", "\t"), None),
        ("\n  \n" + CLEAN.replace("\n", " \n\n"), None),
        (CLEAN.strip(), None),
        pytest.param(" " * 70_000 + CLEAN, None, id="longer than one read"),
        (CLEAN.replace("0.1", "1e-1").replace(" 0.", " ."), None),
        (CLEAN + CLEAN, None),
        (CLEAN.replace(" 1\n", " 1.005\n"), "a value just outside 0 to 1, which costs the whole image"),
        ("\ufeff" + CLEAN, "a byte-order mark"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("0 ", "0.0 "), "a class with a decimal point"),
        (CLEAN.replace("\n", " 0.93\n"), "a sixth column"),
        ("0 0.45 0.3 0.55 0.5 0.5 0.7\n1 0 0 0.5 0 0.5 1", "polygons or keypoints"),
    ],
)
def test_text_as_people_save_it(text, quirk):
    dataset = read_text(text)
    assert sizes_px(dataset) == SIZES_PX
    assert dataset.boxes.class_index.tolist() == [0, 1]
    assert [reason.what for reason in dataset.quirks] == [quirk] * bool(quirk)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("0 0.5 0.5 0 0.2", "zero size"),
        ("0 0.5 0.5 0.1 0.4", "duplicate"),
        ("0 0.5 0.5 0.2", "not a YOLO row"),
        ("cat 0.5 0.5 0.2 0.2", "not a YOLO row"),
        ("-1 0.5 0.5 0.2 0.2", "not a YOLO row"),
        ("0 0.5 0.5 nan 0.2", "not a YOLO row"),
        ("0 .1 .1 .2 .2 .3 .3 .4", "not a YOLO row"),
        ("0 100 50 20 40", "pixel values where YOLO text needs 0 to 1"),
        ("0 0.5 0.5 -0.2 0.2", "negative width or height"),
        ("0 1.3 0.5 0.2 0.2", "outside the image"),
    ],
)
def test_skipped_rows_are_counted_with_file_and_line(row, reason):
    put_image("images/0.jpg")
    put("labels/0.txt", "\n\n")
    dataset = read_text(f"{CLEAN}\n{row}\n")
    assert sizes_px(dataset) == SIZES_PX
    assert skipped(dataset) == {reason: (1, "labels/a.txt:4")}


def test_many_bad_rows_stop_the_fit_but_empty_boxes_do_not():
    read_text(CLEAN + "0 0.5 0.5 0 0\n").require_sound()
    with pytest.raises(AnchorError, match=r"a\.txt:3: pixel values.*divide"):
        read_text(CLEAN + "0 100 50 20 40\n").require_sound()
    with pytest.raises(AnchorError, match="no boxes in 1 images"):
        read_text("").require_sound()


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("d/a.jpg", "d/a.txt"),
        ("d/a.b.JPEG", "d/a.b.TXT"),
        ("images/train/a.png", "labels/train/a.txt"),
        ("images/train/a.png", "images/train/a.txt"),
        ("images/x/images/a.JPG", "images/x/labels/a.txt"),
        ("v/JPEGImages/a.jpg", "v/labels/a.txt"),
        ("drawings/a.jpg", "dlabelsings/a.txt"),
        ("my photos/größe 图.jpg", "my photos/größe 图.txt"),
    ],
)
@pytest.mark.parametrize("line", ["{}", "./{}\r", "/home/someone/set/{}", "C:\\set\\{}", '\ufeff"{}"\n'])
def test_lists_find_labels_where_any_fork_would(image, label, line):
    put_image(f"set/{image}")
    put(f"set/{label}", CLEAN)
    put("set/list.txt", line.format(image.replace("/", "\\") if "\\" in line else image) + "\n")
    assert sizes_px(read("set/list.txt")) == SIZES_PX


@pytest.mark.parametrize(
    "layout",
    ["{kind}/{split}", "{split}/{kind}", "{kind}/{split}2017", "{split}set/{kind}", "{kind}/{split}Images"],
)
def test_only_the_training_split_is_read(layout):
    for split, text in (("train", CLEAN), ("val", "0 .5 .5 .9 .9"), ("test", "0 .5 .5 .8 .8")):
        put_image(f"{layout.format(kind='images', split=split)}/a.jpg")
        put(f"{layout.format(kind='labels', split=split)}/a.txt", text)
    assert sizes_px(read()) == sizes_px(read(layout.format(kind="labels", split="train"))) == SIZES_PX
    assert sizes_px(read(layout.format(kind="images", split="val"))) == [(180, 90)]


def test_clutter_backgrounds_and_symlinks():
    put_image("real/images/a.jpg")
    put_image("real/images/background.jpg")
    put("real/labels/a.txt", CLEAN)
    put("real/labels/classes.txt", "cat\ndog\n")
    put("real/images/._a.jpg", "junk")
    put("real/__MACOSX/images/a.jpg", "junk")
    os.symlink(".", "real/loop")
    os.mkdir("set")
    os.symlink("../real", "set/part")
    dataset = read("set")
    assert (sizes_px(dataset), dataset.image_count, dataset.boxes.class_names) == (
        SIZES_PX,
        2,
        ("cat", "dog"),
    )
    assert dataset.notes == ("1 images have no label file (first: set/part/labels/background.txt)",)


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    put_image("a.jpg", (100, 200), exif=exif)
    put("a.txt", CLEAN)
    assert sizes_px(read()) == SIZES_PX


def test_webp_is_not_turned_as_opencv_does_not_turn_it():
    exif = Image.Exif()
    exif[0x0112] = 6
    put_image("a.webp", (200, 100), exif=exif)
    put("a.txt", CLEAN)
    assert sizes_px(read()) == SIZES_PX


def test_a_rotated_box_is_said_to_count_as_its_hull():
    dataset = read_text("0 .5 .1 .9 .5 .5 .9 .1 .5\n")
    assert sizes_px(dataset) == [(160, 80)]
    assert "rotated boxes: each counts as its upright hull" in dataset.notes[0]


def test_images_are_opened_only_when_their_size_counts():
    put("a.jpg", b"\xff\xd8\xff")
    put("a.txt", CLEAN)
    assert len(read(image_sizes=False).boxes) == 2
    assert skipped(read()) == {"image missing or unreadable": (2, "./a.txt:1")}


@pytest.mark.parametrize(
    ("worth_sharing_s", "wait_s"), [(1e9, 0), (0, 0), (0, 0.02)], ids=["alone", "forked", "threads"]
)
def test_files_keep_their_places_however_they_are_read(monkeypatch, worth_sharing_s, wait_s):
    for name, value in {"TRIAL_FILES": 2, "BATCH_FILES": 2, "WAITING_BATCH_FILES": 2}.items():
        monkeypatch.setattr(batches, name, value)
    monkeypatch.setattr(batches, "WORTH_SHARING_S", worth_sharing_s)
    threads = set()

    def slow_disk(path, real=lists.read_small):
        threads.add(threading.get_ident())
        if wait_s:
            time.sleep(wait_s)
        return real(path)

    monkeypatch.setattr(lists, "read_small", slow_disk)
    for number in range(5):
        put(f"{number}.txt", CLEAN.replace("1 0.25", f"{9 - number} 0.25") + "x\n" * (number >= 3))
    seen = []
    dataset = read(image_sizes=False, progress=lambda done, total: seen.append(done))
    assert dataset.boxes.image_index.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert dataset.boxes.class_index.tolist() == [0, 9, 0, 8, 0, 7, 0, 6, 0, 5]
    assert (skipped(dataset), seen) == ({"not a YOLO row": (2, "./3.txt:3")}, [4, 5])
    assert len(threads) > 1 or not wait_s


@pytest.mark.skipif(sys.platform != "linux", reason="only there are the files shared among processes")
@pytest.mark.parametrize(
    ("victim", "status", "said"), [("os.getpid()", 2, "out of memory"), ("parent", -9, "")]
)
def test_a_killed_process_leaves_none_hanging(victim, status, said):
    script = f"""
import itertools, os, sys
from anchor_adapters.labels import batches, lists
from anchor_plugin.command.cli import main

batches.TRIAL_FILES, batches.WORTH_SHARING_S = 1, -1
batches.time.thread_time = itertools.count(step=1000).__next__  # so busy that no disk is the limit
parent, real = os.getpid(), lists.read_small
lists.read_small = lambda path: real(path) if os.getpid() == parent else os.kill({victim}, 9)
sys.exit(main(["fit", "labels", "--resize", "stretch"]))
"""
    put("labels/a.txt", CLEAN), put("labels/b.txt", CLEAN)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert done.returncode == status and said in done.stderr


def test_too_many_boxes_are_refused(monkeypatch):
    monkeypatch.setattr("anchor_adapters.labels.dataset.MAX_BOXES", 1)
    with pytest.raises(AnchorError, match="over 1 boxes"):
        read_text(CLEAN)


words = st.sampled_from(
    [b"0", b"1", b".5", b"0.2", b"-", b"1e999", b"nan", b"\xff", b"\0", b",", b"\r", b"\n", b"1_0"]
)


@pytest.mark.filterwarnings("error")
@given(st.lists(words, max_size=30).map(b" ".join) | st.binary(max_size=40))
def test_any_bytes_give_sound_boxes(text):
    shares = read_text(text).boxes.wh_share
    assert ((shares > 0) & (shares <= 1.001)).all()
