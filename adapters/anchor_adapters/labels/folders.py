"""Walking a dataset folder, and telling which of the things in it are its training labels."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from anchor_adapters.files import read_lines, read_small, relative
from anchor_adapters.labels.foreign import foreign_files
from anchor_adapters.labels.images import is_image
from anchor_adapters.labels.lists import LabelFinder, label_folders, read_image_list
from anchor_core import AnchorError

PART = r"(data(set)?|set|images?|imgs?|labels?|ann(otation)?s?)"  # as in `trainset` and `valImages`
TRAIN = re.compile(rf"(?<![a-z])train(ing|val)?{PART}?(?![a-z])", re.IGNORECASE)
HELD_OUT = re.compile(rf"(?<![a-z])(e?val|valid|validation|test|testing){PART}?(?![a-z])", re.IGNORECASE)

SKIPPED_FOLDER = re.compile(r"__MACOSX|\..*")
# Named for a held-out split and little else: `test_tubes` is data.
HELD_OUT_FOLDER = re.compile(
    rf"(?i)((obj|images?|labels?|.*-DET)[_-])?{HELD_OUT.pattern}([_-]?(\d+|dev|{PART}))*"
)
# By their paths below the folder, best first.
OWN_LISTS = [
    f"{place}{name}.txt" for name in ("train", "trainval") for place in ("", "(.*/)?imagesets/main/")
]
OTHER_LIST = re.compile(r".*/(\w+_)?train(val|20\d\d)?\.txt", re.IGNORECASE)
PROBES, MAX_DEPTH = 200, 100
NEARLY_ALL = 0.9
NOT_A_LABEL = re.compile(
    r"(?i)(classes|labels|readme.*|licen[cs]e.*|(autosplit_)?(train|val|valid|test))\.txt"
)
LABEL_FOLDER = re.compile(r"(.*/|)labels(/.*|)", re.IGNORECASE)


class Folder:
    """What lies in a folder, outside its validation and test splits."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, walk(path, skip_held_out=True)
        self.foreign = foreign_files(self._files)
        self.texts = self.files(".txt")
        self.labels = [text for text in self.texts if not NOT_A_LABEL.fullmatch(os.path.basename(text))]

    def files(self, suffix: str) -> list[str]:
        return [file for file in self._files if file.lower().endswith(suffix) and file not in self.foreign]

    def training(self, files: list[str]) -> list[str]:
        """Those in sub-folders named for training, or all if there is no such folder."""
        parents = {file.rpartition("/")[0] for file in files}
        named = {parent for parent in parents if TRAIN.search(str(relative(parent, self.path)))}
        return [file for file in files if file.rpartition("/")[0] in named] if named else files

    @cached_property
    def images(self) -> list[str]:
        return self.training(list(filter(is_image, self._files)))

    @cached_property
    def images_have_text(self) -> bool:
        finder, probes = LabelFinder(), self.images[:: len(self.images) // PROBES + 1]
        return any(text is not None and path not in self.foreign for path, text in map(finder.read, probes))


def walk(folder: Path, *, skip_held_out: bool = False) -> list[str]:
    """Every file below `folder`, sorted, with forward slashes. Symlinked folders are followed once."""
    files: list[str] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if parent[len(str(folder)) :].count(os.sep) > MAX_DEPTH:
            raise AnchorError(f"{folder}: over {MAX_DEPTH} folders deep: give the labels' own folder")
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        skipped = [SKIPPED_FOLDER, HELD_OUT_FOLDER] if skip_held_out else [SKIPPED_FOLDER]
        folders[:] = sorted(name for name in folders if not any(each.fullmatch(name) for each in skipped))
        prefix = Path(parent).as_posix() + "/"
        files += [prefix + name for name in sorted(names) if name[0] != "."]
    return files


def training_lists(folder: Path, texts: list[str], labels: list[str]) -> list[str]:
    """Splits often share a folder, and then only their lists tell them apart."""
    named = list(filter(OTHER_LIST.fullmatch, texts))
    for pattern in OWN_LISTS:
        own = [f for f in named if re.fullmatch(pattern, relative(f, folder).as_posix(), re.IGNORECASE)]
        if lists := own if "imagesets" in pattern else list(filter(_lists_images, own)):
            return lists
    # Any other may be for only a part of what is here.
    return [f for f in named if _lists_images(f) and _covers(f, labels)]


def is_mostly_xml(folder: Path, images: list[str], labels: list[str], xmls: list[str]) -> bool:
    """For a folder with both kinds, as a labelling tool leaves it when its format is switched."""
    stems = set(map(stem, images))
    with_text = stems.intersection(map(stem, labels))
    xml_only = stems.intersection(map(stem, xmls)) - with_text
    labelled = len(with_text) + len(xml_only)
    if max(len(with_text), len(xml_only)) < NEARLY_ALL * labelled:
        raise AnchorError(
            f"{folder}: {len(with_text):,} images have YOLO text, and {len(xml_only):,} others have VOC XML: "
            "convert one kind, or give each kind's own folder"
        )
    return len(xml_only) > len(with_text)


def unread_notes(folder: Path, labels: list[str], read: list[str], twins: Sequence[str] = ()) -> list[str]:
    """For labels beyond those `read`, their `twins` and copies. If they are the most, we chose wrongly."""
    taken = {*read, *twins}
    unread = _without_copies([label for label in labels if label not in taken], read)
    if len(unread) > len(read):
        used = set(map(os.path.dirname, taken))
        elsewhere = [label for label in unread if os.path.dirname(label) not in used]
        if len(elsewhere) > len(read):
            raise AnchorError(
                f"{folder}: most labels lie outside its training folders (first: {elsewhere[0]}): "
                "give each folder that you train on"
            )
    return [f"{len(unread):,} label files are for no training image (first: {unread[0]})"] if unread else []


def _without_copies(others: list[str], read: list[str]) -> list[str]:
    """A name alone makes no copy, as many datasets number their files. A few stand for their folder."""
    by_name = {os.path.basename(label): label for label in read} if others else {}
    namesakes = defaultdict(list)
    for other in others:
        if original := by_name.get(os.path.basename(other)):
            namesakes[os.path.dirname(other)].append((other, original))
    copies = {
        other
        for pairs in namesakes.values()
        if all(read_small(one) == read_small(two) for one, two in pairs[:: len(pairs) // PROBES + 1])
        for other, _ in pairs
    }
    return [other for other in others if other not in copies]


def the_one(folder: Path, candidates: list[str]) -> Path:
    if len(candidates) > 1:
        listed = "".join(f"\n  {candidate}" for candidate in candidates[:8])
        raise AnchorError(
            f"{folder}: {len(candidates)} files could be the training set. Name one or more:{listed}"
        )
    return Path(candidates[0])


def stem(path: str) -> str:
    return path[path.rfind("/") + 1 : path.rfind(".")]


def _lists_images(path: str) -> bool:
    return any(is_image(line.strip('"')) for line in read_lines(Path(path))[:PROBES])


def _covers(image_list: str, labels: list[str]) -> bool:
    """Whether nearly all of `labels` lie in the folders that hold this list's."""
    listed = {image[: image.rfind("/") + 1] for image in read_image_list(Path(image_list))}
    own = {os.path.realpath(folder) for each in listed for folder in label_folders(each)}
    counts = Counter(map(os.path.dirname, labels))
    covered = sum(count for folder, count in counts.items() if os.path.realpath(folder) in own)
    return covered > NEARLY_ALL * len(labels)
