"""The MMDetection hook, and the generators that keep its anchors in checkpoints. This imports torch."""

from anchor_plugin.mmdet.hook import AnchorHook
from anchor_plugin.mmdet.stored import (
    AnchorGenerator,
    LegacyAnchorGenerator,
    LegacySSDAnchorGenerator,
    SSDAnchorGenerator,
    YOLOAnchorGenerator,
)

__all__ = [
    "AnchorGenerator",
    "AnchorHook",
    "LegacyAnchorGenerator",
    "LegacySSDAnchorGenerator",
    "SSDAnchorGenerator",
    "YOLOAnchorGenerator",
]
