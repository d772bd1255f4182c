"""2.x configs, read with mmengine. tests/frameworks/mmdet2 has the real thing."""

from pathlib import Path

import pytest

import anchor_plugin
from anchor_plugin import AnchorError
from support import blob, module, put, put_coco

GENERATOR = "dict(type='AnchorGenerator', scales=[8], ratios=[0.5, 1.0, 2.0], strides=[4, 8, 16, 32, 64])"
TRAIN_CFG = "train_cfg=dict(rpn=dict(assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.7, min_pos_iou=0.3)))"
MODEL = (
    f"model = dict(type='RPN', rpn_head=dict(type='RPNHead', anchor_generator={GENERATOR}), {TRAIN_CFG})\n"
)
RESIZE = "dict(type='Resize', img_scale=(320, 320))"


@pytest.fixture(autouse=True)
def boxes():
    module("mmengine")
    put_coco("a.json", blob(160, 30))


def leaf(steps=RESIZE, more="classes=('thing',)", file="'a.json'", name="CocoDataset"):
    return f"dict(type='{name}', ann_file={file}, pipeline=[{steps}], {more})"


def old(train, model=MODEL):
    return put("old.py", f"{model}data = dict(samples_per_gpu=2, train={train})\n")


def new(steps, more=""):
    dataset = leaf(steps, "metainfo=dict(classes=('thing',))")
    return put("new.py", f"{MODEL}train_dataloader = dict(dataset={dataset})\n{more}")


def test_twins_get_one_answer_although_one_keeps_its_old_keys():
    twin = new("dict(type='Resize', scale=(320, 320), keep_ratio=True)", "data = dict(train=dict(type='X'))")
    verdict = anchor_plugin.check(old(leaf()))
    assert verdict.change and verdict.proposal == anchor_plugin.check(twin).proposal
    assert verdict.sizing == "fitted into 320x320, by Resize"


def test_train_cfg_may_lie_outside_the_model():
    outside = MODEL.replace(f", {TRAIN_CFG}", "") + TRAIN_CFG + "\n"
    assert anchor_plugin.check(old(leaf(), outside)).proposal == anchor_plugin.check(old(leaf())).proposal


@pytest.mark.parametrize(
    "train",
    [
        f"[{leaf()}, {leaf(file=repr('b.json'))}]",
        f"dict(type='ConcatDataset', datasets=[{leaf()}, {leaf(file=repr('b.json'))}])",
        f"dict(type='RepeatDataset', times=3, dataset={leaf(file=['a.json', 'b.json'])})",
        leaf(more="classes='names.txt', data_root='.', img_prefix=['', '']", file=["a.json", "b.json"]),
    ],
)
def test_ways_to_pool(train):
    put_coco("b.json", blob(30, 30, 7))
    put("names.txt", "thing\r\n")
    assert anchor_plugin.check(old(train)).data.boxes == 807
    assert anchor_plugin.fit("old.py").data.boxes == 807


def test_voc_lies_under_the_image_prefix():
    box = (
        "<object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>60</ymax></bndbox>"
    )
    size = "<size><width>99</width><height>99</height></size>"
    put(
        "07/Annotations/a.xml",
        f"<annotation>{size}{box.format(50)}</object>{box.format(9)}</object></annotation>",
    )
    put("07/train.txt", "a\n")
    config = old(leaf(more="img_prefix='07/', min_size=17", file="'07/train.txt'", name="VOCDataset"))
    assert anchor_plugin.check(config).data.boxes == 1


def test_classes_that_were_edited_in_the_source():
    def with_classes(count):
        return old(leaf(more=""), f"{MODEL}model['roi_head'] = dict(bbox_head=dict(num_classes={count}))\n")

    assert anchor_plugin.check(with_classes(1)).data.boxes == 800
    for count, message in ((3, "model has 3 classes"), (80, "expects the classes 'person'")):
        with pytest.raises(AnchorError, match=message + r".* set `classes=\(...\)`"):
            anchor_plugin.check(with_classes(count))


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (leaf("dict(type='Resize', scale=(9, 9))"), "Resize has no `img_scale`"),
        (leaf("dict(type='Resize', img_scale=[(9, 9), (8, 8), (7, 7)])"), "multiscale_mode='value'"),
        (leaf("dict(type='Rotate', level=5)"), "--skip-transform Rotate"),
        ("None", "no `data.train`"),
        ("'a.json'", "wrong form"),
    ],
)
def test_messages(run, train, message):
    ran = run("patch", old(train), "--force")
    assert (ran.status, ran.err.count("\n")) == (2, 1) and message in ran.err


def test_hook_points_to_patch(run):
    text = old(leaf()).read_text()
    ran = run("hook", "old.py")
    assert ran.status == 2 and "anchor-plugin patch" in ran.err
    assert Path("old.py").read_text() == text


def test_no_edit_needs_mmengine():
    """Only `_base_.model...` could reach into an inherited list."""
    heads = f"[dict(type='RPNHead', anchor_generator={GENERATOR})]"
    old(leaf(), f"model = dict(type='RPN', rpn_head={heads}, {TRAIN_CFG})\n")
    with pytest.raises(AnchorError, match=r"nothing was written. Set:\n  model.rpn_head.0.anchor_generator"):
        anchor_plugin.patch(put("child.py", "_base_ = 'old.py'\n"))
