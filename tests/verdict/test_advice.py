"""Advice on the input size, for models with anchors and without."""

import json
import re

import numpy as np
import pytest

import anchor_plugin
from anchor_plugin import AnchorError
from scenarios import CONFIGS, DATASETS, config, saved, scenes
from support import ROOT, blob, put, put_coco, put_image, table

FREE = (ROOT / "examples/anchor-free/model.yaml").read_text()


def advised(sizes_px, image_wh_px=(640, 480), **options):
    data = put_coco("a.json", sizes_px, image_wh_px, per_image=1)
    return anchor_plugin.check(put("free.yaml", FREE), data=data, **options)


def exactly(side_px, count=100):
    return [(side_px, side_px)] * count


def test_the_figures_of_each_option():
    sizes_px = [*blob(5, 30, 60, 0.02), *blob(50, 50, 40, 0.02, seed=1)]
    advice = advised(sizes_px).to_dict()
    assert advice["advice"]["options"] == advice["options"]
    assert advice["missed_by_class"] == {"thing": (60, 100)}
    figures = [
        (each["imgsz"], each["strides"][0], each["cost"], each["too_small"]) for each in advice["options"]
    ]
    assert figures == [(448, 8, 0.49, 60), (640, 4, 1.5, 0), (960, 8, 2.25, 60), (1280, 8, 4, 0)]
    assert [each["helped_by_class"] for each in advice["options"]] == [{}, {"thing": 60}, {}, {"thing": 60}]


@pytest.mark.parametrize(
    ("side_px", "imgsz"),
    [(16, None), (15, 960), (11, 960), (10, 1280), (5, 1280), (1.8, 1536)],
)
def test_the_cheapest_size_that_gives_16_px_up_to_twice_the_present(side_px, imgsz):
    """Only boxes that could not be learnt at twice the size get more."""
    advice = advised(exactly(side_px)).to_dict()
    assert (advice["recommended"] or {}).get("imgsz") == imgsz


def test_a_head_is_listed_and_never_recommended():
    advice = advised(exactly(6))
    assert [4, 8, 16, 32] in [each["strides"] for each in advice.to_dict()["options"]]
    assert advice.to_dict()["recommended"]["strides"] == [8, 16, 32]
    assert " ".join(advice.text().split()).endswith("Train and predict with imgsz=1280.")


def test_boxes_beyond_reach_are_named_and_get_options():
    advice = advised([(600, 450)] * 100, imgsz=1280)
    assert not advice.change and "100% are beyond the head's reach" in advice.reason
    cured = [each for each in advice.to_dict()["options"] if not each["too_large"]]
    assert [(each["imgsz"], each["strides"][-1]) for each in cured] == [(896, 32), (1280, 64)]


def test_no_size_is_recommended_that_puts_other_boxes_beyond_reach():
    data = saved(scenes(np.random.default_rng(0), (9, 9, 300), (560, 300, 100), spread=0.05))
    assert anchor_plugin.check(put("free.yaml", FREE), data=data).to_dict()["recommended"]["imgsz"] == 960


def test_huge_images_get_tiles():
    advice = advised(exactly(30), (6000, 4000))  # 3.2 px at 640; 20 px in a tile of 960
    recommended = advice.to_dict()["recommended"]
    assert (recommended["tile"], recommended["imgsz"]) == ({"size": 960, "overlap": 0.2}, 640)
    assert recommended["cost"] == 8 * 5
    assert "Tile the images" in advice.text() and "--slice_size 960" in " ".join(advice.text().split())
    assert "not tested tiles by training" in " ".join(advice.text().split())


def test_huge_images_whose_boxes_a_larger_input_serves_are_not_tiled():
    recommended = advised(exactly(120), (6000, 4000)).to_dict()["recommended"]
    assert (recommended["imgsz"], "tile" in recommended) == (960, False)


def test_at_the_largest_sensible_size_nothing_is_promised():
    advice = advised(exactly(3), imgsz=1536)
    assert not advice.change and "no sensible size or tiling" in advice.reason


@pytest.mark.parametrize("name", CONFIGS)
def test_coco_gets_no_recommendation(name):
    rows = table("coco_val2017")[:3000]
    data = put_coco("a.json", rows[:, 2:4] * 640 / rows[:, :2].max(axis=1, keepdims=True), (640, 640))
    assert not anchor_plugin.check(config(name), data=data).advice.change


