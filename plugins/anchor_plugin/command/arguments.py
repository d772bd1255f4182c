"""The command line's grammar. Each option's name is the API's keyword, and the API holds the defaults."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from anchor_plugin import __version__
from anchor_plugin.options import CHOICES

DATA_HELP = "a .data file, dataset YAML, image list, COCO JSON, MMDetection config, or VOC or YOLO folder"
CONFIG_HELP = (
    "a Darknet, MMDetection or Detectron2 config, a model YAML or its stock name, or torchvision:BUILDER"
)
EXAMPLES = {
    "check": "yolov5s.yaml --data data.yaml --imgsz 640",
    "diff": "yolov3.cfg --data obj.data",
    "patch": "mmdet::retinanet/retinanet_r50_fpn_1x_coco.py --data train.json",
    "review": "--base main",
    "show": "runs/train/exp/weights/best.pt --as json",
    "fit": "train.json -k 3-12 --compare yolov3",
    "hook": "my_faster_rcnn.py",
    "run": "train.py --weights yolov5s.pt --data data.yaml",
}


def parse(words: Sequence[str]) -> dict[str, Any]:
    description = "Says whether a detector's anchors suit your data, and patches its config if not."
    parser = argparse.ArgumentParser(prog="anchor-plugin", description=description)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *arguments) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  anchor-plugin {name} {EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        for flags, settings in arguments:
            command.add_argument(*flags, default=argparse.SUPPRESS, **settings)
    options, extra = parser.parse_known_args(words)
    if extra:
        is_dataset = "config" in options and not extra[0].startswith("-")
        hint = ": give one config, and any dataset with --data" if is_dataset else ""
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    return vars(options)


def _count_or_range(text: str) -> int | range:
    found = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", text)
    if not found:
        raise argparse.ArgumentTypeError("write 9 or 3-12")
    return range(int(found[1]), int(found[2]) + 1) if found[2] else int(found[1])


def _size(text: str) -> int | tuple[int, int]:
    found = re.fullmatch(r"(\d+)(?:[xX,](\d+))?", text)
    if not found:
        raise argparse.ArgumentTypeError("write 640 or 640x384")
    return (int(found[1]), int(found[2])) if found[2] else int(found[1])


def _integers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(, ?\d+)*", text):
        raise argparse.ArgumentTypeError("write whole numbers with commas between, such as 8,16,32")
    return [int(word) for word in text.split(",")]


def _one(*flags: str, **settings: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    return flags, settings


_switch, _number = partial(_one, action="store_true"), partial(_one, type=int, metavar="N")
_strides = partial(_one, "--strides", type=_integers, metavar="N,N,...")

JSON = _switch("--json", help="print one JSON object")
FORCE = _switch("--force", help="take the best fit even when the verdict is keep")
RESOLVING = (
    _strides(help="for layers or backbones that we do not know"),
    _one("--generator", metavar="KEY", help="MMDetection: which of several anchor generators"),
    _one("--cfg-options", nargs="+", metavar="KEY=VALUE", help="MMDetection, Detectron2: as in training"),
)
CONTEXT = (
    _one("--data", action="append", help=f"{DATA_HELP}; repeat to pool (default: the config's own)"),
    _one("--resize", choices=("letterbox", "stretch"), help="Darknet: pjreddie's fork letterboxes"),
    _one("--imgsz", type=_size, metavar="N|WxH", help="the input size (default: the config's, or 640)"),
    _one("--hyp", metavar="FILE", help="model YAML: YOLOv5's hyperparameter file"),
    _one(
        "--skip-transform",
        action="append",
        metavar="NAME",
        help="MMDetection, Detectron2: it leaves box sizes alone",
    ),
    *RESOLVING,
)
FITTING = (
    _number("--num-scales", help="for scales and ratios: how many scales"),
    _number("--num-ratios", help="for scales and ratios: how many ratios"),
    _one("--algorithm", choices=CHOICES["algorithm"], help="kmeans is the textbook recipe"),
    _one(
        "--assign", choices=CHOICES["assign"], help="to heads: same counts, counts by size, or equal shares"
    ),
    _switch("--include-ignored", help="count difficult, crowd and ignored boxes"),
    _one("--seed", type=int, help="for the search (default: 0)"),
)
OUTPUTS = (
    _one("--report", metavar="FILE.html", help="write a report that opens offline"),
    _one("--plot", metavar="FILE.png", help="write the main picture, as PNG or SVG"),
    JSON,
)
JUDGING = (
    _one("config", help=CONFIG_HELP),
    _switch("-v", "--verbose", help="add the figures that do not decide, and the other input sizes"),
    _one("-k", type=int, help="the total number of anchors (default: as now)"),
    _number("--worst-images", help="show the N worst-served boxes in the report"),
    *(FORCE, *CONTEXT, *FITTING, *OUTPUTS),
)
COMMANDS: dict[str, tuple[Any, ...]] = {
    "check": ("keep or change, and why (exit 0 keep, 1 change or mend)", *JUDGING),
    "diff": ("print the edit as a unified diff, and the verdict on stderr", *JUDGING),
    "patch": (
        "make the edit, keeping the old file beside it",
        _one("-o", "--output", metavar="FILE", help="write here instead"),
        _switch("--in-place", help="edit even a config that has trained weights"),
        *JUDGING,
    ),
    "review": (
        "what an edit did to the anchors (exit 1 if broken or worse)",
        _one("files", nargs="*", help="OLD NEW, or CONFIG CHECKPOINT; with --base, any configs"),
        _one("--base", metavar="REV", help="review every config affected since HEAD left this git revision"),
        _one(
            "--exclude", action="append", metavar="PATTERN", help="with --base: waive these files or folders"
        ),
        _one("--format", choices=("text", "markdown"), help="markdown suits a pull-request comment"),
        *(*CONTEXT, *OUTPUTS),
    ),
    "show": (
        "print the anchors in force, per level, in input pixels",
        _one("config", nargs="?", help=f"{CONFIG_HELP}, or a checkpoint"),
        _one("--preset", choices=CHOICES["preset"], help="a well-known set, in place of a config"),
        _one("--as", dest="form", choices=CHOICES["form"], help="for a decoder or another toolkit"),
        *(*RESOLVING, JSON),
    ),
    "fit": (
        "cluster a dataset's boxes, with no config",
        _one("data", nargs="+", help=DATA_HELP),
        _one("-k", type=_count_or_range, metavar="N|N-M", help="how many anchors, or a range (default: 9)"),
        _one("--family", choices=CHOICES["family"], help="YOLO's pairs (default), or Faster R-CNN's"),
        _one("--imgsz", type=_size, metavar="N|WxH", help="the network's input size (default: 640)"),
        _one("--resize", choices=CHOICES["resize"], help="how images reach that size (default: letterbox)"),
        _one("--objective", choices=CHOICES["objective"], help="mean IoU (default), or YOLOv5's fitness"),
        _strides(help="default: 8,16,32 for pairs, else 4 to 64"),
        _one("--compare", choices=CHOICES["preset"], help="put these stock anchors beside the fitted ones"),
        *(*FITTING, *OUTPUTS),
    ),
    "hook": (
        "add the training hook to an MMDetection config",
        _one("config", help="an MMDetection .py"),
        _one("-o", "--output", metavar="FILE", help="write a child config here instead"),
        JSON,
    ),
    "run": (
        "start a YOLOv5-style training script with the callback in place",
        _switch("--check-only", help="log the verdict and change nothing"),
        FORCE,
        _number("--start-epoch", help="train N epochs before the switch"),
        _number("--refit-every", help="judge again every N epochs"),
        _one("script", help="train.py"),
        _one("arguments", nargs=argparse.REMAINDER, help="the script's own"),
    ),
}
