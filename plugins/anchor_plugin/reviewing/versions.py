"""Opening the two versions of a config, each with the options that apply to it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from anchor_adapters.files import Texts
from anchor_adapters.framework import Editable, Model, Settings, Size
from anchor_adapters.registry import open_model
from anchor_core import AnchorError, Finding, Level
from anchor_core.errors import BadOption, MissingTool, NoAnchors
from anchor_plugin.judging import anchor_faults


@dataclass(frozen=True)
class Version:
    """A config as it is or, with the `texts` that files held then, as it was."""

    path: Path
    settings: Settings
    texts: Texts = field(default_factory=dict)
    runs_code: bool = True


@dataclass(frozen=True)
class Opened:
    model: Model | None = None
    findings: tuple[Finding, ...] = ()
    error: AnchorError | None = None  # why there is no model
    texts: Texts = field(default_factory=dict)

    @property
    def anchored(self) -> Editable | None:
        return self.model if isinstance(self.model, Editable) and self.model.anchors else None

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.model.anchors.levels if self.model and self.model.anchors else ()

    @property
    def stopper(self) -> Finding | None:
        return next((each for each in self.findings if each.stops_training), None)


def open_both(old: Version | None, new: Version) -> tuple[Opened, Opened]:
    """A config that holds no input size takes the other version's, or else the option's."""
    pairs = [(version, _open(version, imgsz=None)) for version in (old, new)]
    sizes_px = [each.model.fitted_px for _, each in pairs if each.model]
    imgsz = next(filter(None, sizes_px), new.settings.imgsz)
    before, after = (
        _open(version, imgsz) if imgsz and each.model and not each.model.holds_size else each
        for version, each in pairs
    )
    if isinstance(after.error, BadOption):
        raise after.error
    is_old_too = not old or before.stopper
    if after.stopper and is_old_too and replace(new.settings, imgsz=None) != Settings():
        bare = _open(replace(new, settings=Settings()), imgsz=None)
        if bare.model and not bare.stopper:  # so the options did it
            raise BadOption(after.stopper.message)
    return before, after


def _open(version: Version | None, imgsz: Size | None) -> Opened:
    if not version:
        return Opened()
    try:
        model = open_model(version.path, replace(version.settings, imgsz=imgsz), version.texts)
        model.runs_code = version.runs_code
        return Opened(model, (*model.faults(), *anchor_faults(model)), texts=version.texts)
    except MissingTool:
        raise
    except NoAnchors as error:
        return Opened(None, (Finding("no anchors", str(error), is_fault=False),), error)
    except AnchorError as error:
        return Opened(None, (Finding("unreadable", str(error), stops_training=True),), error)
