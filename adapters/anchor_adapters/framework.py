"""What an adapter offers: a framework, and the models that it opens."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Union

from anchor_adapters.checkpoints import Checkpoint
from anchor_adapters.files import PathLike, Texts, whole_paths
from anchor_adapters.labels.dataset import Dataset, LabelFolders, ReadOptions
from anchor_core import AnchorError, Detector, Family, Finding, Grid, Level, Mode, Pair, Resize
from anchor_core.errors import BadOption, NoAnchors
from anchor_core.judging.coverage import Network

DEFAULT_IMGSZ, MIN_STEP_PX = 640, 32
NO_HOOK = "`hook` is for MMDetection configs: for YOLOv5, use `anchor-plugin run train.py ...`"
COMMENT = re.compile(r"(^|\s)[#;].*")

Size = Union[int, Sequence[int]]  # the long side, or width and height


def asked_wh_px(size: Size, now_wh_px: Pair, step_px: float = 1) -> Pair:
    """A long side alone keeps the present shape, to the nearest step."""
    if isinstance(size, Sequence):
        return size[0], size[1]
    long_px = max(now_wh_px)
    short_px = round(max(1, round(min(now_wh_px) * size / long_px / step_px)) * step_px)
    w, h = (size if side_px == long_px else short_px for side_px in now_wh_px)
    return w, h


class UnknownAnchors(NoAnchors):
    """A config that has anchors, but of a kind or in a place that we cannot read."""


class SeveralGenerators(UnknownAnchors):
    """A config with several sets of anchors, of which none was chosen."""

    def __init__(self, levels: dict[str, tuple[Level, ...]]) -> None:
        super().__init__(f"it has several anchor generators: give --generator one of {', '.join(levels)}")
        self.levels = levels  # by key; empty for a type that we do not model


class SetInTraining(AnchorError):
    """A config whose anchors need not be those that its weights decode by."""

    def __init__(self, message: str, levels: tuple[Level, ...]) -> None:
        super().__init__(message)
        self.levels = levels  # that training starts from


@dataclass(frozen=True)
class Settings:
    """What frameworks keep outside their configs. Each model names those that it takes."""

    resize: Mode | None = None
    imgsz: Size | None = None
    hyp: PathLike | None = None
    strides: Sequence[int] = ()
    cfg_options: Sequence[str] = ()
    skip_transform: Sequence[str] = ()
    generator: str | None = None


@dataclass(frozen=True)
class Trained:
    """The anchors in a checkpoint."""

    levels: tuple[Level, ...]
    is_recorded: bool = False  # by our hook


@dataclass(frozen=True)
class Rival:
    """Another trainer that the config may as well be meant for."""

    resize: Resize
    name: str
    remedy: str  # how to say which is meant


class Model(ABC):
    """A detector as its framework will train it."""

    path: Path
    kind: ClassVar[str]  # in the plural, for messages
    takes: ClassVar[tuple[str, ...]] = ()  # of the settings
    detector: Detector | None  # its anchors, matching rule and resize; None if it is anchor-free
    sizing: str  # how the framework sizes images and boxes, and how we know
    has_placeholders = False  # its anchors only wait to be replaced
    holds_size = True  # its config says what input size it trains at
    fitted_px: int | None = None  # the input size that its anchors are known to be for
    joins_grids = True  # its input must be a multiple of its coarsest stride
    takes_any_shape = False  # its input need not be square, and does not follow the images by itself
    in_cells = False  # its config counts in strides, not in pixels
    restores_anchors = False  # it takes the anchors that a checkpoint records
    runs_code = True  # a transform that we do not know may be imported and tried
    data_settings: object = None  # what its own config says about its training set
    label_folders: LabelFolders | None = None  # where its trainer looks for YOLO text
    rival: Rival | None = None
    test_resize: Resize | None = None  # where its config sizes test images on their own

    @property
    def anchors(self) -> Family | None:
        """None if it has none. Override this where they are known although the rule or the resize is not."""
        return self.detector.anchors if self.detector else None

    @property
    def grid(self) -> Grid:
        """Its strides and input size. An anchor-free model overrides this."""
        assert self.detector
        strides_px = tuple(level.stride_px for level in self.detector.anchors.levels)
        return Grid(strides_px, int(max(self.detector.resize.input_wh_px)), math.inf)

    @property
    def network(self) -> Network:
        """What input advice needs. Without a detector, images are taken to be letterboxed to a square."""
        grid = self.grid
        resize = self.detector.resize if self.detector else Resize("letterbox", (grid.input_px,) * 2)
        step_px = max(MIN_STEP_PX, *grid.strides_px) if self.joins_grids else MIN_STEP_PX
        return Network(grid, resize, step_px, self.takes_any_shape)

    def for_advice(self) -> Model:
        """Itself, or what is known of its grid where asking for its anchors would raise."""
        return self

    def how_to_resize(self, wh_px: Pair) -> str:
        """What to type or edit, to train at another input size."""
        return ""

    @abstractmethod
    def read_data(self, options: ReadOptions) -> list[Dataset]:
        """The training set that goes with it."""

    def read_object(self, data: object, options: ReadOptions) -> list[Dataset]:
        """A dataset that the user's script holds."""
        raise BadOption(f"a {type(data).__name__} as data does not apply to {self.kind}: give a path")

    def data_key(self) -> Hashable:
        """Equal for models whose `read_data` gives the same. None if that is not known."""
        return None

    def later_weights(self) -> list[Path]:
        """Checkpoints of its runs since it was written, where those may hold other anchors."""
        return []

    def faults(self) -> list[Finding]:
        """Those that are particular to the framework, and show without data."""
        return []

    def anchor_faults(self, anchors: Family) -> list[Finding]:
        """What the framework would do wrong with these anchors, its own or new ones."""
        return []

    def notes(self, datasets: Sequence[Dataset]) -> list[str]:
        """What else the user should know about training it on these datasets."""
        return []


