"""Models such as FCOS, YOLOX and RTMDet, which have a grid but no anchors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from anchor_adapters.framework import MIN_STEP_PX, Model
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.mmdet.tree import Tree, walk
from anchor_core import Grid, Pair, Resize
from anchor_core.judging.coverage import Network

if TYPE_CHECKING:
    from anchor_adapters.mmdet.config import MmdetConfig


def point_strides_px(config: Tree) -> tuple[float, ...]:
    """Those of its box head. Empty for a head without levels, such as DETR's."""
    model = config.get("model")
    for _, node in walk(model.get("bbox_head")) if isinstance(model, dict) else ():
        strides = node.get("strides") or node.get("point_strides")
        if isinstance(strides, (list, tuple)) and all(type(each) is int and each > 0 for each in strides):
            return tuple(sorted(strides))
    return ()


class AnchorFree(Model):
    kind, detector = "anchor-free models", None

    def __init__(self, config: MmdetConfig, resize: Resize, strides_px: tuple[float, ...]) -> None:
        self._config, self._resize, self._strides_px = config, resize, strides_px
        self.path, self.test_resize = config.path, config.test_resize
        self.sizing = f"what training does with them depends on the head. Images are {config.sizing}"

    @property
    def grid(self) -> Grid:
        return Grid(self._strides_px, int(max(self._resize.input_wh_px)), math.inf)

    @property
    def network(self) -> Network:
        return Network(self.grid, self._resize, MIN_STEP_PX)

    def how_to_resize(self, wh_px: Pair) -> str:
        return self._config.how_to_resize(wh_px)

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        return self._config.read_data(options)

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        return self._config.data_notes(datasets)
