"""Detectron2's YAML configs, which need no Detectron2."""

from pathlib import Path

import pytest

import anchor_plugin
from anchor_core import Level
from anchor_plugin import AnchorError
from gating import commit, failures
from support import put, put_coco

MINE, BASE = Path("my_faster_rcnn.yaml"), Path("rcnn_fpn_base.yaml")
START = f"_BASE_: {BASE}\n"
GENERATOR = f"{START}MODEL:\n  ANCHOR_GENERATOR:\n"
OCTAVES = (
    '!!python/object/apply:eval ["[[x, x * 2**(1.0/3), x * 2**(2.0/3) ] for x in [8, 16, 32, 64, 128 ]]"]'
)


@pytest.fixture(autouse=True)
def laid_out(example):
    example("detectron2")


def patch(path=MINE, **options):
    return anchor_plugin.patch(path, data="train.json", **options)


def test_defaults_and_the_order_in_a_cell():
    put("a.yaml", "MODEL:\n  ANCHOR_GENERATOR: {SIZES: [10, 20], ASPECT_RATIOS: [[1, 4]]}\n")
    assert anchor_plugin.show("a.yaml") == (Level(16, ((10, 10), (5, 20), (20, 20), (10, 40))),)


def test_an_inherited_generator_gets_an_override(run):
    before, base = MINE.read_text(), BASE.read_text()
    verdict = patch()
    start, _, rest = MINE.read_text().partition("  ANCHOR_GENERATOR:\n    SIZES: [[")
    assert start.endswith("# word and line\n") and start + rest.split("\n", 2)[2] == before
    assert anchor_plugin.show(MINE) == verdict.levels and BASE.read_text() == base
    assert not patch(force=True).change
    assert anchor_plugin.review(verdict.backup, MINE, data="train.json").conclusion == "Fine."
    assert run("review", MINE, verdict.backup, "--data", "train.json").status == 1


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (START.strip(), "\nMODEL:\n  ANCHOR_GENERATOR:\n    SIZES: [["),
        (f"{START}MODEL:\n    DEVICE: cpu\n# end\n", "]]\n# end\n"),
        (f"{START}MODEL:\n    DEVICE: cpu\n", "\n    ANCHOR_GENERATOR:\n        SIZES: [["),
        (f"{START}MODEL: {{DEVICE: cpu}}\n", "]]}, DEVICE: cpu}\n"),
        (f"{START}MODEL:\n  WEIGHTS: >-\n    a\n\nSEED: 1\n", "]]\n\nSEED: 1\n"),
        (
            f"{GENERATOR}    ASPECT_RATIOS:\n    - - 0.5  # wide\n      - 1\n      - 2\n",
            "  # wide\n      - 0.",
        ),
        (f"{GENERATOR}    ASPECT_RATIOS:\n    - 0.5\n    - 1\n    - 2\n# end\n", "]]\n# end\n"),
        (f"{GENERATOR}    ASPECT_RATIOS: (0.5, 1, 2)  # mine\n", "]]  # mine\n"),
        (f"{GENERATOR}    SIZES: [&a [64], *a, *a, *a, *a]\n", "SIZES: [["),
        (f"{GENERATOR}    ANGLES: &a [[0.5, 1, 2]]\n    ASPECT_RATIOS: *a\n", "ANGLES: &a [[0.5, 1, 2]]\n"),
        (f"{GENERATOR}    SIZES: {OCTAVES}  # mine\n", "]]  # mine\n"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_layouts(text, kept, line_end):
    text = (text + "\n" * (line_end != "\n")).replace("\n", line_end)
    path = put("a.yaml", b"\xef\xbb\xbf# caf\xe9" + (line_end + text).encode())
    levels = patch(path, force=True).levels
    written = path.read_bytes()
    assert anchor_plugin.show(path) == levels and written.startswith(b"\xef\xbb\xbf# caf\xe9")
    assert kept.replace("\n", line_end).encode() in written
    assert written.count(b"\n") == written.count(line_end.encode())


def test_an_edit_that_would_reach_further_is_refused():
    text = f"{GENERATOR}    ASPECT_RATIOS: &a [[0.5, 1, 2]]\n    ANGLES: *a\n"
    with pytest.raises(AnchorError, match=r"(?s)nothing was written.*ASPECT_RATIOS = "):
        patch(put("a.yaml", text))
    assert Path("a.yaml").read_text() == text


def test_no_tag_is_evaluated():
    tag = """!!python/object/apply:eval ["open('ran', 'w')"]"""
    assert anchor_plugin.show(put("a.yaml", f"{START}SEED: {tag}\n")) == anchor_plugin.show(BASE)
    with pytest.raises(AnchorError, match=r"a.yaml:4: .*SIZES: we never evaluate"):
        anchor_plugin.show(put("a.yaml", f"{GENERATOR}    SIZES: {tag}\n"))
    assert not Path("ran").exists()
    [level, *_] = anchor_plugin.show(put("a.yaml", f"{GENERATOR}    SIZES: {OCTAVES}\n"))
    assert [w for w, _ in level.anchors_px[1::3]] == pytest.approx([8, 10.079, 12.699], abs=0.001)


def test_bases_in_a_list_on_windows_and_with_any_name():
    put("设置/b: #1.yaml", "MODEL: {ANCHOR_GENERATOR: {ASPECT_RATIOS: [1]}}")
    path = put("x/a.yaml", f"_BASE_: ['..\\{BASE}', '../设置/b: #1.yaml']\n")
    assert anchor_plugin.show(path)[0] == Level(4, ((32, 32),))
    levels = patch(MINE.rename("它: #2.yaml"), output="x/child.yaml").levels
    assert anchor_plugin.show("x/child.yaml") == levels


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            f"{GENERATOR}    NAME: RotatedAnchorGenerator\n",
            "a.yaml:4: .*we do not model RotatedAnchorGenerator",
        ),
        (f"{GENERATOR}    SIZES: [[8], [16]]\n", "a.yaml:4: .*2 lists for 5 levels"),
        (f"{GENERATOR}    SIZES: 8\n", "a.yaml:4: .*give a list"),
        (f"{GENERATOR}    SIZES: [-8]\n", "a.yaml:4: .*positive numbers"),
        (f"{GENERATOR}    SIZES: [8\n", r"a.yaml:\d: not valid YAML"),
        (GENERATOR, "a.yaml:3: .*put its keys under it"),
        (f"{START}MODEL:\n", "a.yaml:2: MODEL: put its keys under it"),
        (f"{START}SEED: !!bool x", "not valid YAML"),
        (f"{START}MODEL: {{RPN: {{IOU_THRESHOLDS: [0.7, 0.3]}}}}", "a.yaml:2: .*ascending"),
        (f"{START}MODEL: {{PROPOSAL_GENERATOR: {{NAME: RRPN}}}}", "we do not model RRPN"),
        (f"{START}MODEL: {{BACKBONE: {{NAME: mine}}}}", "give --strides"),
        (f"{START}MODEL: {{META_ARCHITECTURE: SemanticSegmentor}}", "has no anchors"),
        (f"{START}INPUT: {{MIN_SIZE_TRAIN: big}}", "positive numbers"),
        (f"{START}VERSION: 1", "we read version 2"),
        ("_BASE_: a.yaml\nMODEL: {RPN: {}}", "a.yaml:1: its bases form a loop"),
        ("_BASE_: gone.yaml", "a.yaml:1: its base gone.yaml does not exist"),
        ("_BASE_: https://example.com/a.yaml", "must name a local file"),
    ],
)
def test_what_is_refused(text, words):
    with pytest.raises(AnchorError, match=words):
        patch(put("a.yaml", text))


