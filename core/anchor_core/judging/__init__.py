"""Measuring anchors against boxes, and the policy that decides."""
