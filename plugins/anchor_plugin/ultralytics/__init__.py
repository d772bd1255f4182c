"""Callbacks for YOLOv5-style trainers, which have anchors, and for the anchor-free `ultralytics` package."""

from anchor_plugin.ultralytics.callbacks import register

__all__ = ["register"]