@pytest.mark.parametrize("name", ["yolov3.cfg", "yolov5.yaml", "retinanet.py"])
def test_with_anchors_the_size_comes_first_and_leaves_the_status_alone(run, name):
    saved(DATASETS["tiny"](np.random.default_rng(1)))
    run("patch", config(name), "--data", "boxes.json")
    ran = run("check", name, "--data", "boxes.json")
    assert ran.status == 0
    assert 0 < ran.said.index("Change the input size first") < ran.said.index("Keep the anchors")
    assert json.loads(run("check", name, "--data", "boxes.json", "--json").out)["advice"]["recommended"]


@pytest.mark.parametrize("seed", range(20))
def test_advice_always_gives_more_pixels_and_never_more_small_boxes(seed):
    rng = np.random.default_rng(seed)
    image_wh_px = rng.integers(200, 6000, 2)
    sizes_px = blob(*image_wh_px * np.exp(rng.uniform(-6, -2)), 200, rng.uniform(0, 1), seed)
    coverage = advised(
        sizes_px.clip(2, 199), image_wh_px.tolist(), imgsz=int(rng.integers(160, 1600))
    ).coverage
    if then := coverage.recommended:
        assert then in coverage.options and then.zoom >= 1.2 and then.option.cost > 1
        assert then.small_share <= coverage.present.small_share
        assert coverage.present.small_share > 1 / 3 or coverage.present.option.input_wh_px[0] < 256
        assert then.option.input_wh_px[0] % 32 == 0
        assert then.option.input_wh_px[0] <= 1536 or then.option.tile_px


def test_a_cfg_is_judged_and_written_at_the_size_asked_for():
    data = put_coco("a.json", blob(60, 10, 400), (640, 480))
    path = config("yolov3.cfg")
    by_hand = put("by_hand.cfg", resized(path.read_text(), 832, 608))
    expected = anchor_plugin.patch(by_hand, data=data, force=True)
    assert anchor_plugin.check(path, data=data, imgsz=(832, 608), force=True).levels == expected.levels
    anchor_plugin.patch(path, data=data, imgsz=(832, 608), force=True)
    assert path.read_text() == by_hand.read_text()


def resized(cfg, width, height):
    return re.sub(r"(?m)^height=\d+", f"height={height}", re.sub(r"(?m)^width=\d+", f"width={width}", cfg))


def test_a_long_side_keeps_a_cfgs_shape_and_is_written_on_keep_too():
    path = config("yolov3.cfg")
    text = put(path, resized(path.read_text(), 640, 352)).read_text()
    data = put_coco("a.json", blob(60, 60, 20))  # too few to change anchors for
    assert "+height=512" in anchor_plugin.diff(path, data=data, imgsz=928).diff
    assert not anchor_plugin.patch(path, data=data, imgsz=928).change
    assert path.read_text() == resized(text, 928, 512)
    assert not anchor_plugin.patch(path, data=data, imgsz=928).written


def test_a_size_that_darknet_cannot_train_at_is_refused():
    with pytest.raises(AnchorError, match="give --imgsz 512x320"):
        anchor_plugin.check(config("yolov3.cfg"), data="a.json", imgsz=(500, 300))


def test_a_cfg_is_offered_the_shape_of_its_images():
    data = put_coco("a.json", exactly(30), (1920, 480), per_image=1)
    advice = anchor_plugin.check(config("yolov3.cfg"), data=data).advice
    w, h = advice.recommended.option.input_wh_px
    assert 3.5 < w / h < 4.5 and f"patch --imgsz {w}x{h}" in advice.how


def test_a_yaml_takes_the_long_side(run):
    put_coco("a.json", exactly(30))
    ran = run("check", config("yolov5.yaml"), "--data", "a.json", "--imgsz", "480x960")
    assert "long side scaled to 960" in ran.said


MMDET = """
model = dict(type="Any", bbox_head={head})
pipeline = [dict(type="Resize", scale={scale}, keep_ratio=True)]
train_dataloader = dict(dataset=dict(type="LVISDataset", ann_file="a.json", pipeline=pipeline))
val_pipeline = [dict(type="Resize", scale={val_scale}, keep_ratio=True)]
val_dataloader = dict(dataset=dict(type="LVISDataset", ann_file="{val}", pipeline=val_pipeline))
"""
RETINA = (
    'dict(type="RetinaHead", anchor_generator=dict(type="AnchorGenerator", scales=[4], ratios=[1.0], '
    'strides=[8, 16, 32])), train_cfg=dict(assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.5))'
)


