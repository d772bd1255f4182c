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


@dataclass(frozen=True)
class Recipe:
    k: int | None = None
    algorithm: Algorithm = "search"
    assign: Assign = "stride"
    seed: int = 0

    @property
    def is_textbook(self) -> bool:
        return self.algorithm == "kmeans" or self.assign == "area"

    def anchors_for(self, detector: Detector, boxes: Boxes) -> Family:
        present, resize = detector.anchors, detector.resize
        wh_px, _ = resize.training_px(boxes, self.seed)
        if not wh_px.size:
            return present
        bins, largest_wh_px = Bins.of(wh_px).coarser(FINE_BINS), resize.largest_wh_px
        min_share = max(MIN_ANCHOR_SHARE, MIN_ANCHOR_BOXES / len(boxes))
        if self == Recipe(seed=self.seed):
            return present.fitted(detector.rule, bins, largest_wh_px, min_share=min_share, seed=self.seed)
        if not isinstance(present, FreePairs):
            raise AnchorError(
                "-k, --algorithm and --assign are for YOLO's width,height pairs: leave them out"
            )

        strides_px = [level.stride_px for level in present.levels]
        counts = [len(level.anchors_px) for level in present.levels]
        k = sum(counts) if self.k is None else self.k
        if k > MAX_ANCHORS:
            raise AnchorError(f"cannot fit {k} anchors: choose at most {MAX_ANCHORS}")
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
        return present.fitted_with_counts(
            counts, detector.rule, bins, largest_wh_px, min_share=min_share, seed=self.seed
        )
