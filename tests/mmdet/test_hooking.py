import re
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.mmdet.generators import read_family
from anchor_adapters.mmdet.loading import resolve
from anchor_adapters.records import decode_record
from anchor_core.anchors.levels import Level
from anchor_core.anchors.pairs import FreePairs
from anchor_plugin.training.session import Plan
from support import module, put

HOOK = {"type": "anchor_plugin.mmdet.AnchorHook"}
EMA = "custom_hooks = [dict(type='EMAHook')]\n"


@pytest.mark.parametrize(("base", "own"), [("", ""), (EMA, ""), ("", EMA)])
def test_hook_keeps_other_hooks_and_settles(example, run, base, own):
    module("mmengine")
    example("mmdet")
    put("middle.py", f"_base_ = 'my_faster_rcnn.py'\n{base}")
    path = put("x.py", f"_base_ = 'middle.py'\n{own}")
    assert "Wrote x.py" in run("hook", path).out
    config = resolve(path, path.read_text())
    assert config["custom_hooks"] == [{"type": "EMAHook"}] * bool(base + own) + [HOOK]
    assert config["model"]["rpn_head"]["anchor_generator"]["type"] == "anchor_plugin.mmdet.AnchorGenerator"
    assert run("hook", path).out == "x.py needs no change\n"
    assert anchor_plugin.patch(path).written == Path("x.py")


@pytest.mark.parametrize("name", ["mmdet", "yolov5"])
def test_anchors_that_training_replaces_are_not_given_to_a_decoder(example, run, name):
    example(name)
    if name == "mmdet":
        module("mmengine")
        config = anchor_plugin.hook("my_faster_rcnn.py").path
    else:
        config = put(
            "model.yaml", re.sub(r"anchors:\n(  - .*\n)+", "anchors: 3\n", Path("model.yaml").read_text())
        )
    shown = run("show", config)
    assert shown.status == 0 and "stride 8" in shown.out and "training starts from" in shown.out
    for words in (["--as", "list"], ["--as", "json"], ["--json"]):
        ran = run("show", config, *words)
        assert (ran.status, ran.out) == (2, "") and "give a checkpoint" in ran.err
    with pytest.raises(anchor_plugin.AnchorError, match="give a checkpoint"):
        anchor_plugin.show(config)


def test_a_version_1_record_opens():
    stored = b'{"version": 1, "generator": {"type": "AnchorGenerator", '
    stored += b'"scales": [2], "ratios": [4], "strides": [16]}}'
    assert read_family(decode_record(stored.ljust(4096))).levels == (Level(16, ((16, 64),)),)
    with pytest.raises(anchor_plugin.AnchorError, match="version 3: upgrade"):
        decode_record(stored.replace(b"1,", b"3,"))


def test_schedule():
    def epochs(**plan):
        return [epoch for epoch in range(8) if Plan(**plan).swaps_at(epoch)]

    assert (epochs(), epochs(start_epoch=2), epochs(refit_every=3)) == ([], [2], [3, 6])
    assert (epochs(start_epoch=1, refit_every=3), epochs(start_epoch=1, check_only=True)) == ([1, 4, 7], [])


def test_each_slot_moves_least():
    old, new = (FreePairs((Level(8, pairs),)) for pairs in (((10, 30), (30, 11)), ((28, 9), (11, 33))))
    assert new.paired_with(old).levels == (Level(8, ((11, 33), (28, 9))),)
