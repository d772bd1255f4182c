"""Models of the `ultralytics` package, which have no anchors."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.framework import Model
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.ultralytics.config import trained_px
from anchor_adapters.ultralytics.dataset import MISREAD, find_dataset
from anchor_adapters.ultralytics.heads import PACKAGE_HEADS, Head
from anchor_adapters.ultralytics.strides import head_strides_px
from anchor_core import AnchorError, Finding, Grid, Pair
from anchor_core.errors import NoAnchors

BOXLESS_HEADS = ("Classify", "SemanticSegment", "Depth")
DEFAULT_REG_MAX = 16


class AnchorFree(Model):
    kind, takes = "anchor-free models", ("imgsz", "strides")
    holds_size = False

    def __init__(self, path: Path, strides_px: Sequence[float], imgsz: int, reg_max: float) -> None:
        self.path, self._strides_px, self._imgsz, self._reg_max = path, strides_px, imgsz, reg_max
        self.detector, self.sizing = None, _small_box_fate()

    @property
    def grid(self) -> Grid:
        """Without distribution bins, reach has no limit."""
        input_px = trained_px(self._imgsz, self._strides_px)
        return Grid(tuple(sorted(self._strides_px)), input_px, self._reg_max - 1 or math.inf)

    def how_to_resize(self, wh_px: Pair) -> str:
        return f"Train and predict with imgsz={wh_px[0]:g}"


class AnchorFreeConfig(AnchorFree):
    def __init__(self, model: Document, imgsz: int, strides_px: Sequence[float] = ()) -> None:
        self.path, self._model = model.path, model
        layer = Head.of(model)
        head = layer.module
        if head in BOXLESS_HEADS:
            raise NoAnchors(f"{self.path}: its {head} head predicts no boxes, so it has no anchors to fit")
        if not layer.has_grid:
            raise NoAnchors(
                f"{self.path}: its {head} head takes no `anchors` and has no grid limits that we know"
            )
        strides_px, self._notes = (strides_px, []) if strides_px else head_strides_px(model)
        reg_max = model.number("reg_max", DEFAULT_REG_MAX if layer.is_known else 1, 1, 1000)
        super().__init__(model.path, strides_px, imgsz, reg_max)
        self._is_fork = not PACKAGE_HEADS.fullmatch(head)
        if self._is_fork:
            self.sizing = f"what training does with them depends on the code behind {head}"
        if not layer.is_known:
            self._notes.append(f"the {head} head is not known to us, and is taken to predict one box a cell")

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        try:
            return [find_dataset(self.path, self._model.values.get("nc", 0)).read(options)]
        except AnchorError as error:
            raise AnchorError(
                f"{self.path} is anchor-free. To check its grid against your boxes:\n{error}"
            ) from error

    def faults(self) -> list[Finding]:
        if self._is_fork:  # their parsers need the key, although the head does not
            return []
        message = "this `anchors` key does nothing, as the model is anchor-free"
        return [Finding("idle", f"{self.path}:{n}: {message}") for n in self._model.lines_of("anchors")[-1:]]

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        notes = [*self._notes, *(fault.message for fault in self.faults())]
        for dataset in datasets:
            notes += dataset.notes_for("Ultralytics", MISREAD, self.path, 0)
        return notes


def _small_box_fate() -> str:
    """What the installed assigner does with a box that has a side under the finest stride."""
    from importlib import metadata  # slow to import, and models with anchors need none of it

    try:
        version = metadata.version("ultralytics")
    except metadata.PackageNotFoundError:
        version_matters = "what training does with them depends on the `ultralytics` version"
        return f"{version_matters}, and none is installed here"
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [8, 4]:
        return f"in ultralytics {version} such a box may hold no grid point, and then trains nothing"
    return f"ultralytics {version} enlarges such a box to find it grid points, so it still trains"
