"""Where a config may be for either of two trainers, an edit must not harm under the one not assumed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchor_adapters.framework import Model
from anchor_adapters.labels.dataset import Dataset
from anchor_adapters.labels.images import image_sizes_px
from anchor_core import POLICY, AnchorError, Boxes, Family
from anchor_core.boxes import pool
from anchor_core.judging.sample import Sample
from anchor_core.judging.trial import Sized, Trial, compare
from anchor_plugin.render.sentences import worse_for_rival

GLANCED_IMAGES, SAMPLED_IMAGES = 50, 1000


def refuse_if_worse_for_rival(model: Model, datasets: Sequence[Dataset], fitted: Family) -> None:
    assert model.detector and model.rival
    detector, rival = model.detector, model.rival
    width, height = detector.resize.input_wh_px
    image_w, image_h = _sized_sample(datasets, GLANCED_IMAGES).image_wh_px
    if np.allclose(image_w * height, image_h * width):  # so stretching and letterboxing are one
        return
    sample = Sample.of(_sized_sample(datasets, SAMPLED_IMAGES))
    sized = Sized.of(replace(detector, resize=rival.resize), sample)
    old = Trial(detector.anchors.levels, detector.rule, sized)
    found = compare(old, Trial(fitted.levels, detector.rule.for_new_anchors(), sized))
    if POLICY.is_worse(found):
        raise AnchorError(worse_for_rival(model.path, rival.name, rival.remedy, found.before, found.after))


def _sized_sample(datasets: Sequence[Dataset], images: int) -> Boxes:
    """The boxes of about so many images, with those images' sizes, which stretching had no need of."""
    step, parts = sum(each.boxes.image_count for each in datasets) // images + 1, []
    for dataset in datasets:
        chosen = np.flatnonzero(np.bincount(dataset.boxes.image_index))[::step]
        boxes = dataset.boxes.take(np.flatnonzero(np.isin(dataset.boxes.image_index, chosen)))
        if (boxes.image_wh_px == 1).all():
            sizes_px = image_sizes_px([dataset.image_path(number) for number in chosen]).astype(np.float32)
            boxes = replace(boxes, image_wh_px=sizes_px[:, chosen.searchsorted(boxes.image_index)])
        parts.append(boxes.take(np.flatnonzero(boxes.image_wh_px[0])))
    return pool(parts, [each.image_count for each in datasets])
