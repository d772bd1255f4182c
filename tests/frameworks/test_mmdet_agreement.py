"""Our models of MMDetection's pipelines and assigners, against the real ones."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats.coco import read_coco
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_adapters.records import encode_record
from anchor_core.matching.rule import Miss
from frameworks.mm import (
    FIVE,
    flat,
    head_of,
    load,
    real_boxes,
    runner,
    sizes_of,
    small_config,
    stock,
    without_albumentations,
)
from support import git, module, put

CONFIGS = {
    **FIVE,
    "ssd300": "mmdet::ssd/ssd300_coco.py",
    "multiscale": "mmdet::retinanet/retinanet_r50_fpn_ms-640-800-3x_coco.py",
    "jitter": "mmdet::nas_fpn/retinanet_r50_fpn_crop640-50e_coco.py",
    "atss": "mmdet::atss/atss_r18_fpn_8xb8-amp-lsj-200e_coco.py",
}


def real_samples(config, data, count):
    """Corners and image size, from the config's own pipeline less its colour steps."""
    leaf = config.train_dataloader.dataset
    leaf = leaf.get("dataset", leaf)
    steps = [
        s
        for s in without_albumentations(leaf.pipeline)
        if not any(w in s.type for w in ("Photo", "HSV", "Pack"))
    ]
    leaf.update(data_root="", ann_file=str(data), data_prefix={"img": ""}, pipeline=steps)
    dataset = module("mmengine.registry").DATASETS.build(leaf)
    np.random.seed(0)
    for number in range(count):
        sample = dataset[number % len(dataset)]
        yield sample["gt_bboxes"].tensor, sample["img"].shape[:2]


def our_detector(name):
    path = stock(CONFIGS[name])
    return MmdetConfig(path, path.read_text()).detector


# One pass is exact without augmentation. Random crops need many before the median is steady.
PASSES = {
    "faster_rcnn": 1,
    "retinanet": 1,
    "multiscale": 4,
    "jitter": 2,
    "atss": 6,
    "yolov5": 8,
    "yolov3": 12,
    "ssd300": 12,
}


@pytest.mark.parametrize(
    ("name", "table"), [*((name, "coco_val2017") for name in PASSES), ("ssd300", "voc2007_trainval")]
)
def test_box_sizes_agree_with_the_real_pipeline(name, table):
    data, count = real_boxes(table, 400), PASSES[name] * 400
    corners = np.vstack([boxes.numpy() for boxes, _ in real_samples(load(stock(CONFIGS[name])), data, count)])
    real_px = np.sqrt((corners[:, 2:] - corners[:, :2]).prod(axis=1))
    boxes = read_coco(data, ReadOptions()).boxes.shuffled(10**6)
    ours_px = np.hstack(
        [np.sqrt(our_detector(name).resize.training_px(boxes, seed)[0].prod(axis=0)) for seed in (0, 1)]
    )
    low, median, high = (
        np.percentile(ours_px, [5, 50, 95]) / np.percentile(real_px[real_px > 0], [5, 50, 95]) - 1
    )
    print(f"{name} on {table}: {low:+.1%} {median:+.1%} {high:+.1%}")
    assert abs(median) <= 0.03 and max(abs(low), abs(high)) <= 0.1


LETTER = {"type": "mmyolo.LetterResize", "scale": (480, 800)}
KEEP_RATIO = {"type": "mmyolo.YOLOv5KeepRatioResize", "scale": (900, 900)}


