"""Where Darknet's forks differ: finding labels, sizing boxes, and what stops them."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.darknet.config import DarknetConfig
from anchor_plugin import rivals
from support import ROOT, blob, boxes_of, put, put_coco, put_image

SMALL = (ROOT / "examples/darknet/small.cfg").read_text()


def with_keys(keys):
    return SMALL.replace("[net]", f"[net]\n{keys}")


def lay_out(images, labels, suffix="jpg"):
    """`labels` gives the number of boxes in each folder's file."""
    put_image(f"{images}/a.{suffix}")
    for folder, count in labels.items():
        put(f"{folder}/a.txt", "".join(f"{n % 2} .5 .5 .{n + 1} .2\n" for n in range(count)))
    put("train.txt", f"{images}/a.{suffix}\n")
    put("obj.data", "classes=2\ntrain=train.txt\n")


def test_the_example_has_its_labels_where_every_fork_looks(example):
    example("darknet")
    for image in Path("train.txt").read_text().split():
        beside = Path(image).with_suffix(".txt")
        assert beside.read_text() == Path(str(beside).replace("images", "labels")).read_text() != ""
    for resize in (None, "stretch", "letterbox"):
        assert anchor_plugin.check("small.cfg", resize=resize).notes == ()


@pytest.mark.parametrize("data", [(), "obj.data", "train.txt"])
@pytest.mark.parametrize(
    ("images", "keys", "resize", "boxes"),
    [
        ("set/images/train", "", None, 2),
        ("set/images/train", "mosaic=1", None, 2),
        ("set/images/train", "", "letterbox", 3),
        ("set/images/train2017", "mosaic=1", None, 3),
        ("set/JPEGImages", "mosaic=1", None, 3),
    ],
)
def test_labels_in_two_places_are_taken_from_the_forks_own(data, images, keys, resize, boxes):
    lay_out(images, {images: 2, images.replace("images", "labels").replace("JPEGImages", "labels"): 3})
    verdict = anchor_plugin.check(put("a.cfg", with_keys(keys)), data=data, resize=resize)
    assert verdict.data.boxes == boxes
    assert [" differ, and the first was read" in note for note in verdict.notes] == [True]


@pytest.mark.parametrize(
    ("images", "labels", "suffix", "resize", "words"),
    [
        ("s/images", "s/labels", "jpg", None, "AlexeyAB's or Hank.ai's Darknet will not find"),
        ("s/JPEGImages", "s/labels", "jpg", None, "Hank.ai's Darknet will not find"),
        ("s/JPEGImages", "s/JPEGImages", "jpg", None, "AlexeyAB's Darknet will not find"),
        ("s/images", "s/images", "jpg", "letterbox", "pjreddie's fork will not find"),
        ("s/obj", "s/obj", "jpeg", "letterbox", "pjreddie's fork finds no label"),
        ("s/images", "s/labels", "jpg", "letterbox", None),
        ("s/images", "s/images", "jpeg", None, None),
    ],
)
def test_labels_that_the_fork_will_not_find_are_named(images, labels, suffix, resize, words):
    lay_out(images, {labels: 2}, suffix)
    verdict = anchor_plugin.check(put("a.cfg", SMALL), resize=resize)
    assert verdict.data.boxes == 2
    assert [note[: len(words or "")] for note in verdict.notes] == [words] * bool(words)


@pytest.mark.parametrize(
    ("keys", "zoom", "median_wh_px", "aspect_spread"),
    [  # what AlexeyAB's `load_data_detection` drew for such boxes; the spread is from 10% to 90%
        ("", 1, (96, 96), 2.44),
        ("", 0.7, (83, 82), 2.1),
        ("letter_box=1", 1, (96, 51), 2.01),
        ("letter_box=1", 1.5, (89, 49), 2.01),
        ("mosaic=1", 1, (80, 80), None),
    ],
)
def test_sizes_agree_with_alexeyabs_loader(keys, zoom, median_wh_px, aspect_spread):
    text = with_keys(keys).replace("416", "256").replace("jitter=.2", f"jitter=.3\nresize={zoom}")
    boxes = boxes_of(blob(40, 40, spread=0), side_px=100)
    centres = np.random.default_rng(0).uniform(0.2, 0.8, boxes.wh_share.shape).astype("f4")
    boxes = replace(boxes, centre_share=centres, image_wh_px=boxes.image_wh_px * np.float32([[8], [4]]))
    wh_px = DarknetConfig(Path("x.cfg"), text).detector.resize.training_px(boxes, 0)[0]
    assert np.median(wh_px, axis=1) == pytest.approx(median_wh_px, rel=0.08)
    low, high = np.percentile(wh_px[0] / wh_px[1], [10, 90])
    assert not aspect_spread or high / low == pytest.approx(aspect_spread, rel=0.08)


@pytest.mark.parametrize(
    ("keys", "words", "headline"),
    [("letter_box=1\nmosaic=1", "set one of them to 0", "Doubtful"), ("batch=2", "second `batch`", "Fine")],
)
def test_keys_that_stop_a_fork_are_named(drawn, run, keys, words, headline):
    old, new = put("a.cfg", SMALL), put("b.cfg", with_keys(keys))
    assert words in run("check", new, "--data", drawn).said
    said = run("review", old, new, "--data", drawn).said
    assert words in said and headline in said


def test_a_comment_after_a_header_is_doubted(run):
    ran = run("review", put("a.cfg", SMALL), put("b.cfg", SMALL.replace("[yolo]", "[yolo] # P5", 1)))
    assert ran.status == 0 and "only Hank.ai's fork reads [yolo]" in ran.said and "Doubtful" in ran.said


def flat_when_letterboxed(image_wh_px):
    """Stretched, these boxes are tall and thin. Letterboxed on 4:1 images, they suit the stock anchors."""
    sizes_px = np.vstack([blob(*wh, count=100, spread=0.05) for wh in ((10, 13), (16, 30), (30, 61))])
    return np.random.default_rng(0).permutation(sizes_px) * [1, 4] / 416 * image_wh_px


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_an_edit_that_would_harm_under_the_other_fork_asks_which(run, form):
    sizes_px, cfg = flat_when_letterboxed((1600, 400)), put("a.cfg", SMALL)
    if form == "coco":
        put_coco("set/a.json", sizes_px, (1600, 400))
    else:
        for number, four in enumerate((sizes_px / (1600, 400)).reshape(-1, 4, 2)):
            put_image(f"set/{number}.jpg", (16, 4))
            put(f"set/{number}.txt", "".join(f"0 .5 .5 {w} {h}\n" for w, h in four))
    ran = run("patch", cfg, "--data", "set")
    assert ran.status == 2 and "under pjreddie's fork" in ran.said and "--resize stretch" in ran.said
    assert cfg.read_text() == SMALL
    assert anchor_plugin.check(cfg, data="set", resize="stretch").change
    assert anchor_plugin.check(put("b.cfg", with_keys("mosaic=0")), data="set").change


def test_the_other_fork_is_not_tried_for_a_keep_or_for_square_images(example, monkeypatch):
    example("darknet")
    assert anchor_plugin.patch("small.cfg").change  # and no worse under the other
    monkeypatch.delattr(rivals, "compare")
    assert not anchor_plugin.check("small.cfg").change
    square = put_coco("square.json", flat_when_letterboxed((400, 400)), (400, 400))
    assert anchor_plugin.check(shutil.copy("small.cfg.bak", "old.cfg"), data=square).change
