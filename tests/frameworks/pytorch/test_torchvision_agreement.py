"""What we say of torchvision's detectors, against what they do."""

from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.framework import Settings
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
    shapes_px,
)
from frameworks.pytorch.tv import BUILDERS, KINDS, built_anchors, detection, owner, small, stock
from support import module, put_coco


def assert_builds(model, levels):
    anchors, cells, (w, h) = built_anchors(model)
    assert_shown(levels, anchors, cells)
    assert anchor_plugin.show(model) == levels
    if not getattr(owner(model).anchor_generator, "steps", None):
        assert [rows for rows, _ in cells] == [np.ceil(h / level.stride_px - 1e-6) for level in levels]
    return anchors, (w, h)


def test_no_builder_is_left_out():
    assert set(module("torchvision.models").list_models(detection())) == {*BUILDERS, "fcos_resnet50_fpn"}


@pytest.mark.parametrize("builder", BUILDERS)
def test_it_builds_what_we_show_before_and_after(builder, drawn):
    model = stock(builder)
    assert_builds(model, before := anchor_plugin.show(model))
    verdict = anchor_plugin.patch(model, data=drawn / "train.json", force=True)
    assert verdict.change and not verdict.faults and verdict.levels != before
    assert not bare_pixels(*assert_builds(model, verdict.levels))
    assert not anchor_plugin.patch(model, data=drawn / "train.json", force=True).change


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("name", AWKWARD_PX)
def test_no_pixel_is_left_without_an_anchor(kind, name):
    model = small(kind, min_size=800, max_size=1333)
    assert anchor_plugin.patch(model, data=awkward(name), force=True).change
    for image_wh_px in ((640, 480), (1312, 800), (500, 1200)):
        anchors, _, input_wh_px = built_anchors(model, image_wh_px)
        assert not bare_pixels(anchors, input_wh_px) and shapes_px(anchors).min() > 0


@pytest.mark.parametrize("builder", [BUILDERS[0], "retinanet_resnet50_fpn", "ssd300_vgg16"])
def test_match_statistics(builder, table_name, is_patched):
    torch, rows, model = module("torch"), real_boxes(table_name), stock(builder)
    wh_px = rows[:, 2:] / rows[:, :2] * (640, 480)
    if is_patched:
        anchor_plugin.patch(model, data=put_coco("a.json", wh_px), force=True)
    anchors, cells, _ = built_anchors(model)
    target = {"boxes": torch.tensor(placed(wh_px, (640, 480))).float()}
    _, [target] = model.transform([torch.zeros(3, 480, 640)], [target])
    detector, matcher = open_object(model, Settings()).detector, owner(model).proposal_matcher
    pair_iou = module("torchvision.ops").box_iou
    assert match_gap(detector, anchors, cells, target["boxes"], pair_iou, lambda iou: matcher(iou) == 0) < 1


@pytest.mark.parametrize(
    "sizes", [{}, {"min_size": (320, 352, 416), "max_size": 500}, {"fixed_size": (320, 160)}]
)
@pytest.mark.parametrize("image_wh_px", [(200, 200), (640, 480), (1242, 375), (1080, 1920)])
def test_box_sizes(sizes, image_wh_px):
    torch, model = module("torch"), small("RetinaNet", **sizes).train()
    verdict = anchor_plugin.check(model, data=put_coco("a.json", [(100, 40)], image_wh_px))
    ours_px, _ = verdict.resize.training_px(verdict.advice.boxes, 0)
    item = [torch.zeros(3, *image_wh_px[::-1])], [{"boxes": torch.tensor([[0.0, 0, 100, 40]])}]
    theirs_px = np.unique([shapes_px(model.transform(*item)[1][0]["boxes"])[0] for _ in range(20)], axis=0)
    np.testing.assert_allclose(np.unique(ours_px.T, axis=0), theirs_px, rtol=0.01)


def test_rounding_on_any_sizes_and_ratios():
    rng, model = np.random.default_rng(0), small("RetinaNet")
    for _ in range(50):
        sizes, ratios = rng.integers(5, 600, (5, 3)), rng.choice([0.1, 0.25, 1 / 3, 1, 2.25, 4, 9], (5, 3))
        model.anchor_generator = detection().anchor_utils.AnchorGenerator(sizes.tolist(), ratios.tolist())
        for level, cell in zip(anchor_plugin.show(model), model.anchor_generator.cell_anchors):
            assert np.array_equal(level.anchors_px, shapes_px(cell))


def test_a_backbone_with_one_map_and_no_padding(drawn):
    backbone = module("torchvision.models").squeezenet1_1().features
    backbone.out_channels = 512
    model = detection().FasterRCNN(
        backbone, 3, rpn_anchor_generator=detection().anchor_utils.AnchorGenerator(((64, 128, 256),))
    )
    [level] = anchor_plugin.patch(model, data=drawn / "train.json").levels
    anchors, cells, _ = built_anchors(model)
    assert_shown([level], anchors, cells)
    assert level.stride_px == anchors[len(level.anchors_px), 0] - anchors[0, 0] == 16


