import numpy as np
import pytest

from anchor_plugin import AnchorError, fit
from support import blob, table

BEST_KNOWN = {
    "coco_val2017": (0.6139, 0.6900),
    "voc2007_trainval": (0.6902, 0.7583),
    "visdrone_val": (0.7046, 0.7705),
    "global_wheat": (0.7812, 0.8325),
    "sroie_text": (0.7471, 0.8064),
    "bccd": (0.8840, 0.9146),
    "taco": (0.6535, 0.7246),
    "gtsdb": (0.8998, 0.9327),
    "chess": (0.9208, 0.9425),
    "raccoon": (0.8478, 0.8880),
}


def letterboxed_px(name):
    rows = table(name)
    rows = rows[rows[:, 4] == 0]
    return rows[:, 2:4] * 640 / rows[:, :2].max(axis=1, keepdims=True)


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_reaches_the_best_known_scores(name):
    iou, ratio = BEST_KNOWN[name]
    assert fit(letterboxed_px(name)).mean_iou == pytest.approx(iou, abs=0.001)
    assert fit(letterboxed_px(name), objective="ratio").ratio_fitness == pytest.approx(ratio, abs=0.001)


@pytest.mark.parametrize(
    ("difficult", "k", "best_known"), [(1, 5, 0.6025), (1, 9, 0.6729), (0, 5, 0.6254), (0, 9, 0.6942)]
)
def test_reaches_the_best_known_iou_on_stretched_voc(difficult, k, best_known):
    rows = table("voc2007_trainval")
    rows = rows[rows[:, 4] <= difficult]
    assert fit(rows[:, 2:4] / rows[:, :2] * 416, k=k).mean_iou == pytest.approx(best_known, abs=0.001)


def test_kmeans_centres_are_the_medians_of_their_boxes():
    sizes_px = letterboxed_px("voc2007_trainval")
    anchors_px = np.array(fit(sizes_px, algorithm="kmeans").anchors)
    overlap = np.minimum(sizes_px[:, None], anchors_px).prod(axis=2)
    nearest = (overlap / (sizes_px.prod(axis=1)[:, None] + anchors_px.prod(axis=1) - overlap)).argmax(axis=1)
    medians_px = [np.median(sizes_px[nearest == number], axis=0) for number in range(9)]
    assert anchors_px == pytest.approx(np.array(medians_px), rel=0.01)


@pytest.mark.parametrize("algorithm", ["search", "kmeans"])
def test_fewer_distinct_boxes_than_anchors(algorithm):
    result = fit(np.array([(10, 20), (50, 30), (0, 5)] * 5), algorithm=algorithm)
    assert len(set(result.anchors)) == 9
    assert result.mean_iou > 0.99


@pytest.mark.parametrize("k", [1, 2, 17, 40])
def test_any_k_in_any_order(k):
    sizes_px = blob(40, 30, spread=0.8)
    anchors = fit(sizes_px, k=k).anchors
    assert len(set(anchors)) == k
    assert fit(sizes_px[::-1], k=k).anchors == anchors


def test_assign_area_deals_equal_shares():
    result = fit(blob(40, 30, spread=0.8), k=6, assign="area", strides=[32, 16])
    assert [(level.stride_px, level.anchors_px) for level in result.levels] == [
        (16, result.anchors[:3]),
        (32, result.anchors[3:]),
    ]


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 101}, {"seed": -1}, {"objective": "ap"}, {"imgsz": 0}])
def test_bad_options(options):
    with pytest.raises(AnchorError):
        fit(blob(40, 30), **options)
