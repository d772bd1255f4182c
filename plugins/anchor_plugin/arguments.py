"""The command line's grammar. Each option's name is the API's keyword, and the API holds the defaults."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any, Callable

from anchor_plugin import __version__
from anchor_plugin.choices import CHOICES

DATA_HELP = "a .data file, dataset YAML, image list, COCO JSON, MMDetection config, or VOC or YOLO folder"
CONFIG_HELP = "a Darknet .cfg, an MMDetection .py, or a model YAML or its stock name"

Add = Callable[..., Any]


def parse(words: Sequence[str]) -> dict[str, Any]:
    parser = _parser(words)
    options, extra = parser.parse_known_args(words)
    if extra:
        is_dataset = "config" in options and not extra[0].startswith("-")
        hint = ": give one config, and any dataset with --data" * is_dataset
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    return vars(options)


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    description = "Says whether a detector's anchors suit your data, and patches its config if not."
    parser = argparse.ArgumentParser(prog="anchor-plugin", description=description)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    judging = (_judging, _context, _fitting, _drawing, _json)
    for name, summary, groups in (
        ("check", "keep or change, and why (exit 0 keep, 1 change)", judging),
        ("diff", "print the edit as a unified diff, and the verdict on stderr", judging),
        ("patch", "make the edit, keeping the old file beside it", (*judging, _patch)),
        (
            "review",
            "what an edit did to the anchors (exit 1 if broken or worse)",
            (_review, _context, _drawing, _json),
        ),
        ("show", "print the anchors in force, per level, in input pixels", (_show, _resolving, _json)),
        ("fit", "cluster a dataset's boxes, with no config", (_fit, _fitting, _drawing, _json)),
        ("hook", "add the training hook to an MMDetection config", (_hook, _json)),
        ("run", "start a YOLOv5-style training script with the callback in place", (_run,)),
    ):
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        for group in groups if name in words else ():
            group(command.add_argument)
    return parser


def _judging(add: Add) -> None:
    add("config", help=CONFIG_HELP)
    add("--force", action="store_true", help="take the best fit even when the verdict is keep")
    add("-k", type=int, help="the total number of anchors (default: as now)")
    add("--worst-images", type=int, metavar="N", help="show the N worst-served boxes in the report")


def _patch(add: Add) -> None:
    add("-o", "--output", metavar="FILE", help="write here instead")
    add("--in-place", action="store_true", help="edit even a config that has trained weights")


def _review(add: Add) -> None:
    add("files", nargs="*", help="OLD NEW, or CONFIG CHECKPOINT; with --base, any configs")
    add("--base", metavar="REV", help="compare with this git revision (default: every changed config)")
    add("--format", choices=("text", "markdown"), help="markdown suits a pull-request comment")


def _show(add: Add) -> None:
    add("config", nargs="?", help=f"{CONFIG_HELP}, or a checkpoint")
    add("--preset", choices=CHOICES["preset"], help="a well-known set, in place of a config")
    add("--as", dest="form", choices=CHOICES["form"], help="for a decoder or another toolkit")


def _fit(add: Add) -> None:
    add("data", nargs="+", help=DATA_HELP)
    add("-k", type=_count_or_range, metavar="N|N-M", help="how many anchors, or a range to try (default: 9)")
    add("--family", choices=CHOICES["family"], help="YOLO's pairs (default), or Faster R-CNN's")
    add("--imgsz", type=_size, metavar="N|WxH", help="the network's input size (default: 640)")
    add("--resize", choices=CHOICES["resize"], help="how images reach that size (default: letterbox)")
    add("--objective", choices=CHOICES["objective"], help="mean IoU (default), or YOLOv5's ratio fitness")
    add("--strides", type=_integers, metavar="N,N,...", help="default: 8,16,32 for pairs, else 4 to 64")
    add("--compare", choices=CHOICES["preset"], help="put these stock anchors beside the fitted ones")


def _hook(add: Add) -> None:
    add("config", help="an MMDetection .py")
    add("-o", "--output", metavar="FILE", help="write a child config here instead")


def _run(add: Add) -> None:
    add("--check-only", action="store_true", help="log the verdict and change nothing")
    add("--force", action="store_true", help="take the best fit even when the verdict is keep")
    add("--start-epoch", type=int, metavar="N", help="train N epochs before the switch")
    add("--refit-every", type=int, metavar="N", help="judge again every N epochs")
    add("script", help="train.py")
    add("arguments", nargs=argparse.REMAINDER, help="the script's own")


def _resolving(add: Add) -> None:
    add("--strides", type=_integers, metavar="N,N,...", help="model YAML: for layers that we do not know")
    add("--cfg-options", nargs="+", metavar="KEY=VALUE", help="MMDetection: as in tools/train.py")


def _context(add: Add) -> None:
    add("--data", action="append", help=f"{DATA_HELP}; repeat to pool (default: the config's own)")
    add("--resize", choices=("letterbox", "stretch"), help="Darknet: pjreddie's fork letterboxes")
    add("--imgsz", type=int, metavar="N", help="model YAML: the training size (default: 640)")
    add("--hyp", metavar="FILE", help="model YAML: YOLOv5's hyperparameter file")
    add("--skip-transform", action="append", metavar="NAME", help="MMDetection: it leaves box sizes alone")
    _resolving(add)


def _fitting(add: Add) -> None:
    add("--num-scales", type=int, metavar="N", help="for scales and ratios: how many scales")
    add("--num-ratios", type=int, metavar="N", help="for scales and ratios: how many ratios")
    add("--algorithm", choices=CHOICES["algorithm"], help="kmeans is the textbook recipe")
    add("--assign", choices=CHOICES["assign"], help="to heads: same counts, counts by size, or equal shares")
    add("--include-ignored", action="store_true", help="count difficult, crowd and ignored boxes")
    add("--seed", type=int, help="for the search (default: 0)")


def _drawing(add: Add) -> None:
    add("--report", metavar="FILE.html", help="write a report that opens offline")
    add("--plot", metavar="FILE.png", help="write the main picture, as PNG or SVG")


def _json(add: Add) -> None:
    add("--json", action="store_true", help="print one JSON object")


def _count_or_range(text: str) -> int | range:
    found = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", text)
    if not found:
        raise argparse.ArgumentTypeError("write 9 or 3-12")
    return range(int(found[1]), int(found[2]) + 1) if found[2] else int(found[1])


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)(?:[xX,](\d+))?", text)
    if not found:
        raise argparse.ArgumentTypeError("write 640 or 640x384")
    return int(found[1]), int(found[2] or found[1])


def _integers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(, ?\d+)*", text):
        raise argparse.ArgumentTypeError("write whole numbers with commas between, such as 8,16,32")
    return [int(word) for word in text.split(",")]