def test_an_ssd_that_is_not_square(drawn):
    model = small("SSD")
    model.transform.fixed_size = (512, 256)
    assert_builds(model, anchor_plugin.show(model))
    assert_builds(model, anchor_plugin.patch(model, data=drawn / "train.json", force=True).levels)


def test_fcos_gets_input_advice():
    model = detection().FCOS(small("RetinaNet").backbone, 3, min_size=480, max_size=640)
    advice = anchor_plugin.patch(model, data=put_coco("a.json", [(12, 10)] * 200))
    assert advice.is_anchor_free and advice.coverage.present.option.strides_px == (8, 16, 32, 64, 128)
    assert advice.how == "Build the model with min_size=704, max_size=960"


@pytest.mark.parametrize(
    ("sizes", "ratios", "words"),
    [
        (((32, 64),), ((1,),), "`sizes` has 1 lists for 5 levels"),
        (((32,), (64, 80), *[(128,)] * 3), (1,), "different lengths"),
        ((4, 8, 16, 32, 64), (0.05, 1), "rounds a side of an anchor at stride 4 to 0"),
        ((-4, 8, 16, 32, 64), (1,), "positive numbers"),
    ],
)
def test_generators_that_cannot_train(sizes, ratios, words):
    model = small("FasterRCNN")
    model.rpn.anchor_generator = detection().anchor_utils.AnchorGenerator(sizes, ratios)
    with pytest.raises(AnchorError, match=f"^FasterRCNN: .*{words}"):
        anchor_plugin.show(model)


@pytest.mark.parametrize("kind", KINDS)
def test_a_head_for_another_count_is_a_fault(kind, drawn):
    model, utils = small(kind), detection().anchor_utils
    fewer = (
        utils.DefaultBoxGenerator([[2]] * 6)
        if kind == "SSD"
        else utils.AnchorGenerator((32, 64, 128, 256, 512), (1, 2))
    )
    owner(model).anchor_generator = fewer
    [fault] = anchor_plugin.check(model, data=drawn / "train.json").faults
    assert "its head predicts" in fault


def test_what_is_refused(drawn):
    model, data = small("RetinaNet"), drawn / "train.json"
    with pytest.raises(AnchorError, match="built for the present number"):
        anchor_plugin.patch(model, data=data, num_ratios=5)
    with pytest.raises(AnchorError, match="names no dataset"):
        anchor_plugin.check(model)
    with pytest.raises(AnchorError, match="give a path, a torchvision detector"):
        anchor_plugin.show(model.backbone)
    model.anchor_generator.sizes = ((8, 9, 10),) * 5
    with pytest.raises(AnchorError, match="build a new generator"):
        anchor_plugin.show(model)
    model.anchor_generator = type("AnchorGenerator", (type(model.anchor_generator),), {})()
    with pytest.raises(AnchorError, match="your own AnchorGenerator"):
        anchor_plugin.show(model)


@pytest.mark.parametrize("builder", ["fasterrcnn_mobilenet_v3_large_fpn", "ssdlite320_mobilenet_v3_large"])
def test_diff_prints_lines_that_run(builder, drawn, run, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", "torch_home")
    name, model = f"torchvision:{builder}", stock(builder)
    exec(run("diff", name, "--data", drawn / "train.json", "--force").out, {"model": model})
    assert_builds(model, anchor_plugin.check(name, data=drawn / "train.json", force=True).levels)
    assert not Path("torch_home").exists()  # where a download would go


def test_names(run, drawn):
    assert "give one of fasterrcnn_" in run("show", "torchvision:resnet18").err
    ran = run("patch", "torchvision:ssdlite320_mobilenet_v3_large", "--data", drawn / "train.json")
    assert ran.status == 2 and "`diff` prints the lines" in ran.said


@pytest.mark.parametrize(("kind", "imgsz"), [("RetinaNet", (512, 384)), ("SSD", 512)])
def test_another_size_is_judged_as_that_model_would_be(kind, imgsz, drawn):
    model, options = small(kind), {"data": drawn / "train.json", "force": True}
    asked = anchor_plugin.diff(model, imgsz=imgsz, **options)
    with pytest.raises(AnchorError, match=r"trains at another size.*512.*leave out --imgsz"):
        anchor_plugin.patch(model, imgsz=imgsz, **options)
    if kind == "SSD":
        assert "# Set model.transform.fixed_size = (512, 512)" in asked.diff
        model.transform.fixed_size = (512, 512)
    else:
        assert "# Build the model with min_size=384, max_size=512" in asked.diff
        model = small(kind, min_size=384, max_size=512)
    true = anchor_plugin.patch(model, imgsz=imgsz, **options)
    assert true.proposal.present.levels == asked.proposal.present.levels
    assert true.proposal.before.score == pytest.approx(asked.proposal.before.score, abs=0.002)
