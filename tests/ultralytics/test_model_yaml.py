import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import anchor_plugin
from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.ultralytics.config import Yolov5Config
from anchor_core.anchors.levels import Level
from anchor_core.anchors.pairs import FreePairs
from anchor_core.anchors.presets import PRESETS
from support import ROOT, blob, boxes_of, judged, put, put_coco, table_boxes

MODEL = (ROOT / "examples/yolov5/model.yaml").read_text()
ROWS = re.search(r"anchors:\n(  - .*\n)+", MODEL)[0]
NEW = FreePairs(tuple(Level(stride, ((stride, 2), (stride, 3), (stride, 4))) for stride in (8, 16, 32)))
NEW_ROWS = "\n  - [8,2, 8,3, 8,4]  # P3/8\n  - [16,2, 16,3, 16,4]  # P4/16\n  - [32,2, 32,3, 32,4]  # P5/32\n"


def load(text):
    return Yolov5Config(Document(Path("x.yaml"), text))


def test_patch_needs_no_flags_and_ends_with_the_training_command(example, run):
    example("yolov5")
    out = run("patch", "model.yaml").out
    assert out.endswith("\n  python train.py --cfg model.yaml --data data.yaml --img 640 --noautoanchor\n")
    assert re.sub(r"\d+", "", Path("model.yaml").read_text()) == re.sub(r"\d+", "", MODEL)
    assert not anchor_plugin.patch("model.yaml", force=True).change


def test_coco_keeps_the_stock_anchors():
    assert not judged(load(MODEL).detector, table_boxes("coco_val2017"))[1].change


def test_a_count_becomes_rows():
    new = load(MODEL.replace(ROWS, "anchors: 3  # mine\n")).edit(NEW)
    assert new == MODEL.replace(ROWS, "anchors:  # mine" + NEW_ROWS)


def test_rows_that_share_an_alias_are_written_out():
    new = load(MODEL.replace(ROWS, "anchors:\n  - &r [1,2, 3,4, 5,6]\n  - *r\n  - *r\n")).edit(NEW)
    assert new == MODEL.replace(ROWS, "anchors:" + NEW_ROWS)


def test_rows_follow_the_heads_inputs_and_yolov5s_reordering():
    coarse_first = MODEL.replace("[10, 7, 4]", "[4, 7, 10]")
    assert load(coarse_first).anchors.levels == load(MODEL).anchors.levels == PRESETS["yolov3"]
    assert "anchors:\n  - [32,2, 32,3, 32,4]" in load(coarse_first).edit(NEW)


@pytest.mark.parametrize("turned", ["head", "rows", "both"])
def test_rows_that_run_against_the_head_are_doubted_until_they_are_written_anew(example, turned):
    example("yolov5")
    text = MODEL if turned == "rows" else MODEL.replace("[10, 7, 4]", "[4, 7, 10]")
    key, *rows = ROWS.splitlines(keepends=True)
    new = put("new.yaml", text if turned == "head" else text.replace(ROWS, key + "".join(rows[::-1])))
    review = anchor_plugin.review("model.yaml", new)
    doubts = [each.message for each in review.findings if each.is_doubt]
    assert any("reverse the rows' order" in each for each in doubts) == (turned != "both")
    assert "rescale" not in anchor_plugin.patch(new).text() and not load(new.read_text()).faults()


STYLES = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: text.replace("toy", "\udcb2\udce2 猫 🚀"),
    lambda text: text.replace("16,30, ", "16,30,  # was 1,2\n     "),
    lambda text: text.replace("anchors:", "mine: &mine").replace("backbone:", "anchors: *mine\nbackbone:"),
    lambda text: text.replace(
        "[30,61, 62,45, 59,119]", "- 30\n    - 61\n    - 62\n    - 45\n    - 59\n    - 119"
    ),
]


@given(st.lists(st.sampled_from(STYLES), unique=True), st.lists(st.integers(2, 99), min_size=18, max_size=18))
def test_only_the_numbers_change(styles, sides):
    text = MODEL
    for style in styles:
        text = style(text)
    pairs = sorted(zip(sides[::2], sides[1::2]), key=lambda pair: pair[0] * pair[1])
    family = FreePairs(tuple(Level(8 << n, tuple(pairs[3 * n : 3 * n + 3])) for n in range(3)))
    assert load(text).anchors.levels == PRESETS["yolov3"]
    new = load(text).edit(family)
    assert re.sub(r"\d+", "0", new) == re.sub(r"\d+", "0", text)
    assert new.split("backbone")[1] == text.split("backbone")[1]
    assert (load(new).anchors, load(new).edit(family)) == (family, new)


def test_hyp(example, run):
    example("yolov5")
    put("hyp.yaml", "anchor_t: 2.9\nscale: 0\nmosaic: 0\ntranslate: 0\n")
    resize = Yolov5Config(Document(Path("model.yaml")), 832, Path("hyp.yaml")).detector.resize
    assert resize.training_px(boxes_of([(52, 26)]), 0)[0][:, :2].tolist() == [[104, 104], [52, 52]]
    ran = run("patch", "model.yaml", "--hyp", "hyp.yaml", "--imgsz", 320, "-k", 6)
    assert "within 2.9x" in ran.said and "--img 320 --hyp hyp.yaml" in ran.said
    put("hyp.yaml", "scale: 0\nanchors: 3.412\n")
    assert (
        "hyp.yaml:2: this key makes training discard" in run("patch", "model.yaml", "--hyp", "hyp.yaml").err
    )


