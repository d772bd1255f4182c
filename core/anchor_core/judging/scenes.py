"""Telling copies of an image from their labels: video frames, augmented exports, a dataset given twice."""

import numpy as np

from anchor_core.boxes import Boxes
from anchor_core.geometry import Array

# Two boxes are alike within about these: in the log of a side, and in a share of the image.
SIDE_BLUR, PLACE_BLUR = 0.12, 0.025
SIDE_PAD = 0.03  # a pixel of jitter is a large part of a small side
FEW_BOXES = 16  # all crowds would look alike, so the blur halves for each four times as many
EXACT = 50  # times sharper, which only rounding survives
WAVES = 32
# Copies form a clump. Where few of an image's look-alikes are that near, it lies in a spread of like layouts.
NEAR, ALIKE, CLUMP_SHARE = 0.9, 0.5, 0.25
# A group whose log sides deviate by more than this shows different objects in like places. The limit is a
# share of the whole dataset's deviation, within bounds.
DEVIATION_SHARE, DEVIATION_BOUNDS = 0.7, (0.03, 0.1)
BLOCK_IMAGES = 128


def find_scenes(boxes: Boxes) -> Array:
    """Each box's scene. The boxes of an image must be together; scenes are numbered as they first come."""
    first = np.flatnonzero(np.diff(boxes.image_index, prepend=-1))
    counts = np.diff(first, append=len(boxes))
    # Neither a flip nor a quarter turn changes these.
    sides, places = _sorted(boxes.wh_share), _sorted(np.abs(boxes.centre_share - 0.5))
    features = np.vstack([np.log(sides + SIDE_PAD) / SIDE_BLUR, places / PLACE_BLUR])
    features *= np.repeat(2 ** np.ceil(np.log2(counts / FEW_BOXES) / 2).clip(0), counts)

    log_sides = np.log(sides.clip(1e-6), dtype=float)
    means = np.add.reduceat(log_sides, first, axis=1) / counts
    by_size = np.argsort(means.sum(axis=0), kind="stable")
    leader = _groups(_layouts(features, first), by_size)

    members = np.bincount(leader)[leader]
    off_centre = means - [np.bincount(leader, side)[leader] / members for side in means]
    variance = np.bincount(leader, np.square(off_centre).mean(axis=0) * counts)[leader] / members
    limit = np.clip(DEVIATION_SHARE * np.sqrt(log_sides.var(axis=1).mean()), *DEVIATION_BOUNDS)
    if (is_varied := variance > limit**2).any():
        leader = np.where(
            is_varied, _groups(_layouts(EXACT * features, first), by_size[is_varied[by_size]]), leader
        )
    return np.repeat(np.unique(leader, return_inverse=True)[1], counts)


def _sorted(pairs: Array) -> Array:
    return np.array([np.minimum(*pairs), np.maximum(*pairs)])


def _layouts(features: Array, first: Array) -> Array:
    """A unit vector for each image. The product of two is about the share of their boxes that are alike.

    These are random Fourier features of a Gaussian blur, summed over the boxes.
    """
    phases = np.random.default_rng(0).standard_normal((WAVES, len(features)), np.float32) @ features
    layouts = np.vstack([np.add.reduceat(wave(phases), first, axis=1) for wave in (np.sin, np.cos)])
    return np.ascontiguousarray((layouts / np.linalg.norm(layouts, axis=0)).T)


def _groups(layouts: Array, by_size: Array) -> Array:
    """For each image, the first that a chain of copies leads to. Only those of like size are compared."""
    links, ordered = [], layouts[by_size]
    for start in range(0, len(by_size), BLOCK_IMAGES):
        low = max(0, start - BLOCK_IMAGES)
        likeness = ordered[start : start + BLOCK_IMAGES] @ ordered[low : start + 2 * BLOCK_IMAGES].T
        is_near = likeness > NEAR
        near, alike = (np.count_nonzero(hit, axis=1) - 1 for hit in (is_near, likeness > ALIKE))
        rows = np.flatnonzero((near > 0) & (near >= CLUMP_SHARE * alike))
        # Two links an image hold a clump together.
        ends = is_near[rows].argmax(axis=1), is_near.shape[1] - 1 - is_near[rows, ::-1].argmax(axis=1)
        links += [by_size[np.array([start + rows, low + end])] for end in ends]
    leader, linked = np.arange(len(layouts)), np.hstack(links)
    while (leader[linked[0]] != leader[linked[1]]).any():
        leaders = leader[linked]
        np.minimum.at(leader, leaders.max(axis=0), leaders.min(axis=0))
        while (leader != leader[leader]).any():
            leader = leader[leader]
    return leader
