"""Cfgs for ports, which add layers and keys of their own."""

from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import anchor_plugin
from anchor_adapters.darknet.config import Darknet, DarknetConfig
from anchor_adapters.framework import Settings
from anchor_core.errors import AnchorError
from support import ROOT, put

SMALL = (ROOT / "examples/darknet/small.cfg").read_text()
NET, HALVE, KEEP = "[net]\nwidth=416\nheight=416\n", "[conv]\nstride=2\n", "[conv]\nfilters=18\n"


def head(mask, keys=""):
    anchors = "10,14, 23,27, 37,58, 81,82, 135,169, 344,319"
    return f"[yolo]\nmask={mask}\nanchors={anchors}\nnum=6\nclasses=1\n{keys}\n"


def two_heads(first=HALVE, before_head="", up="[upsample]\n"):
    """Strides 32 and 16, if the first layer halves."""
    coarse = NET + first + 4 * HALVE + KEEP + before_head + head("3,4,5")
    return coarse + f"[route]\nlayers=4\n{up}[route]\nlayers=-1,3\n" + KEEP + head("0,1,2")


def strides(text, **options):
    heads = DarknetConfig(Path("x.cfg"), text, **options).heads
    return [each.stride_px for each in sorted(heads, key=lambda each: each.section.line)]


@pytest.mark.parametrize(
    "text",
    [
        two_heads(first="[depthwise]\nsize=3\nstride=2\n"),
        two_heads(first="[reorg]\n"),
        two_heads(before_head="[shift_channels]\nfrom=-1\n"),
        two_heads(before_head="[avgpool]\n[gate]\nfrom=-2\n"),
        two_heads(before_head="[select_channels]\nfrom=-1\n[BatchNorm2d]\n[implicit_cat]\n"),
        two_heads(up="[carafe]\n"),
        two_heads(up="[transposed]\nsize=2\nstride=2\n"),
        two_heads(up="[deconvolutional]\nsize=2\nstride=2\n"),
        two_heads().replace("[route]", "[route2]"),
    ],
)
def test_layers_that_darknet_lacks(text):
    assert strides(text) == [32, 16]


@given(st.from_regex(r"x[a-z_]{1,9}x", fullmatch=True), st.sampled_from(["", "stride=1", "filters=8"]))
def test_a_layer_that_may_halve_unseen_is_not_guessed(name, key):
    text = two_heads(first=f"[{name}]\n{key}\n")
    with pytest.raises(AnchorError, match=rf"x.cfg:4: cannot tell the stride after \[{name}\].*--strides"):
        strides(text)
    assert strides(text, strides=[16, 32]) == strides(text, strides=[32, 16]) == [32, 16]


def test_routes_alone_can_settle_unusual_strides():
    assert strides(two_heads(first="[conv]\n", up="[carafe]\n")) == [16, 8]


def test_strides_reach_the_edit_and_the_review(drawn, run):
    put("a.cfg", two_heads(first="[focus]\n"))
    assert "Wrote a.cfg" in run("patch", "a.cfg", "--data", drawn, "--strides", "16,32").said
    assert run("review", "a.cfg.bak", "a.cfg", "--data", drawn, "--strides", "16,32").status == 0
    assert "has 2 heads" in run("show", "a.cfg", "--strides", "8,16,32").said
    assert "--strides does not apply" in run("show", put("b.cfg", SMALL), "--strides", "8,16,32").said
    asked = Settings(strides=(16, 32))
    needs = [Darknet().needed(Path("a.cfg"), two_heads(first), asked) for first in ("[focus]\n", HALVE)]
    assert needs == [asked, Settings()]


@pytest.mark.parametrize("sources", [("5,7", "5,7"), ("5", "7"), ("-3", "-2")])
def test_a_head_reads_the_layer_that_from_names(sources):
    body = NET + 5 * HALVE + "[conv]\n[route]\nlayers=3\n[conv]\n"
    text = body + head("3,4,5", f"from={sources[0]}") + head("0,1,2", f"from={sources[1]}")
    assert strides(text) == [32, 16]
    assert not any(fault.is_fault for fault in DarknetConfig(Path("x.cfg"), text).faults())
    with pytest.raises(AnchorError, match="which layer this head reads"):
        strides(body + head("3,4,5", "from=5,6,7") + head("0,1,2"))


@pytest.mark.parametrize("name", ["Upsample", "upsampel", "up_sample", "rout", "ruote", "convolutionl"])
def test_a_slip_is_not_a_new_layer(name):
    with pytest.raises(AnchorError, match="check its spelling"):
        strides(two_heads(up=f"[{name}]\n"))


def test_an_unknown_head_is_refused():
    with pytest.raises(AnchorError, match=r"\[jde\] is a head that we do not know"):
        strides(two_heads().replace("[yolo]", "[jde]", 1))


def test_a_port_letterboxes_and_its_new_layer_is_a_doubt(drawn, run):
    old, new = put("a.cfg", two_heads()), put("b.cfg", two_heads(up="[carafe]\n"))
    assert "Doubtful" in run("review", old, new, "--data", drawn).said
    assert [anchor_plugin.check(cfg, data=drawn).resize.mode for cfg in (old, new)] == [
        "stretch",
        "letterbox",
    ]
    put("utils/parse_config.py")
    assert "letterboxed to 416x416, as PyTorch ports do" in anchor_plugin.check(old, data=drawn).sizing


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("old", "new", "words"), [("10,13", "0,13", "side of 0"), ("num=9", "num=12", "num=12")]
)
def test_slips_that_still_train_are_faults_that_an_edit_mends(drawn, run, old, new, words):
    cfg = put("a.cfg", SMALL.replace(old, new))
    reviewed = run("review", put("b.cfg", SMALL), cfg, "--data", drawn)
    assert reviewed.status == 1 and words in reviewed.said
    anchor_plugin.patch(cfg, data=drawn)
    assert DarknetConfig(cfg, cfg.read_text()).faults() == []
