"""Model YAMLs with modules and heads that we do not know."""

import math
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import anchor_plugin
from anchor_adapters.framework import Settings
from anchor_adapters.registry import open_model
from anchor_adapters.ultralytics.framework import Ultralytics
from anchor_core import AnchorError
from support import blob, put, put_coco

CONV = "Conv, [16, 3, 2]"


def rows(stated_px, count=3):
    comments = [f"  # P{math.log2(stride):.0f}/{stride}" for stride in stated_px] or [""] * count
    return "".join(f"\n  - [{8 << n},{9 << n}]{comment}" for n, comment in enumerate(comments))


def network(stages, levels=3, stated_px=(8, 16, 32), skip=0, join="Concat", up="nn.Upsample, [None, 2]"):
    """A pyramid on the last stages but `skip`, each followed by a block that keeps its size."""
    backbone = []
    for stage in stages:
        module, _, comment = stage.partition("#")
        backbone += [f"[-1, 1, {module}]  #{comment}", "[-1, 1, Attention, [16]]"]
    neck, outputs = [], [len(backbone) - 1 - 2 * skip]
    for level in range(1, levels):
        neck += [f"[{outputs[0]}, 1, {up}]", f"[[-1, {outputs[-1] - 2 * level}], 1, {join}, [1]]"]
        outputs.insert(0, len(backbone) + len(neck) - 1)
    neck.append(f"[{outputs}, 1, Detect, [nc, anchors]]")
    parts = ("".join(f"\n  - {row}" for row in part) for part in (backbone, neck))
    return "nc: 1\nanchors:{}\nbackbone:{}\nhead:{}\n".format(rows(stated_px, levels), *parts)


def with_head(head, anchors=None, more=()):
    """Layers 1 to 4 have strides 4 to 32."""
    layers = "".join(f"\n  - {row}" for row in (*more, head))
    anchors = anchors or rows((8, 16, 32))
    return f"nc: 1\nanchors: {anchors}\nbackbone:" + f"\n  - [-1, 1, {CONV}]" * 5 + f"\nhead:{layers}\n"


def opened(text, **settings):
    return Ultralytics().open(Path("x.yaml"), text, Settings(**settings), {})


def strides_px(text, **settings):
    return list(opened(text, **settings).grid.strides_px)


@pytest.mark.parametrize(
    ("text", "expected_px"),
    [
        (network(["Light, [16, 3, 2]"] * 5), [8, 16, 32]),
        (network(["Light, [16, 3, 2]"] * 5, stated_px=()), [8, 16, 32]),
        (network(["Light, [16, 2]"] * 6, 4, (8, 16, 32, 64)), [8, 16, 32, 64]),
        (network(["Light, [16, 2]"] * 5, join="WeightedSum", up="Grow, []"), [8, 16, 32]),
        (network(["PartA, [40]", "PartB, [80]", "PartC, [160]"]), [8, 16, 32]),
        (network(["PartA, [40]", "PartB, [80]", "PartC, [160]"], join="WeightedSum"), [8, 16, 32]),
        (network(["Start, [16, 3, 2] # 0-P2/4", CONV, CONV, CONV]), [8, 16, 32]),
        (network([CONV, *["ToDepth, [1]"] * 4]), [8, 16, 32]),
        (network([CONV, "Gate, [16, 2]", *[CONV] * 4]), [8, 16, 32]),
        (network([CONV] * 4 + ["nn.MaxPool2d, [2]"]), [8, 16, 32]),
        # The comments are left over from another model.
        (network([CONV] * 6), [16, 32, 64]),
        (network([CONV] * 5, skip=1), [4, 8, 16]),
    ],
)
def test_strides_that_the_file_bears_out(text, expected_px):
    assert strides_px(text) == strides_px("\ufeff" + text.replace("\n", "\r\n")) == expected_px


@pytest.mark.parametrize(
    "text",
    [
        network(["PartA, [40]", "PartB, [80]", "PartC, [160]"], stated_px=()),
        network(["Part, [16, 0]", "Part, [16, 1]", "Part, [16, 3]", "Part, [16, 4]"], skip=1),
        network(["Light, [16, 3, 2]"] * 4),
        network(["Light, [16, 3, 2] # 0-P2/4", *[CONV] * 3], 4, (4, 8, 16, 64)),
        network(["Light, [16, 3, 2] # 0-P2/4", *[CONV] * 4], 4, (8, 16, 32, 64)),
        network(["Light, [16, 3, 2]", *[CONV] * 4], 4, ()),
        network(["Start, [16] # 0-P1/2", *[CONV] * 3]),
        network([CONV, "Down, [16]", *[CONV] * 4], 4, (8, 16, 32, 64)),
        network([CONV] * 5, up="nn.Upsample, [None, 4]").replace("Attention", "C3"),
    ],
)
def test_strides_that_it_leaves_in_doubt(text):
    with pytest.raises(AnchorError, match=r"x.yaml:\d+: .*--strides"):
        opened(text)