@pytest.mark.parametrize(
    "steps",
    [
        [LETTER],
        [{**LETTER, "scale": (900, 500), "allow_scale_up": False}],
        [KEEP_RATIO, {**LETTER, "scale": (960, 700), "allow_scale_up": False}],
        [{**LETTER, "stretch_only": True}],
        [{**LETTER, "stretch_only": True, "use_mini_pad": True}],
        [{"type": "FixScaleResize", "scale": (480, 800)}],
        [{"type": "FixScaleResize", "scale": (480, 800), "keep_ratio": True}],
    ],
)
def test_resizes_agree_box_by_box(steps):
    config, data = load(stock(FIVE["retinanet"])), real_boxes("coco_val2017", 30)
    config.train_dataloader.dataset.pipeline[2:] = steps
    config.train_dataloader.dataset.filter_cfg = None
    path = put("x.py", config.pretty_text)
    corners = np.vstack([boxes.numpy() for boxes, _ in real_samples(load(path), data, 30)])
    resize, boxes = MmdetConfig(path, path.read_text()).detector.resize, read_coco(data, ReadOptions()).boxes
    for ours_px in (resize.plain_px(boxes), resize.training_px(boxes, 0)[0][:, : len(boxes)]):
        assert pytest.approx(corners[:, 2:] - corners[:, :2], rel=0.01) == ours_px.T


@pytest.mark.parametrize("name", ["faster_rcnn", "retinanet", "ssd300", "yolov3", "atss"])
def test_match_statistics_agree_with_the_real_assigner(name):
    torch, structures, build = (
        module("torch"),
        module("mmengine.structures"),
        module("mmdet.registry").TASK_UTILS.build,
    )
    config, detector = load(stock(CONFIGS[name])), our_detector(name)
    generator = build(config.model.get("rpn_head", config.model.get("bbox_head")).anchor_generator)
    assigner = build(config.model.train_cfg.get("rpn", config.model.train_cfg).assigner)
    sizes_px, unmatched, low_quality = [], [], []
    for corners, (height, width) in real_samples(config, real_boxes("coco_val2017", 400), 400):
        corners = corners[(corners[:, 2:] > corners[:, :2]).all(axis=1)]
        if not len(corners):
            continue
        cells = [(math.ceil(height / stride), math.ceil(width / stride)) for stride, _ in generator.strides]
        priors = generator.grid_priors(cells, device="cpu")
        anchors = structures.InstanceData(priors=torch.cat(priors))
        best_iou = assigner.iou_calculator(corners, anchors.priors).max(dim=1).values
        # A box at a time: one that shares its best anchor with a neighbour loses it whatever the anchors are.
        for box, iou in zip(corners, best_iou):
            truth = structures.InstanceData(bboxes=box[None], labels=torch.zeros(1, dtype=torch.long))
            if name == "atss":
                found = assigner.assign(anchors, [len(level) for level in priors], truth).gt_inds
            elif name == "yolov3":
                found = torch.ones(1)
            else:
                near = (anchors.priors[:, :2] < box[2:]).all(dim=1) & (anchors.priors[:, 2:] > box[:2]).all(
                    dim=1
                )
                found = assigner.assign(anchors[near], truth).gt_inds
            unmatched.append(not (found > 0).any())
            low_quality.append(not unmatched[-1] and iou < getattr(assigner, "pos_iou_thr", 0))
        sizes_px += (corners[:, 2:] - corners[:, :2]).tolist()
    faults = detector.rule.match(detector.anchors.levels, np.array(sizes_px, "f4").T).misses
    ours, real = (
        [np.mean(faults.get(key, 0)) for key in (Miss.UNMATCHED, Miss.LOW_QUALITY)],
        [np.mean(unmatched), np.mean(low_quality)],
    )
    print(name, np.round(ours, 4), np.round(real, 4))
    assert ours == pytest.approx(real, abs=0.01)


@pytest.mark.parametrize("name", FIVE)
def test_the_patched_config_trains(drawn, name):
    config = small_config(name, drawn)
    verdict = anchor_plugin.patch(config, force=True)
    assert verdict.change and verdict.data.boxes == 320
    trainer = runner(config)
    head = head_of(trainer.train())
    assert sizes_of(head.prior_generator) == pytest.approx(flat(verdict.levels), abs=0.01)
    assert trainer.iter == 2 and math.isfinite(trainer.message_hub.get_scalar("train/loss").current())


@pytest.mark.parametrize(
    ("name", "options"), [("yolov5", {"k": 6}), ("retinanet", {"num_scales": 2, "num_ratios": 2})]
)
def test_another_count_trains(drawn, name, options):
    config = small_config(name, drawn)
    [count] = {len(level.anchors_px) for level in anchor_plugin.patch(config, **options).levels}
    assert head_of(runner(config).train()).prior_generator.num_base_priors[0] == count != 3


