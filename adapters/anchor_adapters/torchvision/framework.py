"""torchvision as a framework."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.files import Texts
from anchor_adapters.framework import Framework, Model, Settings, Trained
from anchor_adapters.records import RECORD_KEY
from anchor_adapters.running import one_line, quietly, seeded
from anchor_adapters.torchvision.generators import read_family, recorded
from anchor_adapters.torchvision.model import open_built
from anchor_adapters.torchvision.parts import find_detector
from anchor_core.errors import MissingTool, NotAConfig


class Torchvision(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        return False

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        """`path` is torchvision:BUILDER."""
        try:
            models = import_module("torchvision.models")
            builders = models.list_models(models.detection)
        except Exception as error:  # one that does not match its torch raises others than ImportError
            raise MissingTool(
                f"{path} needs torchvision 0.14 or later ({one_line(error)}): "
                "use the environment that you train in"
            ) from error
        builder = str(path).partition(":")[2]
        if builder not in builders:
            raise NotAConfig(f"{path} is no detector of torchvision's: give one of {', '.join(builders)}")
        with seeded(), quietly():
            module = models.get_model(builder, weights=None, weights_backbone=None)
        return open_built(str(path), module, settings)

    def open_object(self, held: object, settings: Settings) -> Model | None:
        detector = find_detector(held)
        return None if detector is None else open_built(type(detector).__name__, detector, settings)

    def read_checkpoint(self, checkpoint: Checkpoint) -> Trained | None:
        """A `state_dict`, alone or among a run's other things."""
        content = checkpoint.content
        for weights in (each for each in (content, *content.values()) if isinstance(each, dict)):
            for key in (key for key in weights if str(key).endswith(RECORD_KEY)):
                generator = recorded(checkpoint.array(weights[key]).astype("u1").tobytes())
                return Trained(read_family(generator).levels, is_recorded=True)
        return None
