import difflib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import anchor_plugin
from anchor_adapters.framework import Settings
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.registry import open_model
from anchor_adapters.ultralytics.config import trained_px
from anchor_adapters.ultralytics.dataset import MISREAD, YOLOV5_MISREAD, DatasetYaml
from anchor_adapters.ultralytics.trainers import trainer_in
from support import module, put, put_image, shared


def model_yamls(package, folder):
    paths = sorted((Path(module(package).__file__).parent / folder).rglob("*.yaml"))
    return [path for path in paths if path.name != "anchors.yaml"]


def pixels(head):
    return (head.anchors.float() * head.stride.float()[:, None, None]).cpu().numpy()


def test_every_yolov5_model(drawn):
    paths = model_yamls("yolov5", "models")
    assert len(paths) == 28
    for path in paths:
        old = path.read_text()
        verdict = anchor_plugin.patch(path.name, data=drawn)
        assert verdict.written == Path(f"{path.stem}_anchors.yaml") and path.read_text() == old
        new = verdict.written.read_text()
        changed = [
            line[1:]
            for line in list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0))[2:]
            if line[0] in "+-"
        ]
        assert all(re.match(r"anchors:|  - \[[\d, ]+\]", line) for line in changed), path.name
        # The widths do not bear on strides or anchors, and the largest models are slow to build.
        settings = {**yaml.safe_load(new), "depth_multiple": 0.1, "width_multiple": 0.25}
        head = module("yolov5.models.yolo").DetectionModel(settings).model[-1]
        assert head.stride.tolist() == [level.stride_px for level in verdict.levels], path.name
        assert pixels(head) == pytest.approx(np.array([level.anchors_px for level in verdict.levels]))


def test_the_printed_command_trains_with_our_anchors(example):
    module("yolov5.train")
    example("yolov5")
    put("data.yaml", f"path: {Path.cwd()}\n" + Path("data.yaml").read_text())
    verdict = anchor_plugin.patch("yolov5n.yaml", imgsz=160)
    program, *words = shlex.split(verdict.text().splitlines()[-1])
    quick = [
        "--weights",
        "",
        "--epochs",
        "1",
        "--batch-size",
        "8",
        "--workers",
        "0",
        "--noplots",
        "--project",
        "runs",
    ]
    subprocess.run([Path(sys.executable).parent / program, *words, *quick], check=True)
    head = module("torch").load("runs/exp/weights/last.pt")["model"].model[-1]
    assert pixels(head) == pytest.approx(np.array([level.anchors_px for level in verdict.levels]), rel=1e-3)


def test_every_ultralytics_model(drawn):
    paths = model_yamls("ultralytics", "cfg/models")
    assert len(paths) == 66
    tasks = module("ultralytics.nn.tasks")
    for path in paths:
        old, head = path.read_bytes(), yaml.safe_load(path.read_text())["head"][-1][2]
        if head in ("Classify", "SemanticSegment", "Depth", "RTDETRDecoder"):
            with pytest.raises(
                anchor_plugin.AnchorError, match=f"its {head} head (predicts no boxes|takes no `anchors`)"
            ):
                anchor_plugin.patch(path, data=drawn, force=True)
            continue
        assert anchor_plugin.patch(path, data=drawn, force=True).is_anchor_free
        grid = open_model(path, Settings()).grid
        build = (
            tasks.WorldModel
            if "World" in head
            else tasks.YOLOEModel
            if "YOLOE" in head
            else tasks.DetectionModel
        )
        real = build(str(path), verbose=False).model[-1]
        assert list(grid.strides_px) == sorted(real.stride.tolist()), path.name
        assert grid.reach_strides == (real.reg_max - 1 or np.inf), path.name
        assert path.read_bytes() == old
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "stock"),
    [("yolo11n.pt", "yolo11"), ("yolov8s-p2.yaml", "yolov8-p2"), ("yolov5su.pt", "yolov5"),
     ("yolov5s6u.pt", "yolov5-p6"), ("yolov10b.pt", "yolov10b"), ("yolo26x-seg.pt", "yolo26-seg"),
     ("yolov3-tinyu.pt", "yolov3-tiny")],
)  # fmt: skip
def test_stock_names_of_anchor_free_models(drawn, name, stock):
    module("ultralytics")
    advice = anchor_plugin.check(name, data=drawn)
    assert advice.config.stem == stock
    assert "8.4.190 enlarges" in advice.sizing


def test_the_installed_assigner_does_enlarge_small_boxes():
    torch, tal = module("torch"), module("ultralytics.utils.tal")
    points = torch.tensor([[4.0, 4], [12, 4], [4, 12], [12, 12]])
    between_the_points = torch.tensor([[[7.0, 7, 9, 9]]])
    assert (
        tal.TaskAlignedAssigner()
        .select_candidates_in_gts(points, between_the_points, torch.ones(1, 1, 1))
        .any()
    )


