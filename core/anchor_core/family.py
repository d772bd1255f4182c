"""What every way of generating anchors offers to the fitter."""

from __future__ import annotations

from typing import Protocol

from anchor_core.bins import Bins
from anchor_core.geometry import Pair
from anchor_core.levels import Level
from anchor_core.rules import Rule


class Family(Protocol):
    """A set of anchors, held as the parameters that its config has."""

    @property
    def levels(self) -> tuple[Level, ...]: ...

    def with_counts(self, scales: int | None, ratios: int | None) -> Family:
        """Another form to fit. None keeps a count, and new values are placeholders."""

    def fitted(self, rule: Rule, bins: Bins, input_wh_px: Pair, *, min_share: float, seed: int) -> Family:
        """The same form with the best values, rounded as they will be written.

        An anchor that would serve under `min_share` of the boxes is not spent on them.
        """
