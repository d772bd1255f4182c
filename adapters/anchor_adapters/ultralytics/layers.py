"""A model YAML's head, and the strides of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from anchor_adapters.editing.yaml_document import Document

# By module: the argument that holds its stride, and that argument's default.
CONVOLUTIONS = "Conv DWConv GhostConv GhostBottleneck RepConv SCDown nn.Conv2d CrossConv".split()
POOLS = {"nn.MaxPool2d": (1, 1), "SP": (1, 1), "MP": (0, 2), "Contract": (0, 2), "DownC": (2, 2)}
DOWNSAMPLING = {**dict.fromkeys(CONVOLUTIONS, (2, 1)), **POOLS}
UPSAMPLING = {
    "nn.Upsample": (1, 1),
    "nn.ConvTranspose2d": (2, 1),
    "DWConvTranspose2d": (2, 1),
    "Expand": (0, 2),
}
FIXED = {"Focus": 2, "ReOrg": 2, "ADown": 2, "AConv": 2, "Stem": 4, "HGStem": 4}
SAME_SIZE_PREFIXES = (
    *"C2 C3 A2C2f Bottleneck SPP GhostSPP PSA AIFI RepC3 RepNCSP ELAN HGBlock CBLinear".split(),
    *"ResCSP ResXCSP Concat Shortcut ImagePoolingAttn nn.Identity nn.ZeroPad2d nn.BatchNorm2d".split(),
)
USUAL_STRIDES_PX = ([16, 32], [8, 16, 32], [4, 8, 16, 32], [8, 16, 32, 64])


@dataclass(frozen=True)
class HeadLayer:
    module: str
    arguments: list[Any]
    inputs: int

    @classmethod
    def of(cls, model: Document) -> HeadLayer:
        sources, module, arguments = _layers(model)[-1]
        return cls(module, arguments, len(sources))

    @property
    def has_anchors(self) -> bool:
        return "anchors" in self.arguments

    @property
    def has_rows(self) -> bool:
        """Anchors written out in its arguments."""
        second = self.arguments[1] if len(self.arguments) > 1 else None
        return isinstance(second, list) and any(isinstance(row, list) for row in second)

    def takes(self, strides_px: Sequence[float]) -> bool:
        """Half of the inputs may be auxiliary."""
        return self.inputs in (len(strides_px), 2 * len(strides_px))


def is_layer(row: Any) -> bool:
    return isinstance(row, list) and len(row) == 4 and isinstance(row[2], str) and isinstance(row[3], list)


def head_strides_px(model: Document) -> tuple[list[float], list[str]]:
    """In the order of the head's inputs, and notes on the modules that we do not know."""
    *body, (head_sources, head_module, _) = _layers(model)
    strides_px: list[float] = []
    unknown: list[str] = []

    def inputs_px(sources: list[int]) -> list[float]:
        if not all(-max(len(strides_px), 1) <= source < len(strides_px) for source in sources):
            raise model.error("head", f"layer {len(strides_px)} takes {sources}, which are not all before it")
        return [strides_px[source] if strides_px else 1 for source in sources]

    def unsure(problem: str) -> Exception:
        culprits = f", perhaps because we do not know {', '.join(dict.fromkeys(unknown))}" if unknown else ""
        return model.error("head", f"{problem}{culprits}: give the heads' strides with --strides")

    for sources, module, arguments in body:
        given_px, factor = inputs_px(sources), _factor(module, arguments)
        if factor is None and not module.startswith(SAME_SIZE_PREFIXES):
            unknown.append(module)
        if module == "Concat" and len(set(given_px)) > 1:
            raise unsure(f"layer {len(strides_px)} seems to join maps of different sizes")
        # CBFuse resizes to its last input, and an attention pool passes the layer before it on.
        strides_px.append(given_px[-1 if module == "CBFuse" else 0] * (factor or 1))
        if module == "ImagePoolingAttn":
            strides_px[-1] = strides_px[-2]
    heads_px = inputs_px(head_sources)
    if head_module == "IAuxDetect":  # the second half of its inputs only trains, with the same anchors
        heads_px = heads_px[: len(heads_px) // 2]
    if (
        not heads_px
        or (unknown and sorted(heads_px) not in USUAL_STRIDES_PX)
        or not all(1 <= s <= 512 for s in heads_px)
    ):
        raise unsure(f"the strides come out as {heads_px}")
    note = "{} is not known to us, and is taken to keep its input's size"
    return heads_px, list(map(note.format, dict.fromkeys(unknown)))


def _factor(module: str, arguments: list[Any]) -> float | None:
    def argument(place: int, default: int) -> float:
        value = arguments[place] if place < len(arguments) else default
        return value if isinstance(value, (int, float)) and 0 < value <= 64 else default

    if module == "ResNetLayer":
        return 4 if arguments[3:4] == [True] else argument(2, 1)
    if module in UPSAMPLING:
        return 1 / argument(*UPSAMPLING[module])
    return argument(*DOWNSAMPLING[module]) if module in DOWNSAMPLING else FIXED.get(module)


def _layers(model: Document) -> list[tuple[list[int], str, list[Any]]]:
    layers = []
    for part in ("backbone", "head"):
        rows: Any = model.values.get(part)
        rows = rows if isinstance(rows, list) and rows else [rows]
        for row in rows:
            sources = (row[0] if isinstance(row[0], list) else [row[0]]) if is_layer(row) else []
            if not sources or not all(isinstance(source, int) for source in sources):
                raise model.error(
                    part, f"`{part}` needs rows of [from, number, module, args], not {row!s:.60}"
                )
            layers.append((sources, str(row[2]), row[3]))
    return layers
