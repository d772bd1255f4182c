import json
from pathlib import Path

import pytest

import anchor_plugin
from anchor_adapters.framework import Settings
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.registry import open_model
from anchor_adapters.ultralytics.dataset import DatasetYaml
from anchor_adapters.ultralytics.framework import Ultralytics
from support import put, put_image, shared, sizes_px


@pytest.fixture(autouse=True)
def one_image(monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(Path("settings").absolute()))
    put_image("sets/mine/train/images/a.jpg")
    put("sets/mine/train/labels/a.txt", "1 0.5 0.5 0.1 0.4\n")
    put("sets/mine/list.txt", "./train/images/a.jpg\n")


def read(text, path="sets/mine/data.yaml"):
    return DatasetYaml(put(path, text)).read(ReadOptions())


@pytest.mark.parametrize(
    ("paths", "is_moved"),
    [
        ("train: train/images", False),
        ("train: ../train/images", False),
        ("train: list.txt", False),
        ("train: [train]", False),
        ("train: train\\images", False),
        ("path: .\ntrain: train/images", False),
        ("path: sets/mine\ntrain: train/images", False),
        ("path: /home/someone/set\ntrain: train/images", True),
        ("path: C:\\Users\\someone\\set\ntrain: train/images", True),
        ("train: /content/set/train/images", True),
    ],
)
@pytest.mark.parametrize("names", ["names: [no, cat]", "names:\r\n  1: cat\r\n  0: no"])
def test_paths_and_names(paths, is_moved, names):
    dataset = read(f"\ufeff{paths}\n{names}\n")
    assert (sizes_px(dataset), dataset.boxes.class_names[1]) == ([(20, 40)], "cat")
    assert ["do not exist here" in note for note in dataset.notes] == [True] * is_moved


def test_the_datasets_dir_setting():
    put("settings/Ultralytics/settings.json", json.dumps({"datasets_dir": str(Path("sets").absolute())}))
    assert not read("path: mine\ntrain: train/images\n", "data.yaml").notes


def test_pose_rows_are_not_polygons():
    put("sets/mine/train/labels/a.txt", "1 0.5 0.5 0.1 0.4 0.5 0.5 0.48 0.6\n")
    assert sizes_px(read("train: train/images\nkpt_shape: [2, 2]\n")) == [(20, 40)]
    assert anchor_plugin.fit("sets/mine", k=1, imgsz=200).anchors == ((20, 40),)


def test_download_is_never_run():
    with pytest.raises(anchor_plugin.AnchorError, match=r"data.yaml:1: nowhere does not exist"):
        read("train: nowhere\ndownload: open('ran', 'w')\n")
    assert not list(Path().rglob("ran"))


def bomb(use):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {use.format(f'*a{n}, ' * 9)}\n" for n in range(30)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: [a\ntrain: b", r"data.yaml:2: not valid YAML"),
        ("train: !!python/object/apply:os.getcwd []", r"data.yaml:1: not valid YAML"),
        ("- a", "key: value"),
        ("nc: 1", "no training split"),
        ("train: train/labels", "holds no images"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("a: &a [*a]", "once aliases are followed"),
        (bomb("[{}]"), "once aliases are followed"),
        (bomb("{{<<: [{}]}}"), "once aliases are followed"),
    ],
    ids=range(9),
)
def test_messages(text, message):
    with pytest.raises(anchor_plugin.AnchorError, match=message):
        read(text)


@pytest.mark.parametrize(("name", "images"), [("roadsigns_yolo_split", 350), ("chess3d_yolo_polygons", 64)])
def test_real_yamls_as_their_authors_saved_them(name, images):
    folder = shared(f"data/datasets/{name}")
    by_yaml = anchor_plugin.fit(folder / "data.yaml")
    assert (by_yaml.data.images, by_yaml.anchors) == (images, anchor_plugin.fit(folder / "train").anchors)


@pytest.mark.parametrize(
    ("rows", "words", "kinds"),
    [
        ("0 .5 .5 1.0004 .2", "a value just outside 0 to 1", ["yolov5"]),
        ("0 -.001 .5 .2 .2", "a value just outside 0 to 1", ["yolov5"]),
        ("0 .5 .5 .2 1.02", "a value over 1% outside", ["yolov5", "anchor-free"]),
        ("0 -.002 .1 1.002 .1 .5 .4", "a value just outside 0 to 1", ["yolov5"]),
        ("0 .5 .5 .2 .2\n0 .1 .1 .3 .1 .2 .4", "box rows and polygon rows", ["yolov5", "anchor-free"]),
        ("0 -.002 .1 .3 .1 .2 .4", "", []),  # only a polygon's enclosing box is checked
        ("0 .5 .5 1.00000001 1\n0 .95 .5 .2 .2", "", []),
    ],
)
@pytest.mark.parametrize("kind", ["yolov5", "anchor-free"])
def test_rows_that_the_trainer_drops_or_misreads_are_named(example, kind, rows, words, kinds):
    example(kind)
    put("labels/train/007.txt", rows)
    model = open_model(Path("model.yaml"), Settings())
    notes = [note for note in model.notes(model.read_data(ReadOptions())) if "or thinner" not in note]
    assert [words in note and "007.txt:1" in note for note in notes] == [True] * (kind in kinds)


@pytest.mark.parametrize(
    ("text", "is_spec"),
    [
        ("train: images\nval: images", True),
        ("train: C:\\images\n", True),
        ("train:\n  images\nval: images", True),
        ("train:  # two: both\n  - a\n  - b", True),
        ('{"train": ["a"], "nc": 1}', True),
        ("train:\r\n  lr: 0.1", False),
        ("train:\n  optimizer:\n    lr: 0.1", False),
        ("train: {lr: 0.1}", False),
    ],
)
def test_training_settings_are_told_from_a_split_without_parsing(text, is_spec):
    assert Ultralytics().is_dataset_spec(Path("a.yaml"), text) == is_spec
