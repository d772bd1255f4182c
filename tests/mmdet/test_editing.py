"""With mmengine alone: no torch, no MMDetection."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import anchor_plugin
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_core.errors import AnchorError
from support import module, put

BASE = "_base_ = 'faster_rcnn_base.py'\n"
NEW = "anchor_generator=dict(scales=[4.5], ratios=[0.1, 0.3, 1.0])"


@pytest.fixture(autouse=True)
def mmdet_example(example):
    module("mmengine")
    example("mmdet")


def edited(text, scales=(4.5,), ratios=(0.1, 0.3, 1.0), path="x.py"):
    config = MmdetConfig(Path(path), text)
    return config.edit(replace(config.anchors, scales=tuple(scales), ratios=tuple(ratios)))


def test_the_example_needs_no_torch_and_its_diff_is_a_few_lines():
    code = "import sys, anchor_plugin as a; print(a.patch('my_faster_rcnn.py').diff)"
    code += "; assert 'torch' not in sys.modules"
    diff = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert 1 <= len(re.findall(r"^[-+] ", diff, re.M)) <= 3
    assert not anchor_plugin.patch("my_faster_rcnn.py", force=True).change


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(
            "x = 1", f"x = 1\n\nmodel = dict(\n    rpn_head=dict(\n        {NEW}))\n", id="no model"
        ),
        pytest.param(
            "model = dict(\n    neck=dict(num_outs=5),  # mine\n)\n",
            f"model = dict(\n    neck=dict(num_outs=5),  # mine\n    rpn_head=dict(\n        {NEW}),\n)\n",
            id="merged",
        ),
        pytest.param(
            "model = dict(\n  rpn_head=dict(\n    in_channels=32  # né\n  ))\n",
            f"model = dict(\n  rpn_head=dict(\n    in_channels=32,  # né\n    {NEW}\n  ))\n",
            id="comment before the bracket",
        ),
        pytest.param(
            "model = dict(rpn_head=dict(anchor_generator=dict(ratios=[1, 2, 3])))\n",
            "model = dict(rpn_head=dict(anchor_generator=dict(ratios=[0.1, 0.3, 1.0],\n    scales=[4.5])))\n",
            id="half owned",
        ),
        pytest.param(
            "model = {'rpn_head': {\n    'in_channels': 32}}\n",
            "model = {'rpn_head': {\n    'in_channels': 32,\n"
            "    'anchor_generator': {'scales': [4.5], 'ratios': [0.1, 0.3, 1.0]}}}\n",
            id="braces",
        ),
        pytest.param(
            "r = (\n    .5,  # wide\n    2, 3)\ng = dict(scales=[2], ratios=r)\n"
            "model = dict(rpn_head=dict(anchor_generator=g))\n",
            "r = (\n    0.1,  # wide\n    0.3, 1.0)\ng = dict(scales=[4.5], ratios=r)\n"
            "model = dict(rpn_head=dict(anchor_generator=g))\n",
            id="variables",
        ),
        pytest.param(
            "s = [2]\nmodel = dict(neck=dict(x=s), rpn_head=dict(anchor_generator=dict(scales=s, "
            "ratios=[1,2,3])))",
            "s = [2]\nmodel = dict(neck=dict(x=s), rpn_head=dict(anchor_generator=dict(scales=[4.5], "
            "ratios=[0.1,0.3,1.0])))",
            id="shared variable",
        ),
        pytest.param(
            "_base_.model.rpn_head.anchor_generator.scales = [3]\n"
            "_base_.model['rpn_head'].anchor_generator.update(ratios=[1, 2, 3])\n",
            "_base_.model.rpn_head.anchor_generator.scales = [4.5]\n"
            "_base_.model['rpn_head'].anchor_generator.update(ratios=[0.1, 0.3, 1.0])\n",
            id="through _base_",
        ),
        pytest.param(
            "m = {{_base_.default_scope}}\nmodel = dict()\n",
            f"m = {{{{_base_.default_scope}}}}\nmodel = dict(\n    rpn_head=dict(\n        {NEW}))\n",
            id="placeholders",
        ),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_edits(old, new, line_end):
    old, new = ((BASE + text).replace("\n", line_end) for text in (old, new))
    assert edited(old) == new
    assert edited(new) == new


def test_a_model_built_by_code_gets_assignments():
    text = BASE + "import copy\nmodel = copy.deepcopy(_base_.model)\ndel copy\n"
    assert edited(text) == text + (
        "\nmodel['rpn_head']['anchor_generator']['scales'] = [4.5]"
        "\nmodel['rpn_head']['anchor_generator']['ratios'] = [0.1, 0.3, 1.0]\n"
    )


def test_read_base_configs():
    text = "from mmengine.config import read_base\n\nwith read_base():\n    from .faster_rcnn_base import *\n"
    put("x.py", text)
    new = edited(text)
    assert new == text + f"\nmodel.update(\n    rpn_head=dict(\n        {NEW}))\n"
    assert edited(new, scales=[2]) == new.replace("4.5", "2")
    put("sub/keep")
    written = anchor_plugin.patch("x.py", data="train.json", output="sub/y.py")
    assert "from ..x import *" in Path("sub/y.py").read_text()
    assert anchor_plugin.show("sub/y.py") == written.levels


values = st.lists(st.integers(5, 900).map(lambda n: n / 100), min_size=1, max_size=5)


@given(values, values, st.sampled_from(["faster_rcnn_base.py", "my_faster_rcnn.py"]))
def test_any_values_read_back_and_leave_the_other_lines(scales, ratios, path):
    old = Path(path).read_text()
    new = edited(old, scales, ratios, path)
    anchors = MmdetConfig(Path(path), new).anchors
    assert (anchors.scales, anchors.ratios) == (tuple(scales), tuple(ratios))
    assert all(line in new.splitlines() for line in old.splitlines() if "scales" not in line)
    assert edited(new, scales, ratios, path) == new


def test_a_config_with_checkpoints_gets_a_child_and_no_base_is_touched():
    before = {path: path.read_bytes() for path in Path().glob("*.py")}
    put("work_dirs/my_faster_rcnn/epoch_1.pth")
    verdict = anchor_plugin.patch("my_faster_rcnn.py")
    assert verdict.written.read_text().startswith("_base_ = 'my_faster_rcnn.py'\n\nmodel = dict(")
    assert anchor_plugin.show("my_faster_rcnn_anchors.py") == verdict.levels
    with pytest.raises(AnchorError):
        anchor_plugin.patch("my_faster_rcnn.py", output="faster_rcnn_base.py")
    assert all(path.read_bytes() == old for path, old in before.items())


def test_an_option_that_would_override_the_edit_stops_it():
    option = ["model.rpn_head.anchor_generator.scales=[16]"]
    assert anchor_plugin.show("my_faster_rcnn.py", cfg_options=option)[0].anchors_px[1] == (64, 64)
    with pytest.raises(AnchorError, match="nothing was written"):
        anchor_plugin.patch("my_faster_rcnn.py", cfg_options=option)


def test_counts_change_on_request_only():
    verdict = anchor_plugin.patch("my_faster_rcnn.py", num_scales=2, num_ratios=4)
    assert [len(level.anchors_px) for level in anchor_plugin.show("my_faster_rcnn.py")] == [8] * 5
    assert verdict.reason == "you asked for another number of anchors"
    assert not anchor_plugin.patch("my_faster_rcnn.py", num_scales=2, num_ratios=4).change
    with pytest.raises(AnchorError, match="GFLHead cannot take another number"):
        anchor_plugin.patch("my_faster_rcnn.py", num_ratios=1, cfg_options=["model.rpn_head.type=GFLHead"])
