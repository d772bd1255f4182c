"""The head that owns a config's anchors, and its matching rule."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from anchor_adapters.editing.python_source import KeyPath
from anchor_adapters.framework import UnknownAnchors
from anchor_adapters.mmdet.generators import generator_values, read_family
from anchor_adapters.mmdet.tree import Tree, at, dotted, kind, walk
from anchor_core import AnchorError, Family, Rule, anchor_counts
from anchor_core.errors import NoAnchors
from anchor_core.matching.grid_iou import Atss, GridIou
from anchor_core.matching.side_ratio import SideRatio

# These name a MaxIoU assigner, but choose their positives by the model's own predictions.
ADAPTIVE_HEADS = {"PAAHead": "PAA", "LADHead": "PAA", "FreeAnchorRetinaHead": "FreeAnchor"}
ANY_COUNT_HEADS = {
    *"AnchorHead RPNHead RetinaHead RetinaSepBNHead FreeAnchorRetinaHead PISARetinaHead ATSSHead".split(),
    *"GARPNHead GARetinaHead SABLRetinaHead YOLACTHead SSDHead PISASSDHead YOLOV3Head".split(),
    *"YOLOv5Head YOLOv5InsHead YOLOv7Head".split(),
}
UNREACHABLE_IOU = 2.0
SQUARE_KEY = "square_anchor_generator"


@dataclass(frozen=True)
class Head:
    config: Tree
    generator_path: KeyPath

    @classmethod
    def find(cls, config: Tree) -> Head:
        if not kind(config.get("model")):
            raise NoAnchors("it has no `model` with a `type`: give the config that you train with")
        paths = [p for p, node in walk(config["model"], ("model",)) if kind(node).endswith("AnchorGenerator")]
        # A teacher's anchors belong to its trained weights.
        paths = [path for path in paths if path[-1] != SQUARE_KEY and "teacher" not in dotted(path)]
        if not paths:
            name = kind(config["model"])
            if name == "Detectron2Wrapper":
                raise UnknownAnchors("it wraps a Detectron2 model, whose anchors we do not model")
            for path, node in walk(config["model"], ("model",)):
                if path[-1] == "anchor_generator" and kind(node) and "Point" not in kind(node):
                    raise UnknownAnchors(f"we do not model {kind(node)}, the type of {dotted(path)}")
            raise NoAnchors(f"{name} is anchor-free here: the config has no anchor generator to fit")
        if len(paths) > 1:
            raise UnknownAnchors(
                f"it has several anchor generators, and we fit one: {', '.join(map(dotted, paths))}"
            )
        return cls(config, paths[0])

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
        if kind(assigner) not in ("MaxIoUAssigner", "ApproxMaxIoUAssigner", "GridAssigner"):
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
        """From the nearest `train_cfg` above the generator."""
        for depth in reversed(range(1, len(self.generator_path))):
            owner = at(self.config, self.generator_path[:depth])
            train_cfg = owner.get("train_cfg") if isinstance(owner, dict) else None
            if train_cfg:
                if "rpn_head" in self.generator_path[depth:]:
                    train_cfg = train_cfg.get("rpn") or {}
                if isinstance(train_cfg, list):  # a cascade's first stage has the anchors
                    train_cfg = train_cfg[0]
                assigners = map(train_cfg.get, ("ga_assigner", "initial_assigner", "assigner"))
                return next(filter(None, assigners), None)
        return None
