"""Anchor geometry, fitting and judging. NumPy only: no files, no framework, no sentences.

Sizes are (width, height) in network-input pixels, and levels ascend by stride. These are the terms in
which the other layers speak to the core.
"""

from anchor_core.anchors.family import Detector, Family, Recipe
from anchor_core.anchors.levels import Level, anchor_counts, same_anchors
from anchor_core.anchors.pairs import FreePairs
from anchor_core.boxes import Boxes
from anchor_core.errors import AnchorError
from anchor_core.geometry import Array, Pair
from anchor_core.judging.decision import Finding, Grid
from anchor_core.judging.policy import POLICY
from anchor_core.matching.rule import Rule
from anchor_core.sizing.resize import Mode, Resize
