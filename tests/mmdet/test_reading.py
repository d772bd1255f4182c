import json
from collections import Counter
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.labels.dataset import sound_boxes
from support import blob, module, put, put_coco

PIPELINE = "train_dataloader.dataset.pipeline"


@pytest.fixture(autouse=True)
def mmdet_example(example):
    module("mmengine")
    example("mmdet")


def child(text):
    return put("x.py", f"_base_ = 'my_faster_rcnn.py'\n{text}\n")


def dataset(text):
    return child(f"train_dataloader = dict(dataset={text})")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", "x.py:2: mmengine cannot load it: SyntaxError"),
        ("\nx = y", "x.py:3: mmengine cannot load it: NameError"),
        ("model = dict(rpn_head=None)", "FasterRCNN is anchor-free here"),
        ("model = dict(rpn_head=dict(anchor_generator=dict(type='MyPriors')))", "we do not model MyPriors"),
        ("model = dict(rpn_head=dict(_delete_=True, prior_generator=dict(type='Mine')))", "not model Mine"),
        ("model = dict(rpn_head=dict(_delete_=True, type='RPNHead'))", "RPNHead's default anchors"),
        ("model = dict(rpn_head=dict(_delete_=True, anchor_ratios=[1]))", "MMDetection 1.x"),
        ("model = dict(rpn_head=dict(anchor_generator=dict(ratios=[0, 1])))", "`ratios` must be a flat list"),
        (
            "model = dict(rpn_head=dict(anchor_generator=dict(scales=[[4], [8]])))",
            "`scales` must be a flat list",
        ),
        ("model = dict(rpn_head=dict(anchor_generator=dict(octave_base_scale=4)))", "set the other to None"),
        ("model = dict(rpn_head=dict(anchor_generator=dict(strides=8)))", "wrong form"),
        ("model = dict(train_cfg=dict(rpn=dict(assigner=dict(type='Odd'))))", "we do not model Odd"),
        ("model = dict(train_cfg=dict(rpn=dict(assigner=dict(min_pos_iou='x'))))", "wrong form"),
        (f"_base_.{PIPELINE}.append(dict(type='Resize', scale=(1e308, 9)))", "Resize needs sizes from"),
        (f"_base_.{PIPELINE}.append(dict(type='Resize', scale=(0.5, 0.5)))", "Resize needs sizes from"),
        (f"_base_.{PIPELINE}.append(dict(type='Mosaic', img_scale=0.5))", "Mosaic needs sizes from"),
        (
            f"_base_.{PIPELINE}.append(dict(type='BatchSyncRandomResize', random_size_range=(-9, 9)))",
            "BatchSyncRandomResize needs sizes from",
        ),
        (f"_base_.{PIPELINE}.append(dict(type='RandomAffine', border=1e999))", "inf is not finite"),
        ("train_dataloader = dict(dataset=dict(ann_file='no.json'))", "no.json do not exist"),
        ("train_dataloader = dict(dataset=dict(type='Mine'))", "Mine can be read only through MMDetection"),
        ("train_dataloader = dict(dataset=dict(metainfo=None))", "expects the classes 'person', 'bicycle'"),
        ("train_dataloader = dict(dataset=dict(metainfo=dict(classes=('Word'))))", "has 'word', 'line'"),
        (f"_base_.{PIPELINE}.append(dict(type='MyZoom'))", "--skip-transform MyZoom"),
    ],
)
def test_messages(run, text, message):
    ran = run("patch", child(text), "--force")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert message in ran.err and ran.err.count("x.py") == 1
    assert not list(Path().glob("*.bak"))


def test_unknown_transforms_are_never_silent():
    config = child(f"_base_.{PIPELINE}.extend([dict(type='MyZoom'), dict(type='MyFog')])")
    with pytest.raises(anchor_plugin.AnchorError, match=r"could not run it here .* --skip-transform MyFog"):
        anchor_plugin.check(config, skip_transform=["MyZoom"])
    skipped = anchor_plugin.check(config, skip_transform=["MyZoom", "MyFog"])
    assert skipped.proposal == anchor_plugin.check("my_faster_rcnn.py").proposal


def pooled(*parts):
    leaf = (
        "dict(type='CocoDataset', ann_file={!r}, pipeline=[dict(type='Resize', scale={}, keep_ratio=True)])"
    )
    leaves = ", ".join(leaf.format(*part) for part in parts)
    return dataset(f"dict(_delete_=True, type='ConcatDataset', datasets=[{leaves}])")


def test_each_pooled_dataset_has_its_own_pipeline():
    put_coco("a.json", blob(32, 32, 400, spread=0), name="person")
    put_coco("b.json", blob(128, 128, 40, spread=0), name="person")
    config = pooled(("a.json", (640, 480)), ("b.json", (320, 240)))
    verdict = anchor_plugin.check(config)
    boxes = sound_boxes(verdict.datasets).shuffled(10**6)
    drawn_px, source = verdict.resize.training_px(boxes, 0)
    assert Counter(verdict.resize.plain_px(boxes)[0].round().tolist()) == {32: 400, 64: 40}
    assert drawn_px == pytest.approx(verdict.resize.plain_px(boxes)[:, source], abs=0.01)
    assert len(set(Counter(source.tolist()).values())) == 1 and not verdict.notes
    assert "sized as the first" in anchor_plugin.check(config, data="b.json").notes[0]


