"""Which new anchor takes which old one's slot, so that trained outputs have least to unlearn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from anchor_core.family import Family
from anchor_core.levels import Level
from anchor_core.pairs import FreePairs
from anchor_core.scales import ScalesRatios
from anchor_core.ssd import SsdSizes


def paired(new: Family, old: Family) -> Family:
    """`new`, reordered within each level."""
    if isinstance(new, ScalesRatios) and isinstance(old, ScalesRatios):
        return replace(new, scales=_nearest(new.scales, old.scales), ratios=_nearest(new.ratios, old.ratios))
    if isinstance(new, SsdSizes) and isinstance(old, SsdSizes):
        return replace(new, ratios=tuple(map(_nearest, new.ratios, old.ratios)))
    levels = zip(new.levels, old.levels)
    return FreePairs(tuple(Level(a.stride_px, _nearest(a.anchors_px, b.anchors_px)) for a, b in levels))


def _nearest(new: Sequence[Any], old: Sequence[Any]) -> tuple[Any, ...]:
    """Swap two at a time while the squared moves, in logs, add up to less."""
    cost = [[np.square(np.log(np.divide(value, slot))).sum() for value in new] for slot in old]
    order, improved = list(range(len(new))), True
    while improved:
        improved = False
        for a, b in combinations(range(len(order)), 2):
            if cost[a][order[b]] + cost[b][order[a]] < cost[a][order[a]] + cost[b][order[b]] - 1e-9:
                order[a], order[b], improved = order[b], order[a], True
    return tuple(new[index] for index in order)
