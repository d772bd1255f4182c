"""What the policy is told, and what it answers. All are values, which the renderer words."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from anchor_core.anchors.family import Family, Recipe
from anchor_core.anchors.levels import anchor_counts
from anchor_core.boxes import Boxes
from anchor_core.geometry import Pair
from anchor_core.matching.rule import Miss, Rule


@dataclass(frozen=True)
class Measure:
    """The first two decide, and are weighted. `score` is over augmented sizes, the rest over plain ones."""

    score: float
    miss_weights: dict[Miss, float]
    mean_iou: float
    iou50_share: float
    miss_shares: dict[Miss, float]
    boxes_per_level: tuple[int, ...]
    class_iou: dict[str, float]  # worst first
    below_finest_share: float
    above_coarsest_share: float


@dataclass(frozen=True)
class Evidence:
    """How much data there is, and how much when copies count once."""

    boxes: int
    images: int
    distinct_boxes: int
    scenes: int


@dataclass(frozen=True)
class ClassChange:
    name: str
    boxes: int
    before: float  # its match score
    after: float
    lost_share: float  # of its boxes, which go from matched to unmatched
    regained_share: float


@dataclass(frozen=True)
class Comparison:
    """What other anchors do to the score, and to each class."""

    rule: Rule
    before: float
    after: float
    boxes: int
    classes: tuple[ClassChange, ...]


@dataclass(frozen=True)
class Proposal:
    """New anchors, and the evidence for them."""

    rule: Rule
    recipe: Recipe
    present: Family
    fitted: Family
    before: Measure
    after: Measure
    gain_error: float  # the standard error of the change in score
    comparison: Comparison  # on the boxes that the fit saw, too
    evidence: Evidence
    judged: Boxes = field(compare=False, repr=False)
    held_out: bool  # false when the fit saw the images that it is judged on
    is_guarded: bool  # the best score was given up, so that a class keeps its match
    too_small_boxes: int  # in the whole dataset
    too_small_share: float  # as evidence counts

    @property
    def gain(self) -> float:
        return self.after.score - self.before.score

    def rescued(self, miss: Miss) -> float:
        return self.before.miss_weights[miss] - self.after.miss_weights[miss]

    @property
    def changes_counts(self) -> bool:
        return anchor_counts(self.fitted.levels) != anchor_counts(self.present.levels)


@dataclass(frozen=True)
class Finding:
    """Something about a config. An adapter words its framework's own; the others are a kind and its facts."""

    kind: str
    message: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    is_fault: bool = True  # as opposed to something to know
    is_doubt: bool = False  # no fault, but it keeps us from saying that all is well
    stops_training: bool = False
    is_mended_by_edit: bool = False  # writing new anchors repairs it
    is_inherited: bool = False  # it was so before the edit under review

    @property
    def identity(self) -> tuple[str, str, str]:
        """What it is, whatever file and line it is in. A message gives those before its first ": "."""
        return self.kind, self.message.split(": ", 1)[-1], repr(self.facts)


class Why(Enum):
    GAIN = auto()
    RESCUED = auto()
    OTHER_SIZE = auto()
    RECOUNTED = auto()
    PLACEHOLDERS = auto()
    UNSOUND_NOW = auto()
    SETTLED = auto()
    TOO_FEW = auto()
    FEW_RESCUED = auto()
    ADAPTS = auto()
    SMALL_GAIN = auto()
    CHANCE = auto()
    UNSOUND_FIT = auto()
    WORSE = auto()
    LOSES_CLASS = auto()
    UNLEARNABLE = auto()


@dataclass(frozen=True)
class Decision:
    change: bool
    why: Why
    is_forced: bool = False  # `why` then says what spoke for keeping
    faults: tuple[Finding, ...] = ()  # that the config has, and will still have if we are followed
    doubts: tuple[Finding, ...] = ()  # likewise


@dataclass(frozen=True)
class Grid:
    strides_px: tuple[float, ...]
    input_px: int
    reach_strides: float  # the farthest that an edge can lie from its point


class Move(Enum):
    """A way to change what the network sees."""

    STAY = auto()
    SMALLER = auto()
    SHAPE = auto()
    HEAD = auto()
    LARGER = auto()
    TILES = auto()


@dataclass(frozen=True)
class Option:
    move: Move
    input_wh_px: Pair
    strides_px: tuple[float, ...]
    cost: float  # in compute for each image, as a multiple of the present
    tile_px: int = 0  # the side of a tile, in the images' own pixels
    overlap_share: float = 0


@dataclass(frozen=True)
class Setting:
    """What an option does for the boxes. Shares weigh classes alike. Counts are scaled up from the sample."""

    option: Option
    zoom: float  # how many times larger than now the boxes come out
    small_share: float  # with too few pixels to be found well
    unlearnable_share: float
    large_share: float  # beyond the head's reach, or larger than a tile
    too_small: int  # boxes with a side under the finest stride
    too_large: int
    helped_by_class: dict[str, int]  # most first


@dataclass(frozen=True)
class Coverage:
    present: Setting
    missed_by_class: dict[str, tuple[int, int]]  # (too small or too large, all), most missed first
    options: tuple[Setting, ...]  # cheapest first
    recommended: Setting | None
