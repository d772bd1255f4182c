"""Walking a dataset folder, and telling the training split from the others."""

from __future__ import annotations

import os
import re
from pathlib import Path

from anchor_adapters.files import relative

PART = r"(data(set)?|set|images?|imgs?|labels?|ann(otation)?s?)"  # as in `trainset` and `valImages`
TRAIN = re.compile(rf"(?<![a-z])train(ing|val)?{PART}?(?![a-z])", re.IGNORECASE)
HELD_OUT = re.compile(rf"(?<![a-z])(e?val|valid|validation|test|testing){PART}?(?![a-z])", re.IGNORECASE)

SKIPPED_FOLDER = re.compile(r"__MACOSX|\..*")
# Named for a held-out split and little else: `test_tubes` is data.
HELD_OUT_FOLDER = re.compile(
    rf"((obj|images?|labels?|.*-DET)[_-])?{HELD_OUT.pattern}([_-]?(\d+|dev|{PART}))*", re.I
)


def walk(folder: Path, *, skip_held_out: bool = False) -> list[str]:
    """Every file below `folder`, sorted, with forward slashes. Symlinked folders are followed once."""
    files: list[str] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name
            for name in folders
            if not SKIPPED_FOLDER.fullmatch(name) and not (skip_held_out and HELD_OUT_FOLDER.fullmatch(name))
        )
        prefix = Path(parent).as_posix() + "/"
        files += [prefix + name for name in sorted(names) if name[0] != "."]
    return files


def training_only(files: list[str], folder: Path) -> list[str]:
    """The files in sub-folders named for training, or all if there is no such folder."""
    parents = {file.rpartition("/")[0] for file in files}
    training = {parent for parent in parents if TRAIN.search(str(relative(parent, folder)))}
    return [file for file in files if file.rpartition("/")[0] in training] if training else files
