"""Detectron2 with Python in play: LazyConfig files, config objects, its catalog, and training."""

import builtins
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import anchor_plugin
from anchor_plugin import AnchorError
from frameworks.pytorch.d2 import loaded, parts
from gating import commit, failures
from support import module, put, put_coco, sizes_px

MINE = "my_faster_rcnn.yaml"
LAZY = """from detectron2.data.datasets import register_coco_instances
from detectron2.model_zoo import get_config

register_coco_instances("drawn", {}, "train.json", ".")
_base = get_config("COCO-Detection/retinanet_R_50_FPN_1x.py")
model, dataloader, train = _base.model, _base.dataloader, _base.train
dataloader.train.dataset.names = "drawn"
"""
CHILD = "from .base import dataloader, model, train\n"
PREDICT = """
import sys, torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
torch.set_num_threads(int(sys.argv[1]))
for name in sys.argv[2:]:
    cfg = get_cfg()
    cfg.merge_from_file(name)
    cfg.merge_from_list(["MODEL.WEIGHTS", "output/model_final.pth", "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0])
    found = DefaultPredictor(cfg)(torch.load("image.pth").numpy())["instances"]
    torch.save(found.pred_boxes.tensor, name + ".boxes")
"""


@pytest.fixture(autouse=True)
def catalog(example):
    example("detectron2")
    data = module("detectron2.data")
    yield data.DatasetCatalog
    for each in (data.DatasetCatalog, data.MetadataCatalog):
        each.pop("drawn", None)


def register():
    module("detectron2.data.datasets").register_coco_instances("drawn", {}, "train.json", ".")


def test_a_new_process_gets_the_same_boxes(run):
    torch, script = module("torch"), runpy.run_path("train.py")
    model, cfg = script["trainer"].model.eval(), script["cfg"]
    model.roi_heads.box_predictor.test_score_thresh = 0.0
    torch.save(image := torch.randint(255, (480, 640, 3), dtype=torch.uint8), "image.pth")
    with torch.no_grad():
        boxes = model([{"image": image.permute(2, 0, 1).float()}])[0]["instances"].pred_boxes.tensor
    threads = str(torch.get_num_threads())
    subprocess.run([sys.executable, "-c", PREDICT, threads, "output/config.yaml", MINE], check=True)
    assert len(boxes) and torch.allclose(torch.load("output/config.yaml.boxes"), boxes, atol=0.01)
    assert (torch.load(f"{MINE}.boxes")[0] - boxes[0]).abs().max() > 1
    assert anchor_plugin.show("output/config.yaml") == anchor_plugin.show(cfg) != anchor_plugin.show(MINE)
    assert "give the config.yaml beside it" in run("show", "output/model_final.pth").err

    assert anchor_plugin.patch(loaded(MINE)).levels == anchor_plugin.show(cfg)  # as a resumed run does
    other, cfg = put_coco("poles.json", [(20, 200)] * 200), loaded(MINE)
    with pytest.raises(AnchorError, match=r"trained with other anchors.*another OUTPUT_DIR"):
        anchor_plugin.patch(cfg, data=other, force=True)
    assert cfg == loaded(MINE)
    written = anchor_plugin.patch("output/config.yaml", data=other, force=True)
    assert written.written.name == "config_anchors.yaml"
    assert anchor_plugin.show(loaded(written.written)) == written.levels


def test_a_frozen_config_and_the_lines_that_diff_prints():
    register()
    cfg, by_hand = loaded(MINE), loaded(MINE)
    cfg.freeze()
    exec(anchor_plugin.diff(cfg).diff, {"cfg": by_hand})
    assert cfg == loaded(MINE) and not Path("output").exists()
    assert "predict with output/config.yaml" in anchor_plugin.patch(cfg).text()
    assert cfg == by_hand != loaded(MINE) and cfg.is_frozen()


def test_a_mistyped_attribute_is_a_fault():
    cfg = loaded(MINE)
    cfg.MODEL.ANCHOR_GENERATOR.SIZE = [[8]]
    [fault] = anchor_plugin.check(cfg, data="train.json").faults
    assert "write `SIZES`" in fault


def test_records_in_the_catalog(catalog):
    modes, cfg = module("detectron2.structures").BoxMode, loaded(MINE)
    boxes = [
        {"bbox": [10, 20, 70, 50], "bbox_mode": modes.XYXY_ABS, "category_id": 0},
        {"bbox": [10, 20, 70, 50], "bbox_mode": modes.XYWH_ABS, "category_id": 1},
        {"bbox": [10, 20, 30, 30], "bbox_mode": modes.XYWH_ABS, "category_id": 1, "iscrowd": 1},
    ]
    with pytest.raises(AnchorError, match="'drawn' is not registered"):
        anchor_plugin.check(cfg)
    catalog.register("drawn", lambda: [{"file_name": "images/train/000.jpg", "annotations": boxes}])
    assert sizes_px(*anchor_plugin.check(cfg).datasets) == [(60, 30), (70, 50)]
    boxes[0].update(bbox=[10, 20, 70, 50, 30], bbox_mode=modes.XYWHA_ABS)
    with pytest.raises(AnchorError, match=r"000\.jpg: its boxes are rotated"):
        anchor_plugin.check(cfg)


