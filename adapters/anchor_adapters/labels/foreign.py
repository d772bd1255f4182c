"""Label formats that none of our trainers reads. We only name them, and say how to get one that they do."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from anchor_adapters.labels.dataset import Reason

HEAD_BYTES, PROBED_FILES = 2**14, 3
CONVERT = "convert it to YOLO text, VOC XML or COCO JSON"
WITH_FIFTYONE = f"{CONVERT}, as FiftyOne or Datumaro can"
TEXT, XML, JSON = (".txt",), (".xml",), (".json", ".jsonl", ".ndjson", ".manifest", ".odgt")
TABLE = (".csv", ".tsv")
NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"
CSV_HEADER = r"[^/\n]*[,;\t]\W?(x_?min|bbox|x1\b|x\W+y\b)"
# A converted file may keep fields of the format that it came from.
OURS = re.compile(r'"images"\s*:\s*\[\s*\{|"category_id"|<bndbox>')


class Foreign(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    mark: str  # a pattern that the start of such a file holds
    remedy: str = CONVERT

    @property
    def reason(self) -> Reason:
        return Reason(f"{self.name} labels, which none of our trainers reads", self.remedy)


def _row(pattern: str) -> str:
    """As a file's first line. `#` is a number."""
    return rf"\A\s*{pattern}[ \t,]*$".replace("#", NUMBER).replace(" +", r"[ \t]+")


FOREIGN = [
    Foreign(
        "CVAT", XML, r"<annotations>\s*<(version|meta|image|track)\b", "export COCO 1.0 or YOLO 1.1 from CVAT"
    ),
    Foreign("LabelMe", XML, r"<polygon>(?s:.*?)<pt>", WITH_FIFTYONE),
    Foreign("roLabelImg (rotated)", XML, r"<robndbox>"),
    Foreign("LabelMe", JSON, r'"shapes"\s*:\s*\[', f"{CONVERT}, as labelme2coco or labelme2yolo can"),
    Foreign(
        "Label Studio",
        JSON + TABLE,
        r'rectanglelabels|polygonlabels|original_width|"from_name"|"completed_by"',
        "export COCO, YOLO or Pascal VOC XML from Label Studio",
    ),
    Foreign("VGG Image Annotator (VIA)", JSON + TABLE, r"shape_attributes|_via_", "export COCO from VIA"),
    Foreign("Supervisely", JSON, r'"classTitle"|"geometryType"', "export COCO or YOLO from Supervisely"),
    Foreign("VoTT", JSON, r'"asset"\s*:\s*\{', "export Pascal VOC from VoTT"),
    Foreign("Labelbox", JSON, r'"data_row"|"Labeled Data"'),
    Foreign("Datumaro", JSON, r'"dm_format_version"|"label_id"', "export COCO or YOLO from Datumaro"),
    Foreign("Create ML", JSON, r'"coordinates"\s*:\s*\{\s*"(x|y|width|height)"'),
    Foreign("BDD100K (Scalabel)", JSON, r'"box2d"', WITH_FIFTYONE),
    Foreign("SageMaker Ground Truth", JSON, r'"source-ref"'),
    Foreign("CrowdHuman", JSON, r'"gtboxes"'),
    Foreign("KITTI", TEXT, _row(r"[A-Za-z][\w-]*( +#){14,15}"), WITH_FIFTYONE),
    Foreign(
        "DOTA",
        TEXT,
        r"\A(imagesource|gsd):|" + _row(r"(# +){8}[A-Za-z][\w-]*( +\d)?"),
        f"{CONVERT}, as `convert_dota_to_yolo_obb` in ultralytics does",
    ),
    Foreign(
        "VisDrone", TEXT, _row(r"(-?\d+,){4}[01],\d\d?,\d,\d"), f"{CONVERT}, as YOLOv5's VisDrone.yaml does"
    ),
    Foreign("MOTChallenge", TEXT, _row(r"(#, ?){8,9}#")),
    Foreign("ICDAR", TEXT + TABLE, _row(r"(-?\d+, ?){8}.+")),
    Foreign("WIDER FACE", TEXT, r"\A\S+\.jpg\s+\d+\s+(\d+ ){9}\d"),
    Foreign("keras-yolo3", TEXT, _row(r".+\.\w{3,4}( +#,#,#,#,\d+)+")),
    Foreign("CSV", TABLE, rf"(?i)^{CSV_HEADER}"),  # a spreadsheet may save a title above it
    Foreign("CSV", TEXT + TABLE, rf"(?i)\A{CSV_HEADER}|" + _row(r".*\.[a-z]{3,4}([,;\t][^,;\t\n]*){5,}")),
    Foreign("TFRecord", (".tfrecord", ".record"), r"image/object/|image/encoded"),
]
SUFFIXES = {suffix for each in FOREIGN for suffix in each.suffixes}


def foreign_format(path: str) -> Foreign | None:
    suffix = _suffix(path)
    head = head_of(path) if suffix in SUFFIXES else ""
    if not head or OURS.search(head):
        return None
    known = (each for each in FOREIGN if suffix in each.suffixes)
    return next((each for each in known if re.search(each.mark, head, re.MULTILINE)), None)


def foreign_files(files: Sequence[str]) -> dict[str, Foreign]:
    """A few files stand for the rest of their kind in a folder. But a COCO file may lie among other JSON."""
    groups = defaultdict(list)
    for file in files:
        if (suffix := _suffix(file)) in SUFFIXES:
            groups[file if suffix in JSON + TABLE else (file.rpartition("/")[0], suffix)].append(file)
    found: dict[str, Foreign] = {}
    for group in groups.values():
        probes = filter(_is_filled, group[:: len(group) // PROBED_FILES or 1])
        formats = (foreign_format(file) for file in probes)
        if (first := next(formats, None)) and all(formats):
            found.update(dict.fromkeys(group, first))
    return found


def head_of(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(HEAD_BYTES)
    return ""


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def _is_filled(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
