from pathlib import Path

import pytest

from anchor_adapters.framework import Settings
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.registry import open_model, read_datasets
from support import ROOT, put, put_coco

MODEL = (ROOT / "examples/yolov5/model.yaml").read_text()
FILTER = "def box_candidates(before, after, ar_thr={}):\n    raise SystemExit\n"
WIDER_ZOOM = "zoom = uniform(1 - scale, 1.1 + scale)\n"


def opened(head="Detect", path="model.yaml", **settings):
    return open_model(put(path, MODEL.replace("Detect", head)), Settings(**settings))


def augmentation(model):
    affine = model.detector.resize.training[-1]
    return (*affine.zoom_range, affine.shift_share, affine.max_aspect)


@pytest.mark.parametrize(
    ("head", "file", "source", "expected"),
    [
        ("Detect", "utils/other.py", "", (0.5, 1.5, 0.1, 100)),
        ("IDetect", "utils/other.py", "", (0.1, 2, 0.2, 20)),
        ("Detect", "utils/augmentations.py", FILTER.format(20), (0.5, 1.5, 0.1, 20)),
        ("Detect", "clone/utils/datasets.py", WIDER_ZOOM + FILTER.format(20), (0.1, 2, 0.2, 20)),
        (
            "IDetect",
            "clone/utils/augmentations.py",
            f"# {WIDER_ZOOM}" + FILTER.format(100),
            (0.5, 1.5, 0.1, 100),
        ),
    ],
)
def test_the_clone_or_else_the_head_tells_the_trainer(head, file, source, expected):
    put(file, source)
    assert augmentation(opened(head, "clone/cfg/training/model.yaml")) == pytest.approx(expected)


def test_a_hyp_file_beats_the_stock_values():
    model = opened("IDetect", hyp=put("hyp.yaml", "scale: 0.5\ntranslate: 0.1\n"))
    assert augmentation(model) == pytest.approx((0.5, 1.6, 0.1, 20))


@pytest.mark.parametrize(
    ("head", "thin_px", "count", "words"),
    [
        (
            "Detect",
            (600, 4),
            20,
            "20 of 220 boxes are 100:1 or thinner, and the aspect filter of YOLOv5 drops",
        ),
        (
            "Detect",
            (380, 10),
            20,
            "20 of 220 boxes are 20:1 or thinner, and YOLOv7 and YOLOv5 up to 6.0 would",
        ),
        ("IDetect", (10, 380), 20, "are 20:1 or thinner, and the aspect filter of YOLOv7 drops"),
        ("IDetect", (380, 20), 20, ""),
        ("IDetect", (380, 10), 1, ""),
    ],
)
def test_many_thin_boxes_get_a_note(head, thin_px, count, words):
    data = put_coco("a.json", [(40, 40)] * 200 + [thin_px] * count, per_image=1)
    notes = opened(head).notes(read_datasets([Path(data)], ReadOptions()))
    assert [words in note for note in notes] == [True] * bool(words)


def test_the_size_is_rounded_up_to_a_p6_stride():
    assert opened(imgsz=416, strides=[16, 32, 64]).grid.input_px == 448