class Editable(Model):
    """A model whose anchors can be written into its config."""

    text: str
    inherits = False  # an edit made elsewhere is a child of this config, not a copy
    is_stock = False  # it is the framework's own, wherever that is installed

    @abstractmethod
    def edit(self, anchors: Family, elsewhere: Path | None = None) -> str:
        """The text for this file, or for one `elsewhere`, with these anchors. Checked by reading it back."""

    def resized(self) -> str:
        """Its text at the input size that was asked for. Raises if that is not ours to write."""
        return self.text

    def require_form(self, anchors: Family) -> None:
        """Raise unless the framework can take so many anchors on each level."""
        self.edit(anchors)

    def mark_faults(self, trainer: str) -> list[Finding]:
        """For a trainer that a byte-order mark stops. An old one is excused: a build may strip it."""
        problem = f"{trainer} stops at the byte-order mark that it starts with: save it without"
        return [Finding("mark", f"{self.path}: {problem}")] if self.text.startswith("\ufeff") else []

    def with_hook(self, elsewhere: Path | None = None) -> str:
        """The text with our training hook."""
        raise AnchorError(NO_HOOK)

    def next_step(self, written: Path, datasets: Sequence[Dataset]) -> str:
        """How to train with the written file, where the usual command would ignore it."""
        return ""

    def find_weights(self, name: Path, data: Sequence[Path]) -> Path | None:
        """Weights trained on this config under that `name`, which new anchors would silently spoil."""
        return None


class Live(Model):
    """A model in a trainer, whose anchors can be set."""

    @abstractmethod
    def set_anchors(self, anchors: Family, *, absorb: bool) -> None:
        """In every copy. With `absorb`, its last layers change so that they decode the same boxes."""

    @abstractmethod
    def publish(self) -> dict[Path, str]:
        """Bring the trainer's own records up to date. Returns the files that should state the anchors."""

    def edit_for(self, anchors: Family) -> tuple[str, str]:
        """Its config's text without and with these anchors, or nothing twice."""
        return "", ""


class Scripted(Model):
    """A model or a config that the user's script holds before training. It is changed in place."""

    @abstractmethod
    def code_for(self, anchors: Family) -> str:
        """The lines of Python that set these anchors."""

    @abstractmethod
    def set_anchors(self, anchors: Family) -> None: ...

    @abstractmethod
    def require_own_size(self) -> None:
        """Raise if it is judged at another input size than it will train at."""

    def require_form(self, anchors: Family) -> None:
        """Raise unless it can take so many anchors on each level."""

    def refuse_weights(self, anchors: Family) -> None:
        """Raise if its run would meet weights that were trained with other anchors than these."""

    def how_to_predict(self) -> str:
        """So that the trained weights meet the anchors that were set."""
        return ""

    def records(self) -> dict[Path, str]:
        """The files in which its run should state the anchors."""
        return {}


class Framework(ABC):
    @abstractmethod
    def recognises(self, path: Path, text: str) -> bool:
        """Whether this `legible` text is one of its detector configs, sound or not. Nothing is run."""

    @abstractmethod
    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        """It may be asked to open a file that nobody recognises, and then says what is wrong with it."""

    def open_object(self, held: object, settings: Settings) -> Model | None:
        """None unless this model or config, which the user's script holds, is one of its own."""
        return None

    def stock_file(self, name: Path) -> Path | None:
        """The config that `name` stands for, if it is not one itself."""
        return None

    def sources(self, path: Path, settings: Settings) -> set[Path]:
        """The whole paths of the files that make up a config. It is asked of any file, so it is quick."""
        return whole_paths(path)

    def may_have_anchors(self, path: Path) -> bool:
        """False for a config that need not be opened to know that it has none."""
        return True

    def is_dataset_spec(self, path: Path, text: str) -> bool:
        """Whether `dataset_specs` could name this file."""
        return False

    def dataset_specs(self, path: Path, text: str) -> list[Path]:
        """The files outside its `sources` that say what this config trains on."""
        return []

    def meaning(self, text: str) -> object:
        """What is left of one of its files without the comments."""
        return list(filter(None, (COMMENT.sub("", line).rstrip() for line in text.splitlines())))

    def needed(self, path: Path, text: str, settings: Settings) -> Settings:
        """Of settings for many configs, without those that this one shows to be meant for another."""
        return settings

    def read_dataset(self, path: Path, options: ReadOptions) -> list[Dataset] | None:
        """None unless `path` is one of its dataset specs."""
        return None

    def read_checkpoint(self, checkpoint: Checkpoint) -> Trained | None:
        """None unless the checkpoint is one of its own."""
        return None
