"""Known-bad edits to each framework's configs, saved in several styles: the gate fails every one."""

import random
import re
import textwrap
from pathlib import Path

import pytest
import yaml

import anchor_plugin
from gating import CFG, RCNN, YAML, commit, failures
from support import module, put

MMYOLO = """model = dict(type='YOLODetector', bbox_head=dict(
    type='YOLOv5Head', head_module=dict(num_base_priors=3),
    prior_generator=dict(type='mmdet.YOLOAnchorGenerator', strides=[8, 16, 32], base_sizes=[
        [(10, 13), (16, 30), (33, 23)], [(30, 61), (62, 45), (59, 119)],
        [(116, 90), (156, 198), (373, 326)]])))
""" + RCNN[RCNN.index("train_dataloader") :]
TALL = [(8, 60), (9, 80), (10, 100), (14, 130), (16, 160), (18, 190), (30, 300), (34, 340), (38, 380)]


def once(pattern, replacement):
    """At a place that the seed chooses."""

    def change(text, rng):
        found = rng.choice(list(re.finditer(pattern, text)))
        return text[: found.start()] + found.expand(replacement) + text[found.end() :]

    return change


def tall(pattern, form):
    def change(text, rng):
        pairs = iter(TALL * 3)
        return re.sub(pattern, lambda _: ", ".join(form.format(*next(pairs)) for _ in range(3)), text)

    return change


CFG_EDITS = {
    "pair": once(r"(anchors = )\d+,\d+, *", r"\1"),
    "mask": once(r"mask = (\d),(\d),\d", r"mask = \1,\2,\2"),
    "filters": once("filters=21", "filters=18"),
    "strides": once(r"(\[upsample\]\nstride)=2", r"\1=1"),
    "route": once(r"layers=-1,\d", "layers=-1,99"),
    "far": tall(r"\d+,\d+, +\d+,\d+, +\d+,\d+", "{},{}"),
}
YAML_EDITS = {
    "pair": once(r", \d+,\d+\]  # stride", "]  # stride"),
    "row": once(r"  - \[\d+,\d+, .*\n", ""),
    "strides": once(r"\[10, 7, 4\]", "[10, 7]"),
    "far": tall(r"\d+,\d+, \d+,\d+, \d+,\d+", "{},{}"),
}
RCNN_EDITS = {
    "strides": once(r"32, 64\]", "32]"),
    "key": once("ratios=", "ratio="),
    "far": once(r"ratios=\[.*?\]", "ratios=[6, 8, 10]"),
}
MMYOLO_EDITS = {
    "pair": once(r", \(\d+, \d+\)\]", "]"),
    "filters": once("num_base_priors=3", "num_base_priors=4"),
    "strides": once(r"\[8, 16, 32\]", "[8, 16]"),
    "far": tall(r"\(\d+, \d+\), \(\d+, \d+\), \(\d+, \d+\)", "({}, {})"),
}

ANY_STYLES = {"crlf": lambda text: text.replace("\n", "\r\n"), "bom": lambda text: "\ufeff" + text}
CFG_STYLES = {
    **ANY_STYLES,
    "spaced": lambda text: textwrap.indent(text.replace("=", " = "), "  "),
    "cr": lambda text: text.replace("\n", "\r"),
}
YAML_STYLES = {
    **ANY_STYLES,
    "dumped": lambda text: yaml.safe_dump(yaml.safe_load(text)),
    "flow": lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True),
    "counted": lambda text: text.replace("[nc, anchors]", "[80, anchors]"),
}
PYTHON_STYLES = {
    "crlf": ANY_STYLES["crlf"],
    "def": lambda text: "def twice(x):\n    return 2 * x\n\n" + text + "epochs = twice(6)\n",
    "try": lambda text: f"import os\ntry:\n{textwrap.indent(text, '    ')}except KeyError:\n    pass\n",
}
KINDS = {
    "darknet": (
        "cfg",
        CFG,
        CFG_EDITS,
        CFG_STYLES,
        lambda text: text.replace("[net]", "[net]\nlearning_rate=.1"),
    ),
    "yolov5": ("yaml", YAML, YAML_EDITS, YAML_STYLES, lambda text: text + "lr0: 0.1\n"),
    "mmdet": ("py", RCNN, RCNN_EDITS, PYTHON_STYLES, lambda text: text.replace("lr=0.002", "lr=0.1")),
    "mmyolo": ("py", MMYOLO, MMYOLO_EDITS, PYTHON_STYLES, lambda text: text.replace("lr=0.002", "lr=0.1")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_bad_edit_fails_and_every_harmless_one_passes(example, run, kind):
    suffix, stock, bad_edits, styles, with_other_rate = KINDS[kind]
    if suffix == "py":
        module("mmengine")
        stock = stock.replace(
            "data_prefix", "ann_file='train.json', metainfo=dict(classes=('word', 'line')), data_prefix"
        )
    example(kind.replace("mmyolo", "mmdet"))
    anchor_plugin.patch(put(f"fitted.{suffix}", stock), force=True)
    sound, rng = Path(f"fitted.{suffix}").read_text(), random.Random(0)
    edited = {name: change(sound, rng) for name, change in bad_edits.items()}
    edited |= {"comment": sound + "# Fitted.\n", "rate": with_other_rate(sound)}
    assert sound not in edited.values()
    names = {(style, edit): f"{style}_{edit}.{suffix}" for style in styles for edit in edited}
    for (style, _), name in names.items():
        put(name, styles[style](sound))
    commit()
    for (style, edit), name in names.items():  # a dump drops comments
        put(name, styles[style](edited[edit]) + ("# Saved.\n" if edit == "comment" else ""))
    assert failures(run) == {name: edit in bad_edits for (_, edit), name in names.items()}