def test_no_anchor_is_spent_on_the_slivers_that_mosaics_cut(example):
    example("yolov5")
    data = put_coco("squares.json", blob(160, 160, spread=0.05), (640, 640))
    for level in anchor_plugin.check("model.yaml", data=data, force=True).levels:
        assert all(max(pair) < 2.5 * min(pair) for pair in level.anchors_px)


def test_a_deeper_dataset_does_not_silently_beat_one_with_a_stale_path(example, run):
    example("yolov5")
    put("other/data.yaml", "train: images\nnames: [a, b]")
    put("other/images/a.jpg")
    put("data.yaml", "path: C:/gone\n" + Path("data.yaml").read_text())
    assert "Choose one with --data: data.yaml other/data.yaml" in run("check", "model.yaml").said


def test_a_dataset_is_no_hyp_file(example, run):
    example("yolov5")
    assert "--hyp takes" in run("check", "model.yaml", "--hyp", "data.yaml").said


def test_unknown_layers(example, run):
    example("yolov5")
    put("a.yaml", MODEL.replace("Conv, [32, 3, 1]", "MyAttention, [32]"))
    assert "MyAttention is not known to us" in run("check", "a.yaml").said
    put("a.yaml", MODEL.replace("Conv, [8, 3, 2]", "MyStem, [8]"))
    assert anchor_plugin.show("a.yaml") == PRESETS["yolov3"]
    put("a.yaml", MODEL.replace("Conv, [16, 3, 2]", "MyDown, [16]"))
    assert "do not know MyDown: give the heads' strides with --strides" in run("check", "a.yaml").err
    assert anchor_plugin.show("a.yaml", strides=[8, 16, 32]) == PRESETS["yolov3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "data.yaml"], "anchor-plugin check yolov5s.yaml --data data.yaml"),
        (["check", "model.yaml", "--data", "model.yaml"], "is a model, not a dataset"),
        (["check", "best.pt"], "give the model's YAML"),
        (["patch", "model.yaml", "-k", "7"], "a multiple of the levels"),
        (["patch", "model.yaml", "--resize", "stretch"], "--resize does not apply"),
    ],
)
def test_messages(example, run, words, message):
    example("yolov5")
    ran = run(*words)
    assert ran.status == 2 and message in ran.err


def test_anchor_free_models_are_told_the_truth_and_left_alone(example, run):
    example("anchor-free")
    text = put("model.yaml", Path("model.yaml").read_text() + "anchors: 3\n").read_text()
    assert [run("check", "model.yaml", "--imgsz", size).status for size in (640, 320)] == [0, 1]
    for command in ("diff", "patch"):
        ran = run(command, "model.yaml", "--imgsz", 320, "--force")
        assert (ran.status, ran.out) == (2, "")
        assert "is anchor-free" in ran.said and "this `anchors` key does nothing" in ran.said
        assert "Change the input size" in ran.said
    assert Path("model.yaml").read_text() == text


@pytest.mark.parametrize("kind", ["yolov5", "anchor-free"])
def test_class_numbers_beyond_the_names_are_reported(example, kind):
    example(kind)
    put("labels/train/007.txt", "2 .5 .5 .1 .1\n5 .5 .5 .2 .2\n1 .5 .5 .3 .3\n")
    [note] = [note for note in anchor_plugin.check("model.yaml").notes if "or thinner" not in note]
    assert "cannot train on the 2 boxes with higher numbers (first: images/train/007.jpg)" in note


def test_only_the_missing_split_is_named(example, run):
    example("yolov5")
    put("two.yaml", "train: [images/train, images/extra]\n")
    assert "two.yaml:1: images/extra does not exist" in run("fit", "two.yaml").said


@pytest.mark.parametrize("style", STYLES)
def test_the_size_travels_with_the_yaml(example, style):
    example("yolov5")
    old = put("model.yaml", style(MODEL).encode("utf-8", "surrogateescape")).read_bytes()
    anchor_plugin.patch("model.yaml", imgsz=192)
    new = Path("model.yaml").read_bytes()
    assert new.count(b"\r\n") == old.count(b"\r\n") + (b"\r\n" in old)
    assert re.search(rb"\n# anchor-plugin: fitted for imgsz 192\r?\nanchors:", new)
    verdict = anchor_plugin.check("model.yaml", force=True)
    assert not verdict.change and verdict.sizing.startswith("long side scaled to 192 (as its comment says)")

    anchor_plugin.patch("model.yaml", imgsz=640)
    assert re.findall(rb"imgsz (\d+)", Path("model.yaml").read_bytes()) == [b"640"]


@pytest.mark.parametrize("sizes", [["big"], ["0"], ["320", "640"], [""]])
def test_a_damaged_size_comment_is_not_guessed_at(sizes):
    with pytest.raises(anchor_plugin.AnchorError, match="keep one comment of the form"):
        load("".join(f"# anchor-plugin: fitted for imgsz {size}\n" for size in sizes) + MODEL)


def test_the_size_is_rounded_up_as_the_trainer_rounds_it():
    assert Yolov5Config(Document(Path("x.yaml"), MODEL), 300).detector.resize.input_wh_px == (320, 320)