def test_our_quick_reading_of_coco_gives_the_catalogs_boxes(catalog):
    register()
    [quick], records = anchor_plugin.check(loaded(MINE)).datasets, catalog.get("drawn")
    catalog["drawn"] = lambda: records
    [slow] = anchor_plugin.check(loaded(MINE)).datasets
    assert (quick.source, slow.source) == ("train.json", "drawn") and sizes_px(quick) == sizes_px(slow)


def test_a_lazy_config_gets_lines_added_and_then_edited(catalog):
    put("base.py", LAZY)
    path = put("mine.py", CHILD)
    assert anchor_plugin.patch(path).levels == anchor_plugin.show(path) and "drawn" not in catalog
    assert path.read_text().startswith(f"{CHILD}\nmodel.anchor_generator.sizes = [")
    assert not anchor_plugin.patch(path, force=True).change
    verdict = anchor_plugin.patch(path, num_ratios=4)
    assert path.read_text().count("sizes") == 1 and path.read_text().endswith("model.head.num_anchors = 12\n")
    assert parts(loaded(path))[0].num_anchors == [12] * 5
    assert not anchor_plugin.review("base.py", verdict.backup).failed  # although it is registered now


def test_a_generator_is_edited_where_it_stands():
    text = f"""{LAZY}from detectron2.config import LazyCall as L
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
RATIOS = [[0.5, 1.0, 2.0]]  # mine
model.anchor_generator = L(DefaultAnchorGenerator)(
    sizes=[32, 40, 50], aspect_ratios=RATIOS, strides=[8, 16, 32, 64, 128]
)
""".replace("\n", "\r\n")
    levels = anchor_plugin.patch(path := put("a.py", text)).levels
    written = path.read_bytes().decode()
    assert written.endswith("aspect_ratios=RATIOS, strides=[8, 16, 32, 64, 128]\r\n)\r\n")
    assert "]]  # mine\r\n" in written and anchor_plugin.show(loaded(path)) == levels


def test_a_lazy_object_and_the_config_that_it_leaves():
    cfg = loaded(put("base.py", LAZY))
    levels = anchor_plugin.patch(cfg).levels
    assert anchor_plugin.show(cfg) == anchor_plugin.show("output/config.yaml") == levels
    levels = anchor_plugin.patch("output/config.yaml", num_ratios=2).levels
    assert anchor_plugin.show(module("detectron2.config").LazyConfig.load("output/config.yaml")) == levels
    put("output/model_final.pth")
    verdict = anchor_plugin.patch("base.py", output="it's 1.py", num_ratios=5)
    assert anchor_plugin.show("it's 1.py") == verdict.levels
    assert anchor_plugin.patch("base.py").written == Path("base_anchors.py")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("model.anchor_generator.sizes = 1 / 0", "mine.py:2: Detectron2 cannot load it: ZeroDivisionError"),
        ("from .gone import a", "mine.py:2: Detectron2 cannot load it: ImportError"),
        ("open('ran', 'w')", "mine.py:2: this line is a program's"),
        (
            "model.anchor_generator._target_ = 'detectron2.modeling.RotatedAnchorGenerator'",
            "model RotatedAnchor",
        ),
        ("dataloader.train.mapper._target_ = 'mine.Mapper'", "--skip-transform Mapper"),
        ("dataloader.train.mapper.augmentations[1]._target_ = 'mine.Blur'", "--skip-transform Blur"),
    ],
)
def test_what_is_refused(lines, words):
    put("base.py", LAZY)
    importer = builtins.__import__
    with pytest.raises(AnchorError, match=words):
        anchor_plugin.check(path := put("mine.py", CHILD + lines))
    assert builtins.__import__ is importer and not Path("ran").exists()
    if "--skip" in words:
        assert anchor_plugin.check(path, skip_transform=words.split()[1:]).change


def test_fcos_gets_input_advice():
    data = put_coco("specks.json", [(7, 6)] * 200)
    advice = anchor_plugin.check("detectron2:COCO-Detection/fcos_R_50_FPN_1x.py", data=data)
    assert advice.is_anchor_free and advice.coverage.present.option.strides_px == (8, 16, 32, 64, 128)
    assert "dataloader.train.mapper" in advice.how


def test_the_gate_follows_imports(run):
    put("base.py", LAZY)
    put("mine.py", CHILD)
    commit()
    anchor_plugin.patch("base.py")
    Path("base.py.bak").unlink()
    assert failures(run) == {"base.py": False, "mine.py": False}
    commit()
    put("base.py", LAZY)
    assert failures(run) == {"base.py": True, "mine.py": True}
    commit()
    put("mine.py", CHILD + "model.head.num_anchors = 3\n")
    assert "it is 3, but each cell has 9 anchors" in run("review", "--base", "HEAD").said
