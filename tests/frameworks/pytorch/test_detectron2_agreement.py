"""What we say of Detectron2's configs, against what it does with them."""

import collections
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.detectron2.lazy_loading import plain_tree
from anchor_adapters.detectron2.yacs import DEFAULTS, Yacs
from anchor_adapters.framework import Settings
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_adapters.registry import open_object
from anchor_plugin import AnchorError
from frameworks.pytorch.agreeing import (
    AWKWARD_PX,
    assert_shown,
    awkward,
    bare_pixels,
    match_gap,
    placed,
    real_boxes,
)
from frameworks.pytorch.d2 import ZOO_NAMES, built_anchors, loaded, parts, zoo
from support import module, put_coco

# One of each kind. --full-sweep takes them all.
SAMPLE = [
    *ZOO_NAMES.values(),
    "Base-RCNN-C4.yaml",
    "COCO-Detection/fast_rcnn_R_50_FPN_1x.yaml",
    "COCO-Detection/faster_rcnn_R_50_DC5_1x.yaml",
    "COCO-Detection/retinanet_R_50_FPN_1x.py",
    "COCO-Detection/rpn_R_50_FPN_1x.yaml",
    "COCO-PanopticSegmentation/panoptic_fpn_R_50_1x.yaml",
    "Misc/mmdet_mask_rcnn_R_50_FPN_1x.py",
    "Misc/semantic_R_50_FPN_1x.yaml",
    "common/models/cascade_rcnn.py",
    "new_baselines/mask_rcnn_R_50_FPN_200ep_LSJ.py",
]
WITHOUT_ANCHORS = ("SemanticSegmentor", "PrecomputedProposals")


def assert_builds(path, levels):
    generator, _ = parts(cfg := loaded(path))
    assert_shown(levels, *built_anchors(generator, (256, 128)))
    assert [level.stride_px for level in levels] == list(generator.strides)
    assert anchor_plugin.show(cfg) == levels
    return generator, cfg


def outcome(name, data):
    cfg, options = loaded(zoo(name)), {"data": data, "force": True}
    if name.endswith(".py") and "anchor_generator" not in str(cfg.get("model")):
        return "has no anchors"
    if name.endswith(".yaml") and {cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.PROPOSAL_GENERATOR.NAME} & {
        *WITHOUT_ANCHORS
    }:
        with pytest.raises(AnchorError, match="has no anchors"):
            anchor_plugin.show(f"detectron2:{name}")
        return "has no anchors"
    if "mmdet" in name:
        with pytest.raises(AnchorError, match="we do not model the anchors inside MMDetDetector"):
            anchor_plugin.patch(f"detectron2:{name}", **options)
        return "refused by name"
    if is_part := name.startswith("common/"):
        with pytest.raises(AnchorError, match="--imgsz 1333x800"):
            anchor_plugin.patch(f"detectron2:{name}", **options)
        options["imgsz"] = (1333, 800)
    assert_builds(zoo(name), before := anchor_plugin.show(f"detectron2:{name}"))
    verdict = anchor_plugin.patch(f"detectron2:{name}", **options)
    assert verdict.written.parent == Path() and not verdict.faults and verdict.levels != before
    generator, child = assert_builds(verdict.written, verdict.levels)
    assert not bare_pixels(built_anchors(generator)[0], (1066, 800))
    assert without_anchors(plain_tree(child)) == without_anchors(plain_tree(cfg))
    verdict.written.unlink()
    return "patched, given --imgsz" if is_part else "patched"


def without_anchors(tree):
    if not isinstance(tree, dict):
        return tree
    return {k: without_anchors(v) for k, v in tree.items() if k.lower() not in ("sizes", "aspect_ratios")}


def test_the_zoo(drawn, request):
    root, names = Path(zoo()), SAMPLE
    if request.config.getoption("--full-sweep"):
        names = sorted(
            path.relative_to(root).as_posix() for kind in ("*.yaml", "*.py") for path in root.rglob(kind)
        )
    outcomes = collections.Counter(outcome(name, drawn / "train.json") for name in names)
    print(outcomes)
    assert outcomes["refused by name"] == 1 and outcomes["patched"] >= (8 if names == SAMPLE else 100)


def test_our_defaults_are_its_own():
    own = Yacs(Path(), plain_tree(module("detectron2.config").get_cfg()))
    assert {key: super(Yacs, own).get(key) for key in DEFAULTS} == DEFAULTS


@pytest.mark.parametrize("kind", ZOO_NAMES)
@pytest.mark.parametrize("name", AWKWARD_PX)
def test_no_pixel_is_left_without_an_anchor(kind, name):
    cfg = loaded(zoo(ZOO_NAMES[kind]))
    assert anchor_plugin.patch(cfg, data=awkward(name), force=True).change
    generator, _ = parts(cfg)
    for input_wh_px in ((1066, 800), (1280, 768), (555, 1333)):
        assert not bare_pixels(built_anchors(generator, input_wh_px)[0], input_wh_px)


