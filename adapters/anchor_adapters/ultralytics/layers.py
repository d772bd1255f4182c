"""The rows of a model YAML's `backbone` and `head`, and what each does to the size of its input."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

from anchor_adapters.editing.yaml_document import Document

MAX_LAYERS = 1000

# The modules of YOLOv5, v7, v9 and `ultralytics`: the argument that holds the stride, and its default.
CONVOLUTIONS = "Conv DWConv GhostConv GhostBottleneck RepConv SCDown CrossConv".split()
POOLS = {"SP": (1, 1), "MP": (0, 2), "Contract": (0, 2), "DownC": (2, 2)}
DOWNSAMPLING = {**dict.fromkeys(CONVOLUTIONS, (2, 1)), **POOLS}
UPSAMPLING = {
    "nn.Upsample": (1, 1),
    "nn.ConvTranspose2d": (2, 1),
    "DWConvTranspose2d": (2, 1),
    "Expand": (0, 2),
}
FIXED = {"Focus": 2, "ReOrg": 2, "ADown": 2, "AConv": 2, "HGStem": 4}
SAME_SIZE_PREFIXES = (
    *"C2 C3 A2C2f Bottleneck SPP GhostSPP PSA AIFI RepC3 RepNCSP ELAN HGBlock CBLinear".split(),
    *"ResCSP ResXCSP Silence nn.Identity nn.ZeroPad2d nn.BatchNorm2d".split(),
)
JOINS = ("Concat", "Shortcut")  # whose inputs must be of one size

COMMENT = re.compile(r"[ \t,\]]*#([^\r\n]*)")
STATED_STRIDE = re.compile(r"(?<![a-z])P(\d)(?:[ \t]*/[ \t]*(\d{1,4}))?\b|\bstride[ \t=:]*(\d{1,4})", re.I)


@dataclass(frozen=True)
class Layer:
    sources: list[int]
    repeats: Any
    module: str
    arguments: list[Any]
    stated_px: list[int]  # the strides that its comment names

    @property
    def factor(self) -> float | None:
        """What it multiplies its input's stride by, if we know."""
        if self.module in (*JOINS, "CBFuse", "ImagePoolingAttn"):
            return 1
        factor = self._factor_once() if len(self.sources) == 1 else None
        return factor if factor == 1 or self.repeats == 1 else None

    @property
    def likely_factor(self) -> float:
        """For a module that we do not know. Forks put the stride among the few numbers after the width."""
        if self.module == "Stem":  # as YOLOv7 has it
            return 4
        return 2 if 2 in self.arguments[1:4] else 1

    @property
    def kind(self) -> str:
        """Layers that differ only in their widths do the same to a size."""
        return repr((self.module, self.arguments[1:]))

    def _factor_once(self) -> float | None:
        if self.module == "ResNetLayer":
            return 4 if self.arguments[3:4] == [True] else self._number(2, 1)
        if self.module in ("nn.MaxPool2d", "nn.AvgPool2d"):  # the stride defaults to the kernel
            return self._number(1, self._number(0, None))
        if self.module in UPSAMPLING:
            zoom = self._number(*UPSAMPLING[self.module])
            return zoom and 1 / zoom
        if self.module in DOWNSAMPLING:
            return self._number(*DOWNSAMPLING[self.module])
        return 1 if self.module.startswith(SAME_SIZE_PREFIXES) else FIXED.get(self.module)

    def _number(self, place: int, default: float | None) -> float | None:
        value = self.arguments[place] if place < len(self.arguments) else default
        return value if isinstance(value, (int, float)) and 1 / 64 <= value <= 64 else None


def is_layer(row: Any) -> bool:
    return isinstance(row, list) and len(row) == 4 and isinstance(row[2], str) and isinstance(row[3], list)


def read_layers(model: Document) -> list[Layer]:
    layers = []
    for part in ("backbone", "head"):
        rows: Any = model.values.get(part)
        rows = rows if isinstance(rows, list) and rows else [rows]
        for row, stated_px in zip(rows, stated_strides_px(model, part) or [[]] * len(rows)):
            sources = (row[0] if isinstance(row[0], list) else [row[0]]) if is_layer(row) else []
            if not sources or not all(isinstance(source, int) for source in sources):
                raise model.error(
                    part, f"`{part}` needs rows of [from, number, module, args], not {row!s:.60}"
                )
            layers.append(Layer(sources, row[1], row[2], row[3], stated_px))
    if len(layers) > MAX_LAYERS:
        raise model.error("head", f"over {MAX_LAYERS:,} layers, which is our limit")
    return layers


def stated_strides_px(model: Document, key: str) -> list[list[int]]:
    """For each row under `key`, the strides that its comment names: as in P3/8, P3 or stride 8."""
    node = model.entries[key][1] if key in model.entries else None
    stated = []
    for row in node.value if isinstance(node, yaml.SequenceNode) else ():
        comment = getattr(row, "flow_style", None) and COMMENT.match(model.text, row.end_mark.index)
        found = STATED_STRIDE.findall(comment[1]) if comment else []
        stated.append([int(over or plain or 2 ** int(level)) for level, over, plain in found])
    return stated
