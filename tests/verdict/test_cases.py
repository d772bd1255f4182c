"""Kinds of data and config on which a plain fit misleads."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from scenarios import CFG, CONFIGS, SIDE_PX, YOLO_ROWS, config, copies, saved, scenes, yolov5
from support import put


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["retinanet.py", "rpn.py"])
def test_large_boxes_stay_on_coarse_levels(rng, name):
    data = saved(scenes(rng, (380, 400, 300), per_image=1))
    verdict = anchor_plugin.check(config(name), data=data)
    before, after = (
        np.argmax(side.boxes_per_level) for side in (verdict.proposal.before, verdict.proposal.after)
    )
    assert abs(before - after) <= 1
    assert max(verdict.proposal.fitted.scales) < 12


@pytest.mark.parametrize("name", ["rpn.py", "yolov5.yaml"])
def test_a_rare_class_keeps_its_match_and_the_rest_still_gain(rng, name):
    images = scenes(rng, (90, 7, 4000), (130, 330, 25))
    verdict = anchor_plugin.check(config(name), data=saved(images))
    common, rare = verdict.proposal.comparison.classes
    assert verdict.change and common.after > common.before + 0.1
    assert rare.lost_share <= 0.1


def test_review_names_a_class_that_an_edit_starves(rng):
    data = saved(scenes(rng, (14, 14, 2000), (300, 300, 25)))
    small = put(
        "small.yaml",
        yolov5(
            [[(8, 8), (10, 12), (12, 10)], [(14, 14), (16, 18), (18, 16)], [(20, 20), (24, 24), (40, 40)]]
        ),
    )
    review = anchor_plugin.review(config("yolov5.yaml"), small, data=data)
    assert review.failed and "lose their match in kind1 (100% of 25)" in " ".join(review.text().split())


def test_a_thousand_classes_still_get_their_gain(rng):
    kinds = [(*np.array([60, 7]) * np.exp(rng.normal(0, 0.4, 2)), 3 + 3000 // n) for n in range(3, 1203)]
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=saved(scenes(rng, *kinds)))
    assert verdict.change and verdict.proposal.gain > 0.2
    assert max(each.lost_share for each in verdict.proposal.comparison.classes if each.boxes >= 20) <= 0.1


@pytest.mark.parametrize("made", [{"jitter_px": 0}, {"jitter_px": 2}, {"jitter_px": 1, "flips": True}])
def test_copies_count_once(rng, made):
    data = saved(copies(rng, scenes(rng, (200, 25, 32), spread=0.4), 30, **made))
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=data)
    assert (verdict.change, verdict.to_dict()["scenes"]) == (False, 8)
    assert "32 boxes in 8 scenes (the 240 images hold near-copies) are too few" in verdict.reason


def test_copies_stay_on_one_side_of_the_split(rng):
    data = saved(copies(rng, scenes(rng, (200, 25, 160), spread=0.4), 5))
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=data)
    assert verdict.change and verdict.to_dict()["judged"] == {"boxes": 200, "images": 50, "held_out": True}


def test_a_dataset_given_twice_is_one_dataset(rng):
    images = scenes(rng, (200, 12, 40))
    verdict = anchor_plugin.check(
        config("yolov5.yaml"), data=[saved(images, "a.json"), saved(images, "b.json")]
    )
    assert (verdict.change, verdict.to_dict()["scenes"]) == (False, 10)


def test_one_centred_object_an_image_still_counts(rng):
    images = scenes(rng, (300, 20, 240), per_image=1, spread=0.15)
    for image in images:
        image[:, 1:3] = (SIDE_PX - image[:, 3:]) / 2
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=saved(images))
    assert verdict.change and verdict.to_dict()["scenes"] > 150


def test_a_fixed_camera_still_counts(rng):
    """Other objects stand in the same four places."""
    images = scenes(rng, (120, 12, 800), spread=0.12)
    places_px = np.array([[100, 90], [400, 150], [200, 380], [450, 500]])
    for image in images:
        image[:, 1:3] = places_px + rng.normal(0, 3, (4, 2)) - image[:, 3:] / 2
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=saved(images))
    assert verdict.change and verdict.to_dict()["scenes"] > 150


@pytest.mark.parametrize("seed", range(6))
def test_one_crowded_image_does_not_decide(seed):
    rng = np.random.default_rng(seed)
    images = [
        *scenes(rng, (60, 60, 60), per_image=1, spread=0.6),
        *scenes(rng, (60, 6, 3000), per_image=3000),
    ]
    assert not anchor_plugin.check(config("yolov5.yaml"), data=saved(images), seed=seed).change


@pytest.mark.parametrize("name", ["yolov3.cfg", "yolov5.yaml", "retinanet.py"])
def test_boxes_too_small_to_learn_need_a_larger_input(rng, run, name):
    saved(scenes(rng, (2.5, 2.5, 400), spread=0.1))
    path = config(name)
    ran = run("patch", path, "--data", "boxes.json", "--force")
    assert ran.said.endswith("so the input must grow, or the images be tiled.")
    assert path.read_text() == CONFIGS[name] and not list(Path().glob("*.bak"))
    assert not json.loads(run("check", path, "--data", "boxes.json", "--json").out)["change"]


def test_the_size_travels_with_a_yaml(rng):
    path, data = config("yolov5.yaml"), saved(scenes(rng, (150, 25, 600), spread=0.4))
    assert anchor_plugin.patch(path, data=data, imgsz=192).change
    again = anchor_plugin.check(path, data=data)
    assert "192" in again.sizing and not again.change
    assert anchor_plugin.check(path, data=data, imgsz=640).change


def test_anchors_a_third_of_the_right_size_are_not_fine(rng):
    data = saved(scenes(rng, (20, 24, 300), (60, 70, 300), (220, 240, 300), spread=0.4))
    third = put("third.yaml", yolov5((np.array(YOLO_ROWS) / 3).round().tolist()))
    assert anchor_plugin.review(config("yolov5.yaml"), third, data=data).conclusion != "Fine."


def test_an_anchor_under_half_a_cell_is_flagged(rng):
    tiny = put(
        "tiny.yaml",
        yolov5([[(8, 8), (8, 10), (9, 9)], [(10, 8), (10, 10), (9, 11)], [(11, 10), (11, 12), (12, 11)]]),
    )
    review = anchor_plugin.review(config("yolov5.yaml"), tiny, data=saved(scenes(rng, (10, 10, 400))))
    assert review.conclusion == "Doubtful: read the notes."
    assert "stride 32 has an anchor of 10.5 px, under half a cell" in review.text()


def test_a_fine_head_left_with_no_small_anchor_is_flagged(rng):
    large = put("large.cfg", CFG.replace("10,13,  16,30,  33,23", "36,30,  30,44,  44,40"))
    review = anchor_plugin.review(
        config("yolov3.cfg"), large, data=saved(scenes(rng, (90, 90, 400), spread=0.4))
    )
    assert review.conclusion == "Doubtful: read the notes."
    assert "at stride 8, is left with no small anchor" in review.text()


def test_placeholders_are_never_kept(rng):
    verdict = anchor_plugin.check(put("model.yaml", yolov5(3)), data=saved(scenes(rng, (50, 50, 8))))
    assert verdict.change and "placeholders" in verdict.reason


def test_a_config_that_review_calls_broken_gets_no_plain_keep(rng, run):
    good, data = config("rpn.py"), saved(scenes(rng, (64, 64, 400), spread=0.5))
    text = CONFIGS["rpn.py"].replace("'train_cfg'", "'neck': {'type': 'FPN', 'num_outs': 5}, 'train_cfg'")
    broken = put("broken.py", text.replace("[4, 8, 16, 32, 64]", "[4, 8, 16, 32]"))
    assert anchor_plugin.review(good, broken, data=data).conclusion == "Broken."
    ran = run("check", broken, "--data", data)
    assert ran.status == 1 and "Mend the config before you train" in ran.said


def test_a_keep_says_what_a_change_would_take(rng):
    data = saved(scenes(rng, (20, 24, 300), (60, 70, 300), (200, 200, 300), spread=0.5))
    verdict = anchor_plugin.check(config("yolov5.yaml"), data=data)
    assert not verdict.change and re.search(
        r"a change needs \+0.12, and this is [+-]0.0\d\d$", verdict.reason
    )


def test_check_refuses_a_count_that_patch_cannot_write(rng):
    for command in (anchor_plugin.check, anchor_plugin.patch):
        with pytest.raises(anchor_plugin.AnchorError, match="make -k a multiple of the levels"):
            command(config("yolov5.yaml"), data=saved(scenes(rng, (50, 50, 400))), k=7)


def test_thin_boxes_on_four_heads_are_written(rng):
    path = put("p2.yaml", yolov5([[(4, 5), (6, 8), (9, 7)], *YOLO_ROWS], finest_stride_px=4))
    data = saved(scenes(rng, (600, 6.5, 400), spread=0.03))
    assert anchor_plugin.check(path, data=data).change
    assert anchor_plugin.patch(path, data=data).written


def test_boxes_that_the_aspect_filter_drops_are_named(rng):
    with pytest.raises(anchor_plugin.AnchorError, match="aspect filter passes none thinner than 100:1"):
        anchor_plugin.check(config("yolov5.yaml"), data=saved(scenes(rng, (600, 3, 400), spread=0.02)))


def test_a_second_forced_fit_agrees_with_itself(rng):
    path, data = config("yolov3.cfg"), saved(scenes(rng, (60, 60, 400), spread=0.5))
    first, second = (anchor_plugin.patch(path, data=data, force=True) for _ in range(2))
    assert "Change the anchors: " in first.text()
    assert "Keep the anchors: these are already" in second.text() and "forced" not in second.text()


def test_sizes_from_0_to_1_are_refused(rng):
    with pytest.raises(anchor_plugin.AnchorError, match="pixels"):
        anchor_plugin.fit(rng.uniform(0.05, 0.5, (200, 2)), imgsz=640)
