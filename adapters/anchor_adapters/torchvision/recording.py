"""torchvision's generators, with their settings in the `state_dict`. This imports torch.

Models that are pickled whole name these classes, so they must stay here.
"""

from __future__ import annotations

from typing import Any

import torch
from torchvision.models.detection import anchor_utils as stock

from anchor_adapters.records import RECORD_KEY, encode_record
from anchor_adapters.torchvision.generators import (
    FRAMEWORK,
    Description,
    read_family,
    recorded,
    typed_arguments,
)
from anchor_core import AnchorError, anchor_counts


class Recording(torch.nn.Module):  # type: ignore[misc]
    """The record is no buffer, since weight averaging would round its bytes."""

    def __init__(self, generator: Description) -> None:
        super().__init__(**typed_arguments(generator))
        self.record = encode_record(generator, FRAMEWORK)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[prefix + RECORD_KEY] = torch.tensor(list(self.record), dtype=torch.uint8)

    def _load_from_state_dict(
        self, weights: dict[str, Any], prefix: str, _: Any, strict: bool, missing: list[str], *others: Any
    ) -> None:
        """Weights without a record were trained with other anchors, which a strict load should say."""
        if prefix + RECORD_KEY not in weights:
            missing.append(prefix + RECORD_KEY)
            return
        self.__dict__.update(vars(restored(self, weights[prefix + RECORD_KEY])))


class AnchorGenerator(Recording, stock.AnchorGenerator):  # type: ignore[misc]
    pass


class DefaultBoxGenerator(Recording, stock.DefaultBoxGenerator):  # type: ignore[misc]
    pass


def in_place_of(present: Any, generator: Description) -> Any:
    kind = DefaultBoxGenerator if generator["type"] == "DefaultBoxGenerator" else AnchorGenerator
    return kind(generator).train(present.training)


def restored(present: Any, record: Any) -> Any:
    generator = recorded(bytes(record.float().round().byte().flatten().tolist()))
    counts, own_counts = anchor_counts(read_family(generator).levels), present.num_anchors_per_location()
    if not isinstance(present, getattr(stock, generator["type"])) or counts != own_counts:
        raise AnchorError(
            f"the weights are for a model with {counts} anchors a cell from {generator['type']}, and this "
            f"has {own_counts} from {type(present).__name__}: build the model as it was built for training"
        )
    return in_place_of(present, generator)