def test_the_example_trains(example):
    example("mmdet")
    levels = anchor_plugin.patch("my_faster_rcnn.py").levels
    model = runner("my_faster_rcnn.py", **{"train_dataloader.dataset.indices": 2}).train()
    assert sizes_of(model.rpn_head.prior_generator) == pytest.approx(flat(levels), abs=0.01)


def test_other_dataset_classes_are_read_through_mmdetection(example):
    module("mmdet.datasets")
    example("mmdet")
    imports = "custom_imports = dict(imports=['my_data'])\n"
    put("my_data.py", "from mmdet.datasets import CocoDataset\nfrom mmdet.registry import DATASETS\n\n"
        "@DATASETS.register_module()\nclass MyData(CocoDataset): pass\n")  # fmt: skip
    config = put(
        "x.py",
        f"_base_ = 'my_faster_rcnn.py'\n{imports}train_dataloader = dict(dataset=dict(type='MyData'))\n",
    )
    assert anchor_plugin.check(config).proposal == anchor_plugin.check("my_faster_rcnn.py").proposal


MY_TRANSFORMS = """
import numpy as np
from mmdet.registry import TRANSFORMS

@TRANSFORMS.register_module()
class MyAug:
    def __init__(self, zoom, odds):
        self.zoom, self.odds = zoom, odds

    def __call__(self, sample):
        if np.random.rand() < self.odds:
            sample['gt_bboxes'].rescale_((self.zoom, self.zoom))
        return sample
"""


def test_unknown_transforms_are_run_but_not_by_the_gate(example, run):
    module("mmdet.datasets")
    example("mmdet")
    put("my_transforms.py", MY_TRANSFORMS)

    def config(zoom, odds):
        lines = [
            "_base_ = 'my_faster_rcnn.py'",
            "custom_imports = dict(imports=['my_transforms'])",
            f"_base_.train_dataloader.dataset.pipeline.insert(3, dict(type='MyAug', {zoom=}, {odds=}))",
        ]
        return put("x.py", "\n".join(lines))

    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "first")):
        git(*words)
    assert "--skip-transform MyAug" in run("review", "--base", "HEAD", config(1, 1)).said
    assert "my_transforms" not in sys.modules

    np.random.seed(1)
    verdict = anchor_plugin.check(config(1, 1))
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert verdict.proposal == anchor_plugin.check("my_faster_rcnn.py").proposal
    assert verdict.notes == ("MyAug is not known to us: run on made-up boxes, it left their sizes alone",)
    with pytest.raises(anchor_plugin.AnchorError, match=r"MyAug, and when run, it turned a box of 144x72 px"):
        anchor_plugin.check(config(0.5, 0.05))


def test_checkpoints_in_the_older_format(run):
    torch, config = module("torch"), load(stock(FIVE["retinanet"]))
    generator = {**config.model.bbox_head.anchor_generator, "ratios": [0.25, 1, 3]}
    weights = {str(kind): torch.ones(99, dtype=kind) for kind in (torch.half, torch.bool, torch.bfloat16)}
    record = {"bbox_head.prior_generator.anchor_record": torch.tensor(list(encode_record(generator))).byte()}
    for state in (weights, {**weights, **record}):
        content = {"meta": {"cfg": config.pretty_text}, "state_dict": state}
        torch.save(content, "zip.pth")
        torch.save(content, "older.pth", _use_new_zipfile_serialization=False)
        assert anchor_plugin.show("older.pth") == anchor_plugin.show("zip.pth")
        assert (anchor_plugin.show("older.pth") == anchor_plugin.show(FIVE["retinanet"])) == (
            state is weights
        )
    whole = Path("older.pth").read_bytes()
    for kept in (0, 20, 2000, len(whole) - 2000):
        ran = run("show", put("cut.pth", whole[:kept]))
        assert ran.status == 2 and "damaged" in ran.err
