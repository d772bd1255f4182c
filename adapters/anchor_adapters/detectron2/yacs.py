"""The config system of the YAML files and of `get_cfg()`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from anchor_adapters.detectron2.dialect import GENERATOR, Dialect, Split
from anchor_adapters.framework import UnknownAnchors
from anchor_core import AnchorError, Rule
from anchor_core.errors import NoAnchors

# Detectron2's own, for the keys that we read.
DEFAULTS = {
    "MODEL.META_ARCHITECTURE": "GeneralizedRCNN",
    "MODEL.BACKBONE.NAME": "build_resnet_backbone",
    "MODEL.RESNETS.RES5_DILATION": 1,
    "MODEL.PROPOSAL_GENERATOR.NAME": "RPN",
    "MODEL.ANCHOR_GENERATOR.NAME": GENERATOR,
    "MODEL.ANCHOR_GENERATOR.SIZES": [[32, 64, 128, 256, 512]],
    "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS": [[0.5, 1, 2]],
    "MODEL.RPN.IN_FEATURES": ["res4"],
    "MODEL.RPN.IOU_THRESHOLDS": [0.3, 0.7],
    "MODEL.RPN.IOU_LABELS": [0, -1, 1],
    "MODEL.RPN.BOUNDARY_THRESH": -1,
    "MODEL.RETINANET.IN_FEATURES": ["p3", "p4", "p5", "p6", "p7"],
    "MODEL.RETINANET.IOU_THRESHOLDS": [0.4, 0.5],
    "MODEL.RETINANET.IOU_LABELS": [0, -1, 1],
    "INPUT.MIN_SIZE_TRAIN": [800],
    "INPUT.MIN_SIZE_TRAIN_SAMPLING": "choice",
    "INPUT.MAX_SIZE_TRAIN": 1333,
    "INPUT.MIN_SIZE_TEST": 800,
    "INPUT.MAX_SIZE_TEST": 1333,
    "INPUT.CROP.ENABLED": False,
    "INPUT.CROP.TYPE": "relative_range",
    "INPUT.CROP.SIZE": [0.9, 0.9],
    "DATASETS.TRAIN": [],
    "DATASETS.TEST": [],
    "OUTPUT_DIR": "./output",
}
SECTIONS = sorted({"MODEL", *(key.rpartition(".")[0] for key in DEFAULTS if "." in key)})
ARCHITECTURE, PROPOSER = "MODEL.META_ARCHITECTURE", "MODEL.PROPOSAL_GENERATOR.NAME"
TWO_STAGE = ("GeneralizedRCNN", "PanopticFPN", "ProposalNetwork")
ANCHORS = "MODEL.ANCHOR_GENERATOR"
TRANSFORMS = "detectron2.data.transforms"


class Yacs(Dialect):
    shape_keys, other_keys, output_key = (
        ("SIZES", "ASPECT_RATIOS"),
        ("NAME", "ANGLES", "OFFSET"),
        "OUTPUT_DIR",
    )

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key, DEFAULTS.get(key, default))

    def generator_key(self) -> str:
        if self.get("VERSION", 1 if self.get("MODEL.WEIGHT") is not None else 2) != 2:
            raise self.error("VERSION", "we read version 2: give the config.yaml that a run saved")
        for section in SECTIONS:
            if not isinstance(self.get(section, {}), dict):
                raise self.error(section, "put its keys under it, or remove it")
        self._head_key()
        return ANCHORS

    def strides_px(self) -> Sequence[float]:
        """ResNet and FPN name their maps by stride."""
        key, backbone = f"{self._head_key()}.IN_FEATURES", str(self.get("MODEL.BACKBONE.NAME"))
        prefix = "res" if backbone == "build_resnet_backbone" else "p" if "fpn" in backbone.lower() else None
        names = self.get(key)
        if not (prefix and (strides_px := named_strides_px(names, prefix))):
            raise AnchorError(
                f"we do not know the strides of {names!s:.80} in {backbone:.80}: give --strides"
            )
        is_dilated = prefix == "res" and self.get("MODEL.RESNETS.RES5_DILATION") == 2
        return [min(stride_px, 16) if is_dilated else stride_px for stride_px in strides_px]

    def rule(self) -> Rule:
        head = self._head_key()
        return self._matcher(f"{head}.IOU_THRESHOLDS", f"{head}.IOU_LABELS")

    def augmentations(self, split: Split, skipped: Collection[str]) -> list[Any]:
        resize = {
            "_target_": f"{TRANSFORMS}.ResizeShortestEdge",
            "short_edge_length": self.get(f"INPUT.MIN_SIZE_{split.upper()}"),
            "max_size": self.get(f"INPUT.MAX_SIZE_{split.upper()}"),
            "sample_style": self.get("INPUT.MIN_SIZE_TRAIN_SAMPLING") if split == "train" else "choice",
        }
        if split == "test" or not self.get("INPUT.CROP.ENABLED"):
            return [resize]
        crop = {"crop_type": self.get("INPUT.CROP.TYPE"), "crop_size": self.get("INPUT.CROP.SIZE")}
        return [{"_target_": f"{TRANSFORMS}.RandomCrop", **crop}, resize]

    def dataset_names(self, split: Split) -> list[str]:
        names = self.get(f"DATASETS.{split.upper()}")
        return list(map(str, names if isinstance(names, list) else [names]))

    def how_to_resize(self, short_sides_px: tuple[int, ...], cap_px: int) -> str:
        if self.get("INPUT.MIN_SIZE_TRAIN_SAMPLING") == "range":
            short_sides_px = min(short_sides_px), max(short_sides_px)
        return (
            f"Under INPUT, set MIN_SIZE_TRAIN to {short_sides_px}, MIN_SIZE_TEST to {max(short_sides_px)}, "
            f"and MAX_SIZE_TRAIN and MAX_SIZE_TEST to {cap_px}"
        )

    def notes(self) -> list[str]:
        key = "MODEL.RPN.BOUNDARY_THRESH"
        is_set = self._head_key() == "MODEL.RPN" and self.get(key) != DEFAULTS[key]
        return [f"{key} makes training ignore anchors at the border, which we count"] * is_set

    def _head_key(self) -> str:
        architecture, proposer = self.get(ARCHITECTURE), self.get(PROPOSER)
        is_two_stage = architecture in TWO_STAGE
        if architecture == "SemanticSegmentor" or (is_two_stage and proposer == "PrecomputedProposals"):
            raise NoAnchors(
                f"{self.path} has no anchors: it uses {proposer if is_two_stage else architecture}"
            )
        self._require_plain_generator(f"{ANCHORS}.NAME", self.get(f"{ANCHORS}.NAME"))
        if architecture == "RetinaNet":
            return "MODEL.RETINANET"
        if is_two_stage and proposer == "RPN":
            return "MODEL.RPN"
        key, name, like = (
            (PROPOSER, proposer, "RPN") if is_two_stage else (ARCHITECTURE, architecture, "RetinaNet")
        )
        raise self.error(
            key,
            f"we do not model {name!s:.80}. If it matches anchors as a stock one does, "
            f"name that, as in --cfg-options {key}={like}",
            UnknownAnchors if self.get(ANCHORS) else NoAnchors,  # most projects' own models have none
        )


def named_strides_px(names: Any, prefix: str) -> list[float]:
    """Empty unless all are named as in p3, for a stride of 8."""
    found = (
        [re.fullmatch(rf"{prefix}([1-9])", str(name)) for name in names] if isinstance(names, list) else []
    )
    return [2 ** int(each[1]) for each in found if each] if all(found) else []
