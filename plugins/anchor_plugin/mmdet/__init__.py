"""The MMDetection hook, and the generators that keep its anchors in checkpoints. This imports torch."""

from anchor_plugin.mmdet.hook import AnchorHook as AnchorHook
from anchor_plugin.mmdet.stored import *  # noqa: F403
