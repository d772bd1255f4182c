"""Whether a model will be scored on boxes of the size that it trains on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from anchor_adapters.framework import Model
from anchor_adapters.labels.dataset import Dataset
from anchor_core import POLICY, AnchorError, Boxes, Resize
from anchor_core.geometry import median, root_area
from anchor_plugin.render import advice


def drift_notes(model: Model, datasets: Sequence[Dataset], trained: Boxes) -> Iterator[str]:
    resize = model.network.resize
    trained_px = _median_px(resize, trained)
    with suppress(AnchorError, OSError):  # no verdict rests on the validation split, so it stops nothing
        validation = datasets[0].read_validation()
        if validation and len(validation.boxes) >= POLICY.min_boxes:
            own_px = _median_px(resize, datasets[0].boxes if len(datasets) > 1 else trained)
            validated_px = _median_px(resize, validation.boxes)
            if POLICY.is_other_size(validated_px / own_px):
                yield advice.validation_drift(own_px, validated_px)
    tested = model.test_resize
    if tested and resize.needs_image_sizes >= tested.needs_image_sizes:
        tested_px = _median_px(tested, trained)
        if POLICY.is_other_size(tested_px / trained_px):
            yield advice.scale_drift(trained_px, tested_px)


def _median_px(resize: Resize, boxes: Boxes) -> float:
    return median(root_area(resize.plain_px(boxes)))
