"""How new anchors are made for a detector: by its own rule unless the user asks for the textbook way."""

from __future__ import annotations

from dataclasses import dataclass

from anchor_core.assign import Assign, counts_by_size, deal, equal_counts
from anchor_core.bins import Bins
from anchor_core.boxes import Boxes
from anchor_core.cluster import MAX_ANCHORS, Algorithm, cluster
from anchor_core.detector import Detector
from anchor_core.errors import AnchorError
from anchor_core.family import Family
from anchor_core.pairs import FreePairs
from anchor_core.search import FINE_BINS

# An anchor must be best for this share of the boxes, and for this many, or it is spent on outliers.
MIN_ANCHOR_SHARE, MIN_ANCHOR_BOXES = 0.01, 5
MAX_PER_AXIS = 9


@dataclass(frozen=True)
class Recipe:
    k: int | None = None
    algorithm: Algorithm = "search"
    assign: Assign = "stride"
    seed: int = 0
    num_scales: int | None = None
    num_ratios: int | None = None

    @property
    def is_textbook(self) -> bool:
        return self.algorithm == "kmeans" or self.assign == "area"

    def recounts(self, present: Family) -> bool:
        """Whether the user asks for another number of anchors."""
        return self.k not in (None, sum(_counts(present))) or self.form(present) != present

    def anchors_for(self, detector: Detector, boxes: Boxes) -> Family:
        form, resize = self.form(detector.anchors), detector.resize
        wh_px, _ = detector.training_px(boxes, self.seed)
        if not wh_px.size:
            return detector.anchors
        bins, largest_wh_px = Bins.of(wh_px).coarser(FINE_BINS), resize.largest_wh_px
        min_share = max(MIN_ANCHOR_SHARE, MIN_ANCHOR_BOXES / len(boxes))
        if not isinstance(form, FreePairs):
            return form.fitted(detector.rule, bins, largest_wh_px, min_share=min_share, seed=self.seed)

        strides_px, counts = [level.stride_px for level in form.levels], _counts(form)
        k = sum(counts) if self.k is None else self.k
        if k != sum(counts) or self.assign == "area":
            counts = equal_counts(k, len(counts))
        if self.is_textbook or self.assign == "size":
            plain_px = resize.plain_px(boxes)
            anchors = cluster(
                plain_px, k, largest_wh_px, algorithm=self.algorithm, decimals=0, seed=self.seed
            )
            if self.assign == "size":
                counts = counts_by_size(anchors, strides_px)
            if self.is_textbook:
                return FreePairs(deal(anchors, strides_px, counts))
        return form.fitted(
            detector.rule, bins, largest_wh_px, min_share=min_share, seed=self.seed, counts=counts
        )

    def form(self, present: Family) -> Family:
        """`present` with as many scales and ratios as asked for."""
        if (self.k or 0) > MAX_ANCHORS:
            raise AnchorError(f"cannot fit {self.k} anchors: choose at most {MAX_ANCHORS}")
        asked = [count for count in (self.num_scales, self.num_ratios) if count is not None]
        if not all(1 <= count <= MAX_PER_AXIS for count in asked):
            raise AnchorError(f"--num-scales and --num-ratios take 1 to {MAX_PER_AXIS}")
        needs_pairs = self.k is not None or self.is_textbook or self.assign == "size"
        if needs_pairs and not isinstance(present, FreePairs):
            raise AnchorError(
                "-k, --algorithm and --assign are for width,height pairs: use --num-scales or --num-ratios"
            )
        return present.with_counts(self.num_scales, self.num_ratios)


def _counts(family: Family) -> list[int]:
    return [len(level.anchors_px) for level in family.levels]