def generated(kind):
    rng = np.random.default_rng(0)
    for number in range(6):
        put_image(f"set/train/images/{number}.jpg", (96 + 16 * number, 128))
        points = rng.uniform(0.3, 0.7, (3, 8))
        rows = (
            np.hstack([np.full((3, 2), 0.5), rng.uniform(0.4, 0.8, (3, 2)), points])
            if kind == "pose"
            else points
        )
        put(
            f"set/train/labels/{number}.txt",
            "".join(f"0 {' '.join(f'{v:.6f}' for v in row)}\n" for row in rows),
        )
    put(
        "set/data.yaml",
        "train: train/images\nval: train/images\nnames: [a]\n" + "kpt_shape: [4, 2]\n" * (kind == "pose"),
    )


@pytest.mark.parametrize("name", ["roadsigns_yolo_split", "chess3d_yolo_polygons", "pose", "obb"])
def test_our_boxes_equal_the_real_loaders(name):
    if name in ("pose", "obb"):
        generated(name)
        boxes = DatasetYaml(Path("set/data.yaml")).read(ReadOptions()).boxes
    else:
        boxes = DatasetYaml(shared(f"data/datasets/{name}/data.yaml")).read(ReadOptions()).boxes
        for path in shared(f"data/datasets/{name}").rglob("*.*"):  # the real loaders write to a dataset
            shutil.copyfile(path, put(Path("set", path.relative_to(shared(f"data/datasets/{name}")))))
    ours_px = np.sort(boxes.wh_share * boxes.image_wh_px, axis=1)

    data = {"channels": 3, **yaml.safe_load(Path("set/data.yaml").read_text())}
    task = name if name in ("pose", "obb") else "detect"
    labels = (
        module("ultralytics.data").YOLODataset("set/train/images", data=data, task=task, augment=False).labels
    )
    # The loaders differ on two chess polygons whose boxes repeat others: YOLOv5 drops them, as we do.
    real_px = np.vstack(
        [np.unique(label["bboxes"], axis=0)[:, 2:] * label["shape"][::-1] for label in labels]
    )
    assert ours_px == pytest.approx(np.sort(real_px.T, axis=1), abs=0.05)
    if name != "pose":  # which YOLOv5 does not have
        Path("set/train/labels.cache").unlink()
        dataset = module("yolov5.utils.dataloaders").LoadImagesAndLabels("set/train/images")
        real_px = np.vstack([rows[:, 3:] * wh for rows, wh in zip(dataset.labels, dataset.shapes)])
        assert ours_px == pytest.approx(np.sort(real_px.T, axis=1), abs=0.05)


def clipped_wh(rows):
    """The trainers clip a box to its image only after they have loaded it."""
    centre, half = rows[:, 1:3].T, rows[:, 3:].T / 2
    return (centre + half).clip(0, 1) - (centre - half).clip(0, 1)


@pytest.mark.parametrize(
    "rows",
    [
        "0 .5 .5 1.0004 .2",
        "0 -.001 .5 .2 .2",
        "0 .5 .5 .2 1.02",
        "0 -.002 .1 1.002 .1 .5 .4",
        "0 .5 .5 .2 .2\n0 .1 .1 .3 .1 .2 .4",
        "0 -.00002 .1 .3 .1 .2 .4",
        "0 .5 .5 1.00000001 1",
    ],
)
def test_we_name_just_the_rows_that_the_real_loaders_drop_or_misread(rows):
    put_image("images/0.jpg")
    put("labels/0.txt", rows)
    dataset = DatasetYaml(put("data.yaml", "train: images")).read(ReadOptions())
    files = ("images/0.jpg", "labels/0.txt", "")
    for real, misread in (
        (module("yolov5.utils.dataloaders").verify_image_label(files)[1], YOLOV5_MISREAD),
        (module("ultralytics.data.utils").verify_image_label((*files, False, 1, 0, 0, False))[1], MISREAD),
    ):
        is_sound = real is not None and np.allclose(clipped_wh(real), dataset.boxes.wh_share, atol=1e-4)
        assert is_sound == dataset.quirks.keys().isdisjoint(misread)


def test_the_installed_trainers_filter_and_rounding():
    trainer = trainer_in([Path(module("yolov5").__file__).parent])
    corners = np.array([[0, 0, 4 * trainer.max_aspect + more_px, 4] for more_px in (-1, 0)]).T
    assert module("yolov5.utils.augmentations").box_candidates(corners, corners).tolist() == [True, False]
    assert module("yolov5.utils.general").check_img_size(416, 64) == trained_px(416, [8, 16, 32, 64]) == 448