def test_options(run):
    path = put("a.yaml", f"{START}MODEL: {{BACKBONE: {{NAME: mine}}}}")
    assert anchor_plugin.show(path, strides=[2, 4, 8, 16, 32])[0].stride_px == 2
    options = ["MODEL.ANCHOR_GENERATOR.SIZES=[[7]]", "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS=(1,)"]
    assert anchor_plugin.show(MINE, cfg_options=options)[4] == Level(64, ((7, 7),))
    assert "give its labels with --data" in run("check", MINE).err
    assert len(patch(num_ratios=5).levels[0].anchors_px) == len(anchor_plugin.show(MINE)[0].anchors_px) == 5


def test_input_advice_and_another_size():
    data = put_coco("specks.json", [(12, 10)] * 200)
    how = anchor_plugin.check(MINE, data=data).advice.how
    assert (
        "MIN_SIZE_TRAIN to (657, 704), MIN_SIZE_TEST to 704, and MAX_SIZE_TRAIN and MAX_SIZE_TEST to 960"
        in how
    )
    assert not anchor_plugin.check(MINE, data=data, imgsz=(960, 704)).advice.change
    with pytest.raises(AnchorError, match=r"trains at another size\. Under INPUT"):
        patch(imgsz=960)
    [note] = patch(put("a.yaml", f"{START}INPUT: {{MIN_SIZE_TEST: 200}}")).notes
    assert "under the validation pipeline's" in note


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("", ["output/model_0000009.pth"]),
        ("OUTPUT_DIR: runs\\a\n", ["runs/a/model_final.pth"]),
        ("", ["last_checkpoint", "model_0000009.pth"]),
    ],
)
def test_trained_weights_get_a_child(line, files):
    path = put("a.yaml", START + line)
    for name in files:
        put(name)
    verdict = patch(path)
    assert path.read_text() == START + line and anchor_plugin.show("a_anchors.yaml") == verdict.levels
    assert Path("a_anchors.yaml").read_text().startswith("_BASE_: a.yaml\nMODEL:\n")
    assert ("another OUTPUT_DIR" in verdict.text()) == ("/" in files[0])
    assert patch(path, in_place=True).written == path


def test_a_log_is_not_written_over():
    with pytest.raises(AnchorError, match="so it stays"):
        patch(output=put("log.txt", BASE.read_text()))
    with pytest.raises(AnchorError, match=r"ends in \.yaml"):
        patch(output="child.py")


def test_the_gate_follows_bases_and_passes_over_other_projects(run):
    commit()
    put("paddle.yml", "_BASE_: ['gone.yml']\nweights: a\n")
    put("masks.yaml", "MODEL:\n  META_ARCHITECTURE: MaskFormer\n")
    put("benchmark.yaml", "MODEL:\n  RPN:\n    ANCHOR_SIZES: (32,)\n")
    put("app.py", "from .parts import model\n")
    put(BASE, BASE.read_text() + "# a comment\n")
    assert failures(run) == {str(BASE): False}
    put(BASE, BASE.read_text().replace("SIZES", "SIZE"))
    assert failures(run) == {str(BASE): True, str(MINE): True}
    assert "write `SIZES`" in run("review", "--base", "HEAD").said
