"""What each training-time plugin adds to start-up, beside the framework's own loading of the dataset."""

from __future__ import annotations

import contextlib
import shutil
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import anchor_plugin

EXAMPLES = Path(__file__).parents[1] / "examples"
Line = tuple[str, float, str, float]


def measure(data: Path) -> Iterator[Line]:
    names = (data / "obj.names").read_text().splitlines()
    images = next((data / "images").iterdir())
    for package, plugin in (
        ("mmdet", hook),
        ("yolov5", yolov5_callback),
        ("ultralytics", anchor_free_callback),
    ):
        if find_spec(package):
            with (
                open("log.txt", "a") as log,
                contextlib.redirect_stdout(log),
                contextlib.redirect_stderr(log),
            ):
                line = plugin(data, images, names)
            (data / "labels" / f"{images.name}.cache").unlink(missing_ok=True)
            yield line


def hook(data: Path, images: Path, names: list[str]) -> Line:
    from mmengine import Config
    from mmengine.runner import Runner

    shutil.copytree(EXAMPLES / "mmdet", "mmdet_example", dirs_exist_ok=True)
    config = Config.fromfile(anchor_plugin.hook("mmdet_example/my_faster_rcnn.py").path)
    config.update(work_dir="hook", log_level="ERROR")
    config.train_dataloader.dataset.update(ann_file=str(data / "coco.json"), metainfo={"classes": names})
    runner = Runner.from_cfg(config)
    start_s = time.perf_counter()
    assert len(runner.train_dataloader.dataset)
    loaded_s = time.perf_counter()
    next(each for each in runner.hooks if type(each).__name__ == "AnchorHook").before_train(runner)
    return "MMDetection hook", time.perf_counter() - loaded_s, "its dataset loading", loaded_s - start_s


def yolov5_callback(data: Path, images: Path, names: list[str]) -> Line:
    from yolov5.models.yolo import DetectionModel
    from yolov5.utils.callbacks import Callbacks
    from yolov5.utils.dataloaders import LoadImagesAndLabels

    from anchor_plugin.ultralytics import register

    def train(
        model: object,
        ema: None,
        dataset: object,
        opt: object,
        hyp: object,
        imgsz: int,
        save_dir: str,
        names: object,
    ) -> None:
        """The callback finds the trainer's state among the variables of a function of this name."""
        register(Callbacks()).run("on_pretrain_routine_end", None, names)

    model = DetectionModel(str(EXAMPLES / "yolov5/model.yaml"))
    start_s = time.perf_counter()
    dataset = LoadImagesAndLabels(str(images))
    loaded_s = time.perf_counter()
    train(model, None, dataset, SimpleNamespace(resume=False, cfg="model.yaml"), {}, 640, ".", names)
    return "YOLOv5 callback", time.perf_counter() - loaded_s, "its dataset loading", loaded_s - start_s


def anchor_free_callback(data: Path, images: Path, names: list[str]) -> Line:
    from ultralytics import YOLO
    from ultralytics.data import YOLODataset

    from anchor_plugin.ultralytics import register

    model = register(YOLO(EXAMPLES / "anchor-free/model.yaml"))
    settings = {"names": dict(enumerate(names)), "channels": 3}
    start_s = time.perf_counter()
    loader = SimpleNamespace(dataset=YOLODataset(str(images), data=settings, augment=False))
    loaded_s = time.perf_counter()
    arguments = SimpleNamespace(imgsz=640, model="model.yaml")
    model.callbacks["on_pretrain_routine_end"][-1](
        SimpleNamespace(train_loader=loader, data=settings, args=arguments, save_dir=".")
    )
    return "ultralytics callback", time.perf_counter() - loaded_s, "its dataset loading", loaded_s - start_s
