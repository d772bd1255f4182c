"""Which Darknet a cfg is for, as none names its own, and what each would make of its keys and labels."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path

from anchor_adapters.darknet.strides import HEAD_NAMES, port_layers
from anchor_adapters.darknet.syntax import Section
from anchor_adapters.files import read_small
from anchor_adapters.labels.dataset import Dataset
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.lists import LabelFinder, around, label_folders, original_darknet_folder
from anchor_core import Finding, Mode

PROBED_IMAGES = 100
# Of the programs in C, only the maintained forks know these.
MAINTAINED_WORDS = {
    *("letter_box", "mosaic", "iou_loss", "iou_thresh", "scale_x_y", "new_coords", "nms_kind", "group_id"),
    *("Gaussian_yolo", "scale_channels", "sam", "reorg3d", "local_avgpool"),
}
ORIGINAL_SOURCE = "examples/detector.c"  # they keep it elsewhere
PORT_SOURCE = "utils/parse_config.py"  # the PyTorch ports descend from one, and keep its reader
ALEXEYAB_FOLDER = re.compile(r"(?<=/)(JPEGImages(?=/)|images(?=/(train|val)201[47]/))")
ORIGINAL_SUFFIXES = (".jpg", ".png", ".JPG", ".JPEG")


class Fork(Enum):
    ORIGINAL = "pjreddie's fork"
    MAINTAINED = "AlexeyAB and Hank.ai"
    PORT = "PyTorch ports"

    def label_folders(self, image_folder: str) -> list[str]:
        """Its own place, then any other that a fork has."""
        usual = label_folders(image_folder)
        own = _alexeyab_folder(image_folder) if self is Fork.MAINTAINED else usual[0]
        return sorted(usual, key=lambda folder: folder != own)


def read_fork(net: Section, layers: Sequence[Section], asked: Mode | None) -> tuple[Fork, str]:
    """The fork, and what shows it. That is empty where nothing does."""
    shown = MAINTAINED_WORDS & {word for part in (net, *layers) for word in (part.name, *part.options)}
    for layer in port_layers(layers)[:1]:
        return Fork.PORT, _lack(layer)
    if source := _clone_file(net.path, PORT_SOURCE):
        return Fork.PORT, f"only they have {source}"
    if shown:
        return Fork.MAINTAINED, f"only they have `{'letter_box' if 'letter_box' in shown else min(shown)}`"
    if asked:
        return Fork.ORIGINAL if asked == "letterbox" else Fork.MAINTAINED, "--resize"
    if source := _clone_file(net.path, ORIGINAL_SOURCE):
        return Fork.ORIGINAL, f"only it has {source}"
    return Fork.MAINTAINED, ""


def _lack(layer: Section) -> str:
    if layer.name in HEAD_NAMES:
        return f"Darknet's [{layer.name}] has no `from`"
    return "Darknet's [reorg] needs a `stride`" if layer.name == "reorg" else f"Darknet has no [{layer.name}]"


def _clone_file(cfg: Path, name: str) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for folder in (Path(), *around(cfg)))), None)


def fork_findings(fork: Fork, net: Section, layers: Sequence[Section]) -> Iterator[Finding]:
    """None is a fault, as each trains in some fork or version."""
    for layer in port_layers(layers)[:1]:
        problem = f"{_lack(layer)}, so this is for a port, which may match boxes by rules of its own"
        yield Finding("port", f"{layer.place()}: {problem}", is_fault=False, is_doubt=True)
    for section in [section for section in (net, *layers) if section.remark][:1]:
        problem = f"only Hank.ai's fork reads [{section.name}] with text after it: move that to its own line"
        yield Finding("fork", f"{section.place()}: {problem}", is_fault=False, is_doubt=True)
    if fork is not Fork.MAINTAINED:
        return
    if net.integer("letter_box", 0) and net.integer("mosaic", 0):
        problem = "Hank.ai and today's AlexeyAB stop at letter_box=1 with mosaic=1: set one of them to 0"
        yield Finding("fork", f"{net.place('mosaic')}: {problem}", is_fault=False, is_doubt=True)
    for option in [option for section in (net, *layers) for option in section.repeats][:1]:
        problem = f"Hank.ai's fork stops at this second `{option.key}`: remove it to train there"
        yield Finding("fork", f"{net.path}:{option.line}: {problem}", is_fault=False)


def label_notes(fork: Fork, dataset: Dataset) -> list[str]:
    """From a sample: labels that we read and the fork will not, and others that differ from them."""
    finder, notes = LabelFinder(fork.label_folders), dict[str, str]()
    numbers = range(0, dataset.image_count, dataset.image_count // PROBED_IMAGES + 1)
    for image in filter(is_image, map(dataset.image_path, numbers) if dataset.is_yolo_text else ()):
        label, text = finder.read(image)
        if not text:
            continue
        folder, name = image[: image.rfind("/") + 1], Path(label).with_suffix(".txt").name
        for readers, own in _own_folders(fork, folder):
            if not any(os.path.isfile(own + each) for each in (name, Path(label).name)):
                problem = f"{readers} will not find labels such as {label}, and may train on no boxes"
                notes.setdefault("lost", f"{problem}: copy them to where it looks ({own}{name})")
        for other in (each + name for each in label_folders(folder)):
            if other != label and (read_small(other) or text).split() != text.split():
                problem = f"{label} and {other} differ, and the first was read, as for {fork.value}"
                notes.setdefault("twice", f"{problem}: make them the same, or remove the stale ones")
        if fork is Fork.ORIGINAL and not image.endswith(ORIGINAL_SUFFIXES):
            notes.setdefault("suffix", f"{fork.value} finds no label for {image}: use .jpg or .png images")
    return list(notes.values())


def _own_folders(fork: Fork, image_folder: str) -> list[tuple[str, str]]:
    if fork is Fork.MAINTAINED:
        own = _alexeyab_folder(image_folder)
        if own == image_folder:
            return [("AlexeyAB's or Hank.ai's Darknet", own)]
        return [("AlexeyAB's Darknet", own), ("Hank.ai's Darknet", image_folder)]
    return [(fork.value, original_darknet_folder(image_folder))] if fork is Fork.ORIGINAL else []


def _alexeyab_folder(image_folder: str) -> str:
    return ALEXEYAB_FOLDER.sub("labels", image_folder)