@given(
    stem=st.sampled_from([(CONV, 2), ("Start, [16]", 2), ("Start, [16]", 4), ("Start, [16, 3, 2]", 4)]),
    stage=st.sampled_from([CONV, "Light, [16, 3, 2]", "Light, [16, 2, 5]", "Down, [16]", "Part{}, [16]"]),
    levels=st.integers(2, 4),
    skip=st.integers(0, 1),
    comments=st.sampled_from(["true", "stock", "none"]),
    join=st.sampled_from(["Concat", "WeightedSum"]),
)
def test_an_answer_is_never_wrong(stem, stage, levels, skip, comments, join):
    stages = [stem[0], *(stage.format(n) for n in range(int(math.log2(32 // stem[1]))))]
    levels = min(levels, len(stages) - skip)
    true_px = [32 >> skip + n for n in reversed(range(levels))]
    stated_px = {"true": true_px, "stock": [8, 16, 32, 64][:levels], "none": ()}[comments]
    try:
        assert strides_px(network(stages, levels, stated_px, skip, join)) == true_px
    except AnchorError as error:
        assert "--strides" in str(error) and ((stem[0], stage) != (CONV, CONV) or 64 in stated_px)


def test_levels_that_each_blend_all_the_maps():
    blends = [f"[[2, 3, 4], 1, Blend, [{level}]]" for level in range(3)]
    assert strides_px(with_head("[[5, 6, 7], 1, Detect, [nc, anchors]]", more=blends)) == [8, 16, 32]


@pytest.mark.parametrize(
    ("head", "anchors", "reach"),
    [
        ("[[2, 2, 3, 3, 4, 4], 1, SplitHead, [nc, anchors]]", "1", math.inf),
        ("[[2, 3, 4], 1, YoloXHead, [nc, anchors]]", None, math.inf),
        ("[[2, 3, 4], 1, MyHead, [nc, [64, 128, 256]]]", "1", math.inf),
        ("[[2, 3, 4], 1, DDetect, [nc]]", "3", 15),
        ("[[2, 3, 4, 2, 3, 4], 1, DualDDetect, [nc]]", "3", 15),
        ("[[2, 3, 4, 1], 1, DSegment, [nc, 32, 256]]", "3", 15),
    ],
)
def test_anchor_free_heads_get_advice_and_no_anchors(head, anchors, reach):
    text = put("model.yaml", with_head(head, anchors)).read_text()
    advice = anchor_plugin.patch("model.yaml", data=put_coco("a.json", blob(30, 30, 50)), force=True)
    assert advice.coverage.present.option.strides_px == (8, 16, 32)
    assert open_model(Path("model.yaml"), Settings()).grid.reach_strides == reach
    assert Path("model.yaml").read_text() == text
    assert "ultralytics" not in advice.text() and "key does nothing" not in advice.text()


@pytest.mark.parametrize(
    ("head", "after"),
    [
        ("[[2, 3, 4, 2, 3, 4], 1, Detect, [nc, anchors]]", ""),
        ("[[2, 3, 4, 2, 3, 4], 1, MyAuxHead, [nc, anchors]]", ""),
        ("[[2, 3, 4], 1, MyHead, [nc, anchors]]", ""),
        ("[[2, 3, 4], 1, Detect, [nc, anchors]]", "  - [2, 1, Conv, [2, 3, 1]]\n"),
    ],
)
def test_heads_with_anchors_keep_their_three_rows(head, after):
    model = opened(with_head(head) + after)
    assert [level.stride_px for level in model.anchors.levels] == [8, 16, 32]
    assert model.edit(model.anchors) == model.text
    assert ("head is not known to us" in " ".join(model.notes([]))) == ("My" in head)


@pytest.mark.parametrize(
    ("head", "anchors", "message"),
    [
        ("[[2, 2, 3, 3, 4, 4], 1, MyHead, [nc, anchors]]", None, "whether it uses its anchors"),
        ("[[2, 2, 3, 3, 4, 4], 1, MyHead, [nc, anchors]]", "3", "whether it uses its anchors"),
        ("[[2, 3, 4], 1, MyHead, [nc, anchors]]", "1", "may mean that it has none"),
        ("[[2, 3, 4, 1], 1, MyHead, [nc]]", "1", "which inputs of MyHead are levels"),
        ("[[2, 3, 4], 1, MyDETRHead, [nc]]", "1", "no grid limits that we know"),
    ],
)
def test_heads_that_we_cannot_tell(head, anchors, message):
    with pytest.raises(AnchorError, match=message):
        opened(with_head(head, anchors))


def test_strides_settle_which_inputs_are_levels():
    assert strides_px(with_head("[[2, 3, 4, 1], 1, MyHead, [nc]]"), strides=[8, 16, 32]) == [8, 16, 32]
