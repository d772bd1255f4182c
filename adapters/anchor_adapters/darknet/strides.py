"""Each layer's stride, from the layers before it."""

from __future__ import annotations

from collections.abc import Sequence

from anchor_adapters.darknet.syntax import Section

STRIDED = {"convolutional", "conv", "maxpool", "max", "local_avgpool", "local_avg", "local"}
SAME_SIZE = {
    *(
        "yolo",
        "Gaussian_yolo",
        "region",
        "shortcut",
        "dropout",
        "batchnorm",
        "activation",
        "logistic",
        "l2norm",
    ),
    *("normalization", "lrn", "conv_lstm", "crnn", "history", "empty", "silence", "contrastive", "cost"),
    # These have no grid, and `scale_channels` or a route restores one after them.
    *("avgpool", "avg", "connected", "conn", "softmax", "soft", "implicit", "implicit_add", "implicit_mul"),
}
MAX_STRIDE_PX = 4096


def layer_strides_px(layers: Sequence[Section]) -> list[float]:
    strides_px: list[float] = []
    for layer in layers:
        stride_px = _stride_px(layer, strides_px)
        if not 1 / MAX_STRIDE_PX <= stride_px <= MAX_STRIDE_PX:
            raise layer.error("stride", f"the stride reaches {stride_px:g} here: check the `stride` values")
        strides_px.append(stride_px)
    return strides_px


def _stride_px(layer: Section, earlier_px: list[float]) -> float:
    previous_px = earlier_px[-1] if earlier_px else 1.0
    if layer.name in STRIDED:
        step = layer.integer("stride", 1)
        step_x, step_y = layer.integer("stride_x", step), layer.integer("stride_y", step)
        return previous_px if layer.integer("maxpool_depth", 0) else previous_px * max(min(step_x, step_y), 0)
    if layer.name in ("reorg", "reorg3d", "upsample"):
        step = layer.integer("stride", 2 if layer.name == "upsample" else 1)
        finer = step > 0 and (layer.name == "upsample" or layer.integer("reverse", 0))
        return previous_px / step if finer else previous_px * abs(step)
    if layer.name in ("route", "scale_channels", "sam"):
        key = "layers" if layer.name == "route" else "from"
        source = layer.integer(key, len(earlier_px))
        if not -len(earlier_px) <= source < len(earlier_px):
            raise layer.error(key, f"[{layer.name}] needs `{key}` to name an earlier layer")
        return earlier_px[source]
    if layer.name in SAME_SIZE:
        return previous_px
    raise layer.error("", f"cannot tell the stride after [{layer.name}]: check its spelling and letter case")