def mmdet(head=RETINA, scale=(640, 480), val_scale=None, val="a.json"):
    return put("mm.py", MMDET.format(head=head, scale=scale, val_scale=val_scale or scale, val=val))


def test_mmdetection_is_judged_at_another_size_but_not_patched_for_it():
    put_coco("a.json", blob(20, 8, 400), (640, 480))
    expected = anchor_plugin.check(mmdet(scale=(1280, 960)), force=True).levels
    assert anchor_plugin.check(mmdet(), imgsz=1280, force=True).levels == expected
    assert anchor_plugin.check(mmdet(), force=True).levels != expected
    for command in (anchor_plugin.diff, anchor_plugin.patch):
        with pytest.raises(AnchorError, match=r"\(1280, 960\) .*see line 3, 5"):
            command(mmdet(), imgsz=1280)
    assert anchor_plugin.patch(mmdet(), imgsz=(480, 640), force=True).written


@pytest.mark.parametrize(
    "head",
    [
        'dict(type="FCOSHead", strides=[8, 16, 32])',
        'dict(type="RTMDetHead", anchor_generator=dict(type="MlvlPointGenerator", strides=[8, 16, 32]))',
    ],
)
def test_anchor_free_mmdetection_models_get_advice(head):
    put_coco("a.json", exactly(12), (640, 480))
    advice = anchor_plugin.check(mmdet(head))
    assert advice.to_dict()["recommended"]["imgsz"] == [960, 704] and "(960, 704)" in advice.how
    assert not anchor_plugin.check(mmdet(head), imgsz=960).change


@pytest.mark.parametrize(("val_scale", "is_named"), [((800, 600), False), ((1280, 960), True)])
def test_testing_at_another_scale_is_named(val_scale, is_named):
    put_coco("a.json", exactly(40), (640, 480))
    notes = anchor_plugin.check(mmdet(val_scale=val_scale)).notes
    assert ["40 px under the training" in note and "but 80 px" in note for note in notes] == [True] * is_named


@pytest.mark.parametrize("spec", ["set.yaml", "set.data", "mm.py"])
@pytest.mark.parametrize(("val_px", "is_named"), [(56, False), (16, True), (None, False)])
def test_a_validation_split_of_another_size_is_named(spec, val_px, is_named):
    """One that cannot be read stops nothing."""
    for split, side_px in (("train", 64), ("val", val_px)):
        put_image(f"{split}/0.png", (640, 640))
        rows = (
            [f"0 {0.1 + n / 100} .5 {side_px / 640} {side_px / 640}" for n in range(70)] if side_px else ["?"]
        )
        put(f"{split}/0.txt", "\n".join(rows))
        put(f"{split}.txt", f"{split}/0.png")
    put("set.yaml", "train: train\nval: val\n")
    put("set.data", "train=train.txt\nvalid=val.txt\n")
    put_coco("a.json", exactly(64), (640, 640))
    put_coco("b.json", exactly(val_px), (640, 640)) if val_px else put("b.json", "{")
    mmdet(val="b.json")
    notes = anchor_plugin.check(put("free.yaml", FREE), data=spec).notes
    assert ["64 px in the training split, but 16 px" in note for note in notes] == [True] * is_named


@pytest.mark.parametrize("name", CONFIGS)
def test_the_verdict_fits_one_screen_and_verbose_has_the_rest(run, name):
    saved(DATASETS["tiny"](np.random.default_rng(1)))
    short, long = (run("check", config(name), "--data", "boxes.json", *more).out for more in ([], ["-v"]))
    assert len(short.splitlines()) <= 24 and set(short.splitlines()) < set(long.splitlines())
    for words in ("mean IoU", "boxes at stride", "compute\n"):
        assert words in long and words not in short.split("Change the input")[0]


@pytest.mark.parametrize(("imgsz", "advised_px"), [(128, 256), (160, 320), (224, 320), (256, None)])
def test_a_very_small_input_is_raised_even_for_large_boxes(imgsz, advised_px):
    advice = advised(exactly(300), imgsz=imgsz)
    assert (advice.to_dict()["recommended"] or {}).get("imgsz") == advised_px
    assert ("even large boxes" in advice.reason) == bool(advised_px)


def test_advice_that_stops_at_twice_the_size_says_so():
    assert advised(exactly(5)).reason.endswith("so check again at that size")
    assert advised(exactly(10)).reason.endswith("4 times the compute")