def test_boxes_with_no_area_are_dropped_or_noted():
    def with_no_area(count):
        coco = json.loads(Path("train.json").read_text())
        for note in coco["annotations"][:count]:
            note["area"] = 0
        put("zero.json", json.dumps(coco))
        return dataset("dict(ann_file='zero.json')")

    assert anchor_plugin.check(with_no_area(5)).data.boxes == 315
    with pytest.raises(anchor_plugin.AnchorError, match="an `area` of 0: MMDetection drops such boxes"):
        anchor_plugin.check(with_no_area(320))
    verdict = anchor_plugin.check("my_faster_rcnn.py", data="zero.json")
    assert verdict.data.boxes == 320 and "drops labels with an `area` of 0" in verdict.notes[0]


def test_one_of_several_generators_is_chosen(run):
    generator = "dict(type='AnchorGenerator', scales=[8], ratios=[1.0], strides=[4, 8, 16, 32, 64])"
    assigners = "dict(assigner=dict(type='Hungarian')), _base_.model.train_cfg"
    config = child(
        f"model = dict(bbox_head=[dict(type='ATSSHead', anchor_generator={generator})], "
        f"train_cfg=[{assigners}, dict(assigner=dict(type='ATSSAssigner', topk=9))])"
    )
    keys, shown = (
        ["model.rpn_head.anchor_generator", "model.bbox_head.0.anchor_generator"],
        run("show", config),
    )
    assert shown.status == 0 and set(keys) < set(shown.out.splitlines())
    for words in (["check"], ["show", "--json"], ["hook"], ["check", "--generator", "model"]):
        ran = run(words[0], config, *words[1:])
        assert ran.status == 2 and "--generator" in ran.err

    atss = anchor_plugin.show(config, generator="bbox_head")
    rpn = anchor_plugin.patch(config, generator="rpn_head").levels
    assert [anchor_plugin.show(config, generator=key) for key in keys] == [rpn, atss]
    assert run("review", config, "x.py.bak", "--generator", "rpn_head").status == 1
    verdict = anchor_plugin.patch(put("y.py", "_base_ = 'x.py'\n"), generator="bbox_head", force=True)
    assert verdict.proposal.rule.top_k == 9 and verdict.levels != atss
    assert [anchor_plugin.show("y.py", generator=key) for key in keys] == [rpn, verdict.levels]


def test_a_stock_name_needs_its_package(run):
    assert "`mmnone` is not installed here" in run("show", "mmnone::ssd/ssd300_coco.py").err


def test_wrappers_data_root_classes_and_filters():
    put_coco("more/a.json", [(0.5, 30), *blob(30, 30, 7)], name="word")
    put_coco("more/small.json", blob(9, 9, 4), image_wh_px=(20, 20), name="word")
    leaf = "dict(type='CocoDataset', data_root='{}', ann_file='{}', metainfo=dict(classes=('word',)))"
    leaves = ", ".join(leaf.format(*where) for where in (("", "train.json"), ("more", "a.json")))
    inner = f"dict(type='ConcatDataset', datasets=[{leaves}])"
    config = dataset(f"dict(_delete_=True, type='RepeatDataset', dataset={inner})")
    labels = [note["category_id"] for note in json.loads(Path("train.json").read_text())["annotations"]]
    data = anchor_plugin.check(config).data
    assert data.boxes == labels.count(0) + 7
    assert sorted(tally.count for tally in data.skipped.values()) == [1, labels.count(1)]
    with pytest.raises(anchor_plugin.AnchorError, match="4 skipped: under the config's size filters"):
        anchor_plugin.check(dataset("dict(ann_file='more/small.json', filter_cfg=dict(min_size=32))"))


def test_voc_style():
    corners = "<xmin>1</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>60</ymax>"
    box = f"<object><name>{{}}</name><bndbox>{corners}</bndbox></object>"
    boxes = box.format("word", 50) + box.format("word", 9) + box.format("other", 50)
    put(
        "voc/07/Annotations/a.xml",
        f"<annotation><size><width>99</width><height>99</height></size>{boxes}</annotation>",
    )
    put("voc/07/train.txt", "a\n")
    config = dataset(
        "dict(type='VOCDataset', data_root='voc', ann_file='07/train.txt', "
        "data_prefix=dict(sub_data_root='07'), filter_cfg=dict(bbox_min_size=32))"
    )
    assert anchor_plugin.check(config).data.boxes == 1


def test_data_replaces_the_dataset_and_its_classes_but_keeps_the_pipeline():
    put_coco("other.json", blob(40, 40, spread=0), image_wh_px=(1280, 960))
    verdict = anchor_plugin.check("my_faster_rcnn.py", data="other.json")
    assert verdict.proposal.before.mean_iou == pytest.approx((20 / 32) ** 2, abs=1e-3)
    doubled = anchor_plugin.check(
        "my_faster_rcnn.py", data="other.json", cfg_options=[f"{PIPELINE}.2.scale=(1024,768)"]
    )
    assert doubled.proposal.before.mean_iou == pytest.approx(1, abs=1e-3)


def test_a_config_serves_as_data_for_any_other():
    assert anchor_plugin.fit("my_faster_rcnn.py").anchors == anchor_plugin.fit("train.json").anchors


def test_an_adaptive_assigner_keeps_and_says_why():
    verdict = anchor_plugin.check(
        child("model = dict(train_cfg=dict(rpn=dict(assigner=dict(type='ATSSAssigner', topk=9))))")
    )
    assert verdict.proposal.after.score > verdict.proposal.before.score + 0.1
    assert (verdict.change, verdict.reason[:23]) == (False, "ATSS adapts to each box")


def test_what_a_config_prints_stays_out_of_the_diff(run):
    assert run("diff", child("print('hello')")).out.startswith("--- a/x.py")
