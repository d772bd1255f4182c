import contextlib
import difflib
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import anchor_plugin
from anchor_adapters.darknet.config import DarknetConfig
from anchor_core.anchors.levels import Level
from anchor_core.anchors.pairs import FreePairs
from anchor_core.errors import AnchorError
from anchor_core.matching.best_shape import BestShape
from support import ROOT, blob, boxes_of, put, shared

SMALL = (ROOT / "examples/darknet/small.cfg").read_text()
BROKEN_UPSTREAM = {"cspx-p7-mish.cfg": "num=16 needs 32", "cspx-p7-mish_hp.cfg": "put a comma between"}


def load(text, **options):
    return DarknetConfig(Path("x.cfg"), text, **options)


def changed_keys(old, new):
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), n=0)
    return {line[1:].split("=")[0].strip() for line in list(lines)[2:] if line[0] in "+-"}


def test_every_stock_cfg(drawn):
    folder = shared("data/darknet-cfg")
    heads = json.loads((folder / "heads.json").read_text())
    paths = sorted(folder.glob("*.cfg"))
    assert len(paths) == 54
    for path in paths:
        old = path.read_bytes().decode()
        copy = put(path.name, old)
        if path.name in BROKEN_UPSTREAM:
            with pytest.raises(AnchorError, match=rf"{path.name}:\d+: .*{BROKEN_UPSTREAM[path.name]}"):
                anchor_plugin.patch(copy, data=drawn, force=True)
            continue
        ours = sorted(load(old).heads, key=lambda head: head.section.line)
        if path.name != "yolo9000.cfg":
            assert [head.stride_px for head in ours] == [head["stride"] for head in heads[path.name]]
        verdict = anchor_plugin.patch(copy, data=drawn, force=True)
        new = copy.read_bytes().decode()
        assert {"anchors"} <= changed_keys(old, new) <= {"anchors", "mask", "num"}, path.name
        patched = load(new).heads
        assert len({head.listed_px for head in patched}) == 1
        assert sorted(index for head in patched for index in head.mask) == list(
            range(len(patched[0].listed_px))
        )
        assert [len(level.anchors_px) for level in verdict.levels] == [
            len(head.mask) for head in load(old).heads
        ]
        assert not anchor_plugin.patch(copy, data=drawn, force=True).change, path.name


def test_yolov4_tiny_masks_are_repaired(drawn):
    put("t.cfg", shared("data/darknet-cfg/yolov4-tiny.cfg").read_bytes())
    assert load(Path("t.cfg").read_text()).detector.rule.headless_px == ((10, 14),)
    anchor_plugin.patch("t.cfg", data=drawn)
    assert re.findall("mask = (.*)", Path("t.cfg").read_text()) == ["3,4,5", "0,1,2"]


def test_region_anchors_are_in_grid_cells():
    text = SMALL.split("[yolo]")[0] + "[region]\nanchors = 1.5,2, 3,4\nnum=2\nclasses=2\n"
    config = load(text)
    assert config.detector.anchors.levels == (Level(32, ((48, 64), (96, 128))),)
    new = config.edit(FreePairs((Level(32, ((16, 33), (96, 128), (200, 320))),)))
    assert new.endswith("[region]\nanchors = 0.5,1.03125, 3,4, 6.25,10\nnum=3\nclasses=2\n")


@pytest.mark.parametrize(
    ("head", "filters"), [("yolo", ["7", "14", "28"]), ("Gaussian_yolo", ["11", "22", "44"])]
)
def test_new_counts_rewrite_masks_num_and_filters(head, filters):
    levels = [
        Level(stride, tuple((stride, n + 2) for n in range(count)))
        for stride, count in ((8, 4), (16, 2), (32, 1))
    ]
    new = load(SMALL.replace("[yolo]", f"[{head}]")).edit(FreePairs(tuple(levels)))
    assert re.findall("mask = (.*)", new) == ["6", "4,5", "0,1,2,3"]
    assert re.findall(r"filters=(\d+)\nsize=1", new) == filters
    assert re.findall("num=(.*)", new) == ["7"] * 3


def test_matching_options():
    rule = load(SMALL.replace("num=9", "num=9\niou_thresh=0.213\nnew_coords=1")).detector.rule
    assert (rule, load(SMALL).detector.rule) == (BestShape(0.213, 4), BestShape())


