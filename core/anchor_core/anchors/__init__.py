"""Levels, presets, and one module for each family of anchors."""
