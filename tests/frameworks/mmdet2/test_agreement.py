"""Our reading of 2.x's pipelines, datasets and checkpoints, against the real ones."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.mmdet.config import MmdetConfig
from frameworks.mm import flat, real_boxes, sizes_of, stock
from support import git, module, put

BASE = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
LOADING = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}]


def step(name, **settings):
    return {"type": name, **settings}


def user_config(dataset, more=""):
    return put("user.py", f"_base_ = {str(stock(BASE))!r}\ndata = dict(train={dataset!r})\n{more}")


def drawn_set(drawn, **more):
    files = {"ann_file": str(drawn / "train.json"), "img_prefix": str(drawn)}
    return {**files, "classes": ("word", "line"), **more}


WIDE = step("Resize", img_scale=(300, 200))
PIPELINES = {
    "keeps the ratio": [WIDE],
    "stretches": [step("Resize", img_scale=(100, 300), keep_ratio=False)],
    "range": [step("Resize", img_scale=[(100, 400), (500, 300)], keep_ratio=False)],
    "values": [step("Resize", img_scale=[(400, 100), (400, 300), (90, 90)], multiscale_mode="value")],
    "jitter": [step("Resize", img_scale=(200, 300), ratio_range=(0.3, 1.5))],
    "crop": [WIDE, step("RandomCrop", crop_size=(40, 250), allow_negative_crop=True)],
    "relative crop": [
        step("RandomCrop", crop_size=(0.3, 0.9), crop_type="relative", allow_negative_crop=True),
        WIDE,
    ],
    "pad": [
        WIDE,
        step("Pad", size=(300, 900)),
        step("Resize", img_scale=(99, 99), keep_ratio=False, override=True),
    ],
    "policies": [step("AutoAugment", policies=[[WIDE], [step("Resize", img_scale=(100, 100))]])],
}


@pytest.mark.parametrize("name", PIPELINES)
def test_box_sizes_agree_with_the_real_pipeline(name):
    data = str(real_boxes("coco_val2017", 200))
    path = user_config({"ann_file": data, "img_prefix": "", "pipeline": [*LOADING, *PIPELINES[name]]})
    real = module("mmdet.datasets").build_dataset(module("mmcv").Config.fromfile(path).data.train)
    np.random.seed(0)
    corners = np.vstack([real[number % len(real)]["gt_bboxes"] for number in range(1000)])
    ours = MmdetConfig(path, path.read_text())
    ours_px, _ = ours.detector.resize.training_px(ours.read_data(ReadOptions())[0].boxes.shuffled(10**6), 0)
    assert ours_px.mean(axis=1) == pytest.approx((corners[:, 2:] - corners[:, :2]).mean(axis=0), rel=0.05)


def test_the_patched_config_trains_and_its_published_checkpoint_agrees(drawn, run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # with more, this old torch has hung in a backward pass
    pipeline = [
        *LOADING,
        step("Resize", img_scale=(160, 128)),
        step("RandomFlip", flip_ratio=0.5),
        step("Pad", size_divisor=32),
        step("DefaultFormatBundle"),
        step("Collect", keys=["img", "gt_bboxes", "gt_labels"]),
    ]
    path = user_config(
        drawn_set(drawn, pipeline=pipeline),
        "data.update(workers_per_gpu=0, samples_per_gpu=2)\n"
        "model = dict(backbone=dict(init_cfg=None), bbox_head=dict(num_classes=2))\n"
        "runner = dict(_delete_=True, type='IterBasedRunner', max_iters=2)\n"
        "log_config = dict(interval=1)\ncheckpoint_config = dict(interval=2)\n",
    )
    verdict = anchor_plugin.patch(path)
    assert verdict.change and verdict.data.boxes == 320
    assert run("review", "user.py.bak", path).status == 0 and run("review", path, "user.py.bak").status == 1

    tools = Path(module("mmdet").__file__).parent / ".mim/tools"
    subprocess.run([sys.executable, tools / "train.py", path, "--no-validate", "--seed", "0"], check=True)
    [log] = Path("work_dirs/user").glob("*.log.json")
    losses = [json.loads(line).get("loss") for line in log.read_text().splitlines()[1:]]
    assert len(losses) == 2 and all(map(math.isfinite, losses))
    model = module("mmdet.apis").init_detector("work_dirs/user/user.py", "work_dirs/user/latest.pth", "cpu")
    assert sizes_of(model.bbox_head.prior_generator) == pytest.approx(flat(verdict.levels), abs=0.01)

    publish = tools / "model_converters/publish_model.py"
    subprocess.run([sys.executable, publish, "work_dirs/user/latest.pth", "out.pth"], check=True)
    [published] = Path().glob("out-*.pth")
    assert anchor_plugin.show(published) == anchor_plugin.show("work_dirs/user/latest.pth") == verdict.levels
    assert run("review", "user.py.bak", published).status == 1
    for trained in (path, Path("work_dirs/user/user.py")):
        assert anchor_plugin.patch(trained, num_ratios=2, force=True).written.stem == "user_anchors"


def test_own_datasets_and_transforms_are_run(drawn):
    put(
        "my_code2.py",
        "from mmdet.datasets import DATASETS, PIPELINES, CocoDataset\n"
        "@DATASETS.register_module()\nclass MyData(CocoDataset): pass\n"
        "@PIPELINES.register_module()\nclass MyAug:\n"
        "    def __init__(self, zoom): self.zoom = zoom\n"
        "    def __call__(self, sample): return {**sample, 'gt_bboxes': sample['gt_bboxes'] * self.zoom}\n",
    )

    def check(name, *steps):
        dataset = drawn_set(drawn, type=name, pipeline=[WIDE, *steps])
        return anchor_plugin.check(user_config(dataset, "custom_imports = dict(imports=['my_code2'])"))

    assert check("MyData", step("MyAug", zoom=1)).proposal == check("CocoDataset").proposal
    with pytest.raises(anchor_plugin.AnchorError, match="MyAug, and when run, it turned a box of"):
        check("CocoDataset", step("MyAug", zoom=0.5))


def test_a_branch_is_reviewed_through_its_bases(drawn, run):
    user_config(drawn_set(drawn))
    put("child.py", "_base_ = 'user.py'\n")
    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "first")):
        git(*words)
    user_config(drawn_set(drawn), "model = dict(bbox_head=dict(anchor_generator=dict(strides=[8, 16])))\n")
    ran = run("review", "--base", "HEAD")
    assert ran.status == 1 and "child.py: 2 strides, but the neck's `num_outs` is 5" in ran.said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = y", "user.py:3: mmcv cannot load it: NameError"),
        ("x = (", "mmcv cannot load it: SyntaxError"),
        ("", "run `anchor-plugin patch` on it"),
    ],
)
def test_messages(run, text, message):
    search_path, ran = sys.path[:], run("hook", user_config({}, text))
    assert (ran.status, ran.err.count("\n")) == (2, 1) and message in ran.err
    assert sys.path == search_path
