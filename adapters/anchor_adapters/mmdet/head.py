"""The head that owns a config's anchors, and its matching rule."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anchor_adapters.editing.python_source import KeyPath
from anchor_adapters.framework import SeveralGenerators, UnknownAnchors
from anchor_adapters.mmdet.generators import generator_values, read_family
from anchor_adapters.mmdet.tree import Tree, at, dotted, kind, walk
from anchor_core import AnchorError, Family, Level, Rule, anchor_counts
from anchor_core.errors import BadOption, NoAnchors
from anchor_core.matching.grid_iou import Atss, GridIou
from anchor_core.matching.side_ratio import SideRatio

# These name a MaxIoU assigner, but choose their positives by the model's own predictions.
ADAPTIVE_HEADS = {"PAAHead": "PAA", "LADHead": "PAA", "FreeAnchorRetinaHead": "FreeAnchor"}
ANY_COUNT_HEADS = {
    *"AnchorHead RPNHead RetinaHead RetinaSepBNHead FreeAnchorRetinaHead PISARetinaHead ATSSHead".split(),
    *"GARPNHead GARetinaHead SABLRetinaHead YOLACTHead SSDHead PISASSDHead YOLOV3Head".split(),
    *"YOLOv5Head YOLOv5InsHead YOLOv7Head".split(),
}
MAX_IOU_ASSIGNERS = ("MaxIoUAssigner", "ApproxMaxIoUAssigner", "AscendMaxIoUAssigner", "GridAssigner")
UNREACHABLE_IOU = 2.0
SQUARE_KEY = "square_anchor_generator"
GENERATOR_KEYS = ("anchor_generator", "prior_generator")


@dataclass(frozen=True)
class Head:
    config: Tree
    generator_path: KeyPath

    @classmethod
    def find(cls, config: Tree, chosen: str | None = None) -> Head:
        """`chosen` is the generator's dotted key, or enough of it to tell it from the others."""
        if not kind(config.get("model")):
            raise NoAnchors("it has no `model` with a `type`: give the config that you train with")
        # A teacher's anchors belong to its trained weights.
        nodes = {p: node for p, node in walk(config["model"], ("model",)) if "teacher" not in dotted(p)}
        paths = [path for path, node in nodes.items() if _is_generator(path, node)]
        if not paths:
            raise _without_generator(nodes)
        named = [path for path in paths if not chosen or f".{chosen}." in f".{dotted(path)}."]
        if len(named) == 1:
            return cls(config, named[0])
        if chosen:
            raise BadOption(f"--generator {chosen} must name one of: {', '.join(map(dotted, paths))}")
        raise SeveralGenerators({dotted(path): _levels(nodes[path]) for path in paths})

    @property
    def generator(self) -> Tree:
        generator: Tree = at(self.config, self.generator_path)
        return generator

    @property
    def settings(self) -> Tree:
        head: Tree = at(self.config, self.generator_path[:-1])
        return head

    def family(self) -> Family:
        return read_family(self.generator)

    def rule(self) -> Rule:
        name = kind(self.settings)
        if name.startswith(("YOLOv5", "YOLOv7")):
            return SideRatio(float(self.settings.get("prior_match_thr", 4.0)))
        assigner = self._assigner()
        if kind(assigner) == "ATSSAssigner":
            return Atss(top_k=int(assigner["topk"]))
        if kind(assigner) not in MAX_IOU_ASSIGNERS:
            absent = f"{name} has no assigner in `train_cfg`"
            what = f"we do not model {kind(assigner)}" if kind(assigner) else absent
            raise AnchorError(f"{what}, so we cannot judge these anchors")
        has_fallback = assigner.get("match_low_quality", True)
        fallback_iou = assigner.get("min_pos_iou", 0.0) if has_fallback else math.inf
        positive_iou = min(float(assigner["pos_iou_thr"]), UNREACHABLE_IOU)
        return GridIou(positive_iou, float(fallback_iou), ADAPTIVE_HEADS.get(name, ""))

    def changes(self, family: Family) -> dict[KeyPath, Any]:
        """Every key to set for these anchors, with those that depend on them."""
        values = generator_values(self.generator, family)
        changes = {(*self.generator_path, key): value for key, value in values.items()}
        head_path = self.generator_path[:-1]
        if SQUARE_KEY in self.settings and "octave_base_scale" in values:
            changes[(*head_path, SQUARE_KEY, "scales")] = [values["octave_base_scale"]]
        old, new = anchor_counts(self.family().levels), anchor_counts(family.levels)
        if old != new:
            if kind(self.settings) not in ANY_COUNT_HEADS:
                raise AnchorError(f"{kind(self.settings)} cannot take another number of anchors a cell")
            if "head_module" in self.settings:
                changes[(*head_path, "head_module", "num_base_priors")] = new[0]
        return changes

    def _assigner(self) -> Any:
        """From the nearest `train_cfg` above the generator. Early 2.x configs keep it outside the model."""
        for depth in reversed(range(len(self.generator_path))):
            owner = at(self.config, self.generator_path[:depth])
            train_cfg = owner.get("train_cfg") if isinstance(owner, dict) else None
            if train_cfg:
                return _assigner_in(train_cfg, self.generator_path[depth:])
        return None


def _assigner_in(train_cfg: Any, way: KeyPath) -> Any:
    """For the generator that lies this `way` from the owner of `train_cfg`."""
    if isinstance(train_cfg, list):  # Co-DETR has one for each head, and those of `bbox_head` come last
        if "rpn_head" in way:
            train_cfg = next((each for each in train_cfg if "rpn" in each), {})
        else:
            own = [each for each in train_cfg[1:] if "assigner" in each] if isinstance(way[1], int) else []
            train_cfg = own[int(way[1])] if own else train_cfg[0]
    if "rpn_head" in way:
        train_cfg = train_cfg.get("rpn") or {}
    if isinstance(train_cfg, list):  # a cascade's first stage has the anchors
        train_cfg = train_cfg[0]
    return next(filter(None, map(train_cfg.get, ("ga_assigner", "initial_assigner", "assigner"))), None)


def _is_generator(path: KeyPath, node: Tree) -> bool:
    is_in_place = str(path[-1]).endswith(GENERATOR_KEYS) and bool(kind(node)) and "Point" not in kind(node)
    return path[-1] != SQUARE_KEY and (is_in_place or kind(node).endswith("AnchorGenerator"))


def _levels(generator: Tree) -> tuple[Level, ...]:
    with suppress(UnknownAnchors):
        return read_family(generator).levels
    return ()


def _without_generator(nodes: dict[KeyPath, Tree]) -> NoAnchors:
    name = kind(nodes["model",])
    if name == "Detectron2Wrapper":
        return UnknownAnchors("it wraps a Detectron2 model, whose anchors we do not model")
    for path, node in nodes.items():
        if "anchor_ratios" in node or "anchor_strides" in node:
            return UnknownAnchors(f"{dotted(path)} is written for MMDetection 1.x, which we do not read")
        if kind(node) in ANY_COUNT_HEADS and not any(kind(node.get(key)) for key in GENERATOR_KEYS):
            return UnknownAnchors(
                f"{dotted(path)} is left with {kind(node)}'s default anchors: write its generator out"
            )
    return NoAnchors(f"{name} is anchor-free here: the config has no anchor generator to fit")
