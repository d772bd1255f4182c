"""Giving a newly built model the anchors that its weights were trained with."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from torch.nn.modules.utils import consume_prefix_in_state_dict_if_present

from anchor_adapters.records import RECORD_KEY
from anchor_adapters.torchvision.parts import anchor_owner, find_detector
from anchor_adapters.torchvision.recording import restored
from anchor_core.errors import BadOption

WRAPPED_NAMES = ("_orig_mod", "module", "_orig_mod")  # by torch.compile and DistributedDataParallel


def restore(model: Any, state_dict: Mapping[str, Any], *, strict: bool = True) -> Any:
    """Set the anchors that `state_dict` records, if it does, and load it. Returns what torch returns."""
    detector = find_detector(model)
    if detector is None:
        raise BadOption(f"model is a {type(model).__name__}: give a torchvision detector")
    if not isinstance(state_dict, Mapping):
        raise BadOption(f"state_dict is a {type(state_dict).__name__}: give what torch.load returns")
    if any(isinstance(each, Mapping) for each in state_dict.values()):
        raise BadOption(
            "state_dict is a whole checkpoint: give the weights themselves, such as checkpoint['model']"
        )
    weights = copy.deepcopy(state_dict, {id(each): each for each in state_dict.values()})  # but no tensor
    for name in WRAPPED_NAMES:
        consume_prefix_in_state_dict_if_present(weights, f"{name}.")
        model = getattr(model, name, model)
    owner = anchor_owner(detector)
    for key in [key for key in weights if key.endswith(RECORD_KEY)][:1]:
        owner.anchor_generator = restored(owner.anchor_generator, weights[key])
    return model.load_state_dict(weights, strict=strict)
