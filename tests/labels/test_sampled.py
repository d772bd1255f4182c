"""A large dataset's image sizes come from a sample, and the verdict is that of the whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.labels import sampled
from anchor_adapters.labels.formats import yolo
from anchor_core import POLICY
from scenarios import config
from support import put, put_image


@pytest.fixture
def check(monkeypatch):
    """On 300 images of many shapes, of which about 100 are sampled, and five hold a rare class."""
    rng = np.random.default_rng(0)
    for number in range(300):
        put_image(f"set/{number}.png", rng.integers(20, 60, 2).tolist())
        rows = [[0, *rng.uniform(0.3, 0.7, 2), *rng.uniform(0.02, 0.4, 2)] for _ in range(4)]
        rows += [[1, 0.5, 0.5, 0.9, number / 300]] * (number % 60 == 59)
        put(f"set/{number}.txt", "\n".join(" ".join(f"{value:g}" for value in row) for row in rows))
    put("list.txt", "\n".join(f"set/{number}.png" for number in range(300)))
    monkeypatch.setattr("anchor_core.judging.sample.POLICY", replace(POLICY, sample_boxes=400))

    def check(many_images):
        monkeypatch.setattr(yolo, "MANY_IMAGES", many_images)
        return anchor_plugin.check(config("yolov5.yaml"), data="list.txt", force=True)

    return check


def test_few_images_are_opened_and_the_verdict_is_the_same(check, monkeypatch):
    opened, real = [], sampled.image_sizes_px
    monkeypatch.setattr(sampled, "image_sizes_px", lambda paths: (opened.extend(paths), real(paths))[1])
    whole, part = check(1000), check(10)
    assert 100 <= len(opened) <= 106 and {f"set/{n}.png" for n in range(59, 300, 60)} <= set(opened)
    assert (part.levels, part.proposal.after) == (whole.levels, whole.proposal.after)
    assert part.data.class_counts == whole.data.class_counts
    assert "estimates" in part.data.notes[-1] and not whole.data.notes


def test_any_missing_image_is_still_found(check):
    for number in range(0, 300, 100):
        Path(f"set/{number}.png").rename("aside")
        assert [tally.count for tally in check(10).data.skipped.values()] == [4]
        Path("aside").rename(f"set/{number}.png")


def test_one_damaged_image_in_the_sample_has_all_opened(check):
    for number in (59, *range(20)):
        put(f"set/{number}.png", "no image")
    assert [tally.count for tally in check(10).data.skipped.values()] == [5 + 20 * 4]
