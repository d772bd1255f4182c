"""Finding the parts of a built detector. Nothing is imported: whoever holds one has done that."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

from anchor_adapters.running import one_line, seeded
from anchor_core import AnchorError, Pair

PROBE_WH_PX = (256, 64)  # quick, and two cells wide at the usual coarsest stride


def is_a(held: object, *names: str) -> bool:
    """Of one of torch's or torchvision's classes, or of a subclass."""
    return any(_is_named(kind, names) for kind in type(held).__mro__)


def is_exactly(held: object, *names: str) -> bool:
    return _is_named(type(held), names)


def _is_named(kind: type, names: tuple[str, ...]) -> bool:
    return kind.__name__ in names and kind.__module__.startswith(("torch.", "torchvision."))


def find_detector(held: Any) -> Any:
    """The detector itself, or the one inside a wrapper such as DistributedDataParallel. Or None."""
    modules = held.modules() if is_a(held, "Module") else ()
    found = [module for module in modules if is_a(module, "GeneralizedRCNN", "RetinaNet", "SSD", "FCOS")]
    if len(found) > 1:
        raise AnchorError(f"this {type(held).__name__} holds {len(found)} detectors: give one of them")
    return found[0] if found else None


def anchor_owner(detector: Any) -> Any:
    """What holds the generator, the matcher and the head."""
    return getattr(detector, "rpn", detector)


def head_counts(detector: Any, levels: int) -> list[int] | None:
    """How many anchors a cell its head predicts on each level. None for a head that we do not know."""
    head = anchor_owner(detector).head
    head = getattr(head, "regression_head", head)
    shared = getattr(head, "bbox_pred", getattr(head, "bbox_reg", None))
    layers = getattr(head, "module_list", []) if shared is None else [shared] * levels
    last = [list(layer.modules())[-1] for layer in layers]
    if not (last and all(hasattr(conv, "out_channels") for conv in last)):
        return None
    return [conv.out_channels // 4 for conv in last]


def strides_px(detector: Any, fixed_wh_px: Pair | None) -> list[float]:
    """They are no setting, so the backbone is run on a blank image."""
    transform = detector.transform
    try:
        if fixed_wh_px:
            return _measured_px(detector, _padded(transform, *fixed_wh_px))
        with suppress(Exception):  # some backbones take one size only
            found_px = _measured_px(detector, PROBE_WH_PX)
            if all(math.log2(px).is_integer() and px < max(PROBE_WH_PX) for px in found_px):
                return found_px
        side_px = max(transform.min_size)
        return [px // 1 for px in _measured_px(detector, _padded(transform, side_px, side_px))]
    except Exception as error:  # the user's code
        raise AnchorError(
            f"its backbone did not run on a blank image ({one_line(error)}): give --strides"
        ) from error


def _padded(transform: Any, *wh_px: float) -> tuple[int, ...]:
    return tuple(math.ceil(px / transform.size_divisible) * transform.size_divisible for px in wh_px)


def _measured_px(detector: Any, wh_px: tuple[int, ...]) -> list[float]:
    import torch

    backbone, (w, h) = detector.backbone, wh_px
    modes = {module: module.training for module in backbone.modules()}
    image = next(detector.parameters()).new_zeros((1, len(detector.transform.image_mean), h, w))
    try:
        with torch.no_grad(), seeded():
            maps = backbone.eval()(image)  # in training mode, batch norm would learn from it
    finally:
        for module, mode in modes.items():
            module.training = mode
    maps = maps.values() if isinstance(maps, dict) else [maps]
    return [max(w / each.shape[-1], h / each.shape[-2]) for each in maps]