@pytest.mark.parametrize(
    ("key", "asked", "mode", "words"),
    [
        ("", None, "stretch", "for pjreddie's fork, give --resize letterbox"),
        ("mosaic=1", None, "stretch", "only they have `mosaic`"),
        ("letter_box=1", None, "letterbox", "only they have `letter_box`"),
        ("", "letterbox", "letterbox", "pjreddie's augmentation"),
    ],
)
def test_fork(key, asked, mode, words):
    config = load(SMALL.replace("[net]", f"[net]\n{key}"), resize=asked)
    assert config.detector.resize.mode == mode
    assert words in config.sizing


@pytest.mark.parametrize(
    ("keys", "asked", "low", "high"),
    [
        ("jitter=0", None, 1, 1),
        ("jitter=.3", None, 0.63, 2.5),
        ("jitter=0\nrandom=1", None, 320 / 416, 608 / 416),
        ("jitter=0\nrandom=1", "letterbox", 320 / 416, 608 / 416),
    ],
)
def test_augmentation_spreads_the_sizes(keys, asked, low, high):
    resize = load(SMALL.replace("jitter=.2", keys), resize=asked).detector.resize
    zoom = resize.training_px(boxes_of(blob(52, 52, spread=0)), 0)[0] / 52
    assert (zoom.min(), zoom.max()) == pytest.approx((low, high), rel=0.03)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("16,30,", "16 30,", r"x.cfg:55: .*put a comma"),
        (",  373,326", ",\n373,326", r"x.cfg:55: num=9 needs 18 anchor values, but this line has 16"),
        ("anchors", "Anchors", r"x.cfg:55: Darknet does not read `Anchors`"),
        ("[yolo]", "[YOLO]", r"x.cfg:53: .*letter case"),
        ("6,7,8", "7,8,9", r"x.cfg:54: .*use 0 to 8"),
        ("10,13", "-1,13", r"x.cfg:55: .*positive"),
        ("layers=-3", "layers=99", r"x.cfg:62: .*earlier layer"),
        ("width=416", "", r"x.cfg:2: \[net\] needs a `width`"),
        ("[yolo]", "[cost]", "has no anchors"),
    ],
)
def test_faults_are_named_with_their_line(old, new, message):
    with pytest.raises(AnchorError, match=message):
        load(SMALL.replace(old, new))


STYLES = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: text.replace("326", "326 # was 1,2"),
    lambda text: text.replace("[yolo]", "  [yolo] # head"),
    lambda text: text.replace("mask =", ";anchors=1,2\n#anchors=3,4\n\tmask\t="),
    lambda text: text.replace(",  ", ","),
    lambda text: text.replace("toy", "\udcb2\udce2 \x0c \u2028"),
    lambda text: text.rstrip(),
]
pairs = st.tuples(st.integers(2, 416), st.integers(2, 416))


@given(st.lists(st.sampled_from(STYLES), unique=True), st.lists(pairs, min_size=9, max_size=9))
def test_only_the_numbers_change(styles, anchors):
    text = SMALL
    for style in styles:
        text = style(text)
    assert load(text).detector == load(SMALL).detector
    family = FreePairs(tuple(Level(8 << n, tuple(anchors[3 * n : 3 * n + 3])) for n in range(3)))
    new = load(text).edit(family)
    anchor_numbers = re.compile(r"(?<=anchors = )[\d, ]*\d")
    assert anchor_numbers.sub("", new) == anchor_numbers.sub("", text)
    assert re.sub(r"\d+", "0", new) == re.sub(r"\d+", "0", text)
    assert load(new).detector.anchors == family
    assert load(new).edit(family) == new


@given(
    st.integers(0, len(SMALL)),
    st.integers(0, 9),
    st.sampled_from(["", "0", "-", "1e99", "\n", "[", "=", ","]),
)
def test_damage_gives_a_message_or_a_detector(start, length, filler):
    with contextlib.suppress(AnchorError):
        levels = load(SMALL[:start] + filler + SMALL[start + length :]).detector.anchors.levels
        assert all(side > 0 for level in levels for pair in level.anchors_px for side in pair)