@pytest.mark.parametrize("kind", ZOO_NAMES)
def test_match_statistics(kind, table_name, is_patched):
    rows, cfg = real_boxes(table_name), loaded(zoo(ZOO_NAMES[kind]))
    wh_px = rows[:, 2:] / rows[:, :2] * (1066, 800)
    if is_patched:
        anchor_plugin.patch(cfg, data=put_coco("a.json", wh_px, (1066, 800)), force=True)
    (generator, matcher), structures = parts(cfg), module("detectron2.structures")
    gap = match_gap(
        open_object(cfg, Settings()).detector,
        *built_anchors(generator),
        module("torch").tensor(placed(wh_px, (1066, 800))),
        lambda boxes, anchors: structures.pairwise_iou(structures.Boxes(boxes), structures.Boxes(anchors)),
        lambda iou: matcher(iou)[1] == 1,
    )
    assert gap < 1


def input_case(**values):
    cfg = module("detectron2.config").get_cfg()
    cfg.merge_from_list(
        [word for key, value in values.items() for word in (f"INPUT.{key.replace('__', '.')}", value)]
    )
    return cfg, module("detectron2.data").DatasetMapper(cfg, is_train=True).augmentations


def lazy_case(make):
    cfg, config = loaded(zoo("new_baselines/mask_rcnn_R_50_FPN_100ep_LSJ.py")), module("detectron2.config")
    if make:
        cfg.dataloader.train.mapper.augmentations = make(
            module("detectron2.data.transforms"), config.LazyCall
        )
    return cfg, config.instantiate(cfg.dataloader.train.mapper).augmentations


def crop(kind, size):
    return input_case(CROP__ENABLED=True, CROP__TYPE=kind, CROP__SIZE=size)


SIZINGS = {
    "default": input_case,
    "choice": lambda: input_case(MIN_SIZE_TRAIN=(400, 500, 900), MAX_SIZE_TRAIN=1000),
    "range": lambda: input_case(MIN_SIZE_TRAIN=(300, 900), MIN_SIZE_TRAIN_SAMPLING="range"),
    "none": lambda: input_case(MIN_SIZE_TRAIN=(0,)),
    "relative": lambda: crop("relative", [0.8, 0.5]),
    "relative_range": lambda: crop("relative_range", [0.8, 0.4]),
    "absolute": lambda: crop("absolute", [200, 500]),
    "absolute_range": lambda: crop("absolute_range", [250, 600]),
    "jitter": lambda: lazy_case(None),
    "stretch": lambda: lazy_case(lambda T, L: [L(T.Resize)(shape=(300, 700))]),
    "no cap": lambda: lazy_case(lambda T, L: [L(T.ResizeShortestEdge)(short_edge_length=500)]),
    "objects": lambda: lazy_case(
        lambda T, L: [
            T.RandomApply(T.RandomCrop("relative", (0.5, 0.6)), 0.3),
            T.ResizeShortestEdge(600, 900),
        ]
    ),
}


@pytest.mark.parametrize("image_wh_px", [(640, 480), (375, 1242)])
@pytest.mark.parametrize("name", SIZINGS)
def test_box_sizes(name, image_wh_px):
    (cfg, augmentations), (w, h) = SIZINGS[name](), image_wh_px
    corners_px = np.array([[w / 2 - 50, h / 2 - 20, w / 2 + 50, h / 2 + 20]])
    data = put_coco("a.json", [(100, 40)], image_wh_px)
    data.write_text(data.read_text().replace("[0, 0, 100", f"[{w / 2 - 50}, {h / 2 - 20}, 100"))
    model = open_object(cfg, Settings())
    boxes = read_labels(data, ReadOptions()).boxes
    ours_px, _ = model.detector.resize.training_px(boxes, 0)

    np.random.seed(0)
    theirs_px = np.array([transformed_px(augmentations, corners_px, image_wh_px) for _ in range(3000)])
    theirs_px = theirs_px[theirs_px.min(axis=1) > 0]
    print("gap", abs(ours_px.mean(axis=1) / theirs_px.mean(axis=0) - 1).max())
    np.testing.assert_allclose(ours_px.mean(axis=1), theirs_px.mean(axis=0), rtol=0.03)
    np.testing.assert_allclose(ours_px.std(axis=1), theirs_px.std(axis=0), rtol=0.1, atol=0.5)


def transformed_px(augmentations, corners_px, image_wh_px):
    """The image is only a shape: resizing real ones so often would take minutes."""
    w, h = image_wh_px
    for each in augmentations.augs:
        found = each.get_transform(np.broadcast_to(0, (h, w, 3)))
        for step in getattr(found, "transforms", [found]):
            corners_px = step.apply_box(corners_px.copy())
            if hasattr(step, "new_w"):
                w, h = step.new_w, step.new_h
            elif hasattr(step, "w"):
                w, h = min(w, step.w), min(h, step.h)
    x0, y0, x1, y1 = corners_px[0].clip(0, (w, h, w, h))
    return x1 - x0, y1 - y0
