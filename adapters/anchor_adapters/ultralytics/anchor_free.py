"""Models of the `ultralytics` package, which have no anchors."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from importlib import metadata

from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.yolo import DECIMAL_COMMA, SIXTH_COLUMN, UPPER_SUFFIX
from anchor_adapters.ultralytics.dataset import find_dataset
from anchor_adapters.ultralytics.document import Document
from anchor_adapters.ultralytics.layers import HeadLayer, head_strides_px
from anchor_core.coverage import Grid
from anchor_core.errors import AnchorError, NoAnchors
from anchor_core.findings import Finding

GRID_HEADS = re.compile(r"(World|YOLOE|v10)?(Detect|Segment|Pose|OBB)\d*")
BOXLESS_HEADS = ("Classify", "SemanticSegment", "Depth")
DEFAULT_REG_MAX = 16


class AnchorFreeModel:
    def __init__(self, model: Document, imgsz: int, strides_px: Sequence[float] = ()) -> None:
        self.path, self._model = model.path, model
        head = HeadLayer.of(model).module
        if head in BOXLESS_HEADS:
            raise NoAnchors(f"{self.path}: its {head} head predicts no boxes, so it has no anchors to fit")
        if not GRID_HEADS.fullmatch(head):
            raise NoAnchors(
                f"{self.path}: its {head} head takes no `anchors` and has no grid limits that we know"
            )
        strides_px, self._unknown = (strides_px, []) if strides_px else head_strides_px(model)
        self.grid = grid_of(strides_px, imgsz, model.number("reg_max", DEFAULT_REG_MAX, 1, 1000))
        self.small_box_fate = small_box_fate()

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        try:
            return [find_dataset(self.path, self._model.values.get("nc", 0)).read(options)]
        except AnchorError as error:
            raise AnchorError(
                f"{self.path} is anchor-free. To check its grid against your boxes:\n{error}"
            ) from error

    def findings(self) -> list[Finding]:
        message = (
            f"{self._model.place('anchors')}: this `anchors` key does nothing, as the model is anchor-free"
        )
        return [Finding("idle", message)] * ("anchors" in self._model.values)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = [
            f"{name} is not known to us, and is taken to keep its input's size" for name in self._unknown
        ]
        notes += [finding.message for finding in self.findings()]
        for dataset in datasets:
            notes += dataset.notes_for(
                "Ultralytics", (DECIMAL_COMMA, SIXTH_COLUMN, UPPER_SUFFIX), self.path, 0
            )
        return notes


def grid_of(strides_px: Sequence[float], imgsz: int, reg_max: float) -> Grid:
    """The trainer rounds `imgsz` up to the coarsest stride. Without distribution bins, reach has no limit."""
    input_px = math.ceil(imgsz / max(strides_px)) * max(strides_px)
    return Grid(tuple(sorted(strides_px)), int(input_px), reg_max - 1 if reg_max > 1 else math.inf)


def small_box_fate() -> str:
    """What the installed assigner does with a box that has a side under the finest stride."""
    try:
        version = metadata.version("ultralytics")
    except metadata.PackageNotFoundError:
        return "what training does with them depends on the `ultralytics` version, and none is installed here"
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [8, 4]:
        return f"in ultralytics {version} such a box may hold no grid point, and then trains nothing"
    return f"ultralytics {version} enlarges such a box to find it grid points, so it still trains"
