"""The command line's grammar. Each option's name is the API's keyword, and the API holds the defaults."""

from __future__ import annotations

import argparse
import re
from typing import Any

from anchor_plugin.choices import CHOICES

DATA_HELP = "a .data file, dataset YAML, image list, COCO JSON, MMDetection config, or VOC or YOLO folder"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="anchor-plugin",
        description="Says whether a detector's anchors suit your data, and patches its config if not.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    for name, summary in (
        ("check", "keep or change, and why (exit 0 keep, 1 change)"),
        ("diff", "print the edit as a unified diff, and the verdict on stderr"),
        ("patch", "make the edit, keeping the old file beside it"),
    ):
        sub = command(name, summary)
        _add_config(sub)
        sub.add_argument(
            "--data", action="append", help=f"{DATA_HELP}; repeat to pool (default: the config's own)"
        )
        sub.add_argument(
            "--force", action="store_true", help="take the best fit even when the verdict is keep"
        )
        sub.add_argument(
            "--resize", choices=CHOICES["resize"][:2], help="Darknet: pjreddie's fork letterboxes"
        )
        sub.add_argument(
            "--skip-transform",
            action="append",
            metavar="NAME",
            help="MMDetection: take it to leave box sizes alone",
        )
        sub.add_argument(
            "--imgsz", type=int, metavar="N", help="model YAML: the training size (default: 640)"
        )
        sub.add_argument("--hyp", metavar="FILE", help="model YAML: YOLOv5's hyperparameter file")
        _add_clustering(sub, "the total number of anchors (default: as now)")
        if name == "patch":
            where = sub.add_mutually_exclusive_group()
            where.add_argument("-o", "--output", metavar="FILE", help="write here instead")
            where.add_argument(
                "--in-place", action="store_true", help="edit even a config that has trained weights"
            )

    sub = command("show", "print the anchors in force, per level, in input pixels")
    _add_config(sub, nargs="?")
    sub.add_argument("--preset", choices=CHOICES["preset"], help="a well-known set, in place of a config")

    sub = command("fit", "cluster a dataset's boxes, with no config")
    sub.add_argument("data", nargs="+", help=DATA_HELP)
    sub.add_argument("--family", choices=CHOICES["family"], help="YOLO's pairs (default), or Faster R-CNN's")
    sub.add_argument("--imgsz", type=_size, metavar="N|WxH", help="the network's input size (default: 640)")
    sub.add_argument(
        "--resize", choices=CHOICES["resize"], help="how images reach that size (default: letterbox)"
    )
    sub.add_argument(
        "--objective", choices=CHOICES["objective"], help="mean IoU (default), or YOLOv5's ratio fitness"
    )
    sub.add_argument(
        "--strides",
        type=_integers,
        metavar="N,N,...",
        help="the levels (default: 8,16,32 for pairs, else 4 to 64)",
    )
    _add_clustering(sub, "the number of anchors (default: 9)")
    return parser


def _add_config(sub: argparse.ArgumentParser, **arity: Any) -> None:
    sub.add_argument(
        "config", help="a Darknet .cfg, an MMDetection .py, or a model YAML or its stock name", **arity
    )
    sub.add_argument(
        "--strides", type=_integers, metavar="N,N,...", help="model YAML: for layers that we do not know"
    )
    sub.add_argument(
        "--cfg-options", nargs="+", metavar="KEY=VALUE", help="MMDetection: as in tools/train.py"
    )


def _add_clustering(sub: argparse.ArgumentParser, k_help: str) -> None:
    sub.add_argument("-k", type=int, help=k_help)
    sub.add_argument("--num-scales", type=int, metavar="N", help="for scales and ratios: how many scales")
    sub.add_argument("--num-ratios", type=int, metavar="N", help="for scales and ratios: how many ratios")
    sub.add_argument("--algorithm", choices=CHOICES["algorithm"], help="kmeans is the textbook recipe")
    sub.add_argument(
        "--assign",
        choices=CHOICES["assign"],
        help="stride keeps each head's count, size lets counts follow the data, area deals equal shares",
    )
    sub.add_argument(
        "--include-ignored", action="store_true", help="count difficult, crowd and ignored boxes"
    )
    sub.add_argument("--seed", type=int, help="for the search (default: 0)")


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)(?:[xX,](\d+))?", text)
    if not found:
        raise argparse.ArgumentTypeError("write 640 or 640x384")
    return int(found[1]), int(found[2] or found[1])


def _integers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(, ?\d+)*", text):
        raise argparse.ArgumentTypeError("write whole numbers with commas between, such as 8,16,32")
    return [int(word) for word in text.split(",")]
