"""MMDetection's generators, with their settings in the `state_dict`.

Weights alone say nothing of anchors, and `init_detector` runs no hooks. These restore the anchors wherever
the weights are loaded.
"""

from typing import Any

import torch
from mmdet.models.task_modules.prior_generators import anchor_generator as stock
from mmengine import ConfigDict, print_log

from anchor_adapters.mmdet.generators import read_family
from anchor_adapters.mmdet.hooking import recorded_generator
from anchor_adapters.mmdet.tree import Tree
from anchor_adapters.records import RECORD_KEY, encode_record
from anchor_core import anchor_counts


class Stored(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        torch.nn.Module.__init__(self)
        self.rebuild(ConfigDict(settings).to_dict())

    def rebuild(self, settings: Tree) -> None:
        """In place, as heads keep their generator under several names."""
        name = type(self).__name__
        arguments = {key: value for key, value in settings.items() if key != "type"}
        getattr(stock, name).__init__(self, **arguments)
        self.settings: Tree = {"type": name, **arguments}

    def _save_to_state_dict(self, destination: Tree, prefix: str, keep_vars: bool) -> None:
        destination[prefix + RECORD_KEY] = torch.tensor(list(encode_record(self.settings)), dtype=torch.uint8)

    def _load_from_state_dict(self, state_dict: Tree, prefix: str, *_: Any) -> None:
        """Weights without a record, such as pretrained ones, leave the config's anchors in force."""
        if prefix + RECORD_KEY not in state_dict:
            return
        settings = recorded_generator(bytes(state_dict[prefix + RECORD_KEY].byte().tolist()))
        if _form(settings) == _form(self.settings):
            self.rebuild(settings)
        else:
            print_log("The checkpoint's anchors are for another head, so the config's stay.", "current", 30)


def _form(settings: Tree) -> object:
    levels = read_family(settings).levels
    return settings["type"], [level.stride_px for level in levels], anchor_counts(levels)


class AnchorGenerator(Stored, stock.AnchorGenerator):  # type: ignore[misc]
    pass


class LegacyAnchorGenerator(Stored, stock.LegacyAnchorGenerator):  # type: ignore[misc]
    pass


class SSDAnchorGenerator(Stored, stock.SSDAnchorGenerator):  # type: ignore[misc]
    pass


class LegacySSDAnchorGenerator(Stored, stock.LegacySSDAnchorGenerator):  # type: ignore[misc]
    pass


class YOLOAnchorGenerator(Stored, stock.YOLOAnchorGenerator):  # type: ignore[misc]
    pass
