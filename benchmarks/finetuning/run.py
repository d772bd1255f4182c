"""Fine-tune a pretrained detector with each arm's anchors, and record its AP. Recorded runs are skipped."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import results
from dataset import Split
from detectors import Anchors, Detector
from results import ARMS

MODELS = {
    "yolov5n": ("yolov5n", "YoloV5n"),
    "anchor-free": ("anchor_free", "AnchorFree"),
    "retinanet": ("mmdetection", "RetinaNet"),
    "faster-rcnn": ("mmdetection", "FasterRCNN"),
    "torchvision-rcnn": ("torchvision_rcnn", "FasterRCNN"),
    "detectron2-rcnn": ("detectron2_rcnn", "FasterRCNN"),
    "yolo-fastest": ("yolo_fastest", "YoloFastest"),
}
# The frameworks pin old libraries, so the command may well live in another environment.
PLUGIN = os.environ.get("ANCHOR_PLUGIN", "anchor-plugin")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("datasets", nargs="+", type=Path, help="folders that convert.py wrote")
    parser.add_argument("--weights", type=Path, required=True, help="the model's pretrained weights")
    parser.add_argument("--darknet", type=Path, help="the darknet program, for yolo-fastest")
    parser.add_argument("--input-px", type=int, default=320, help="the input's side (default: %(default)s)")
    parser.add_argument("--schedule", type=float, default=1, help="multiple of the model's short run")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--arms", nargs="+", default=ARMS, help=f"{', '.join(ARMS)}, or a name for --anchors")
    parser.add_argument("--anchors", type=json.loads, help="JSON, as in the results' last column")
    parser.add_argument("--results", type=Path, default=results.RECORD, help="append new runs here instead")
    arguments = parser.parse_args()
    if bool(arguments.anchors) != bool(set(arguments.arms) - set(ARMS)):
        parser.error("--anchors and a new name in --arms go together")
    if arguments.model == "yolo-fastest" and not arguments.darknet:
        parser.error("yolo-fastest needs --darknet")
    if arguments.input_px <= 0 or arguments.input_px % 32:
        parser.error("--input-px must be a positive multiple of 32")
    splits = [folder / f"{part}.json" for folder in arguments.datasets for part in ("train", "val")]
    for path in (arguments.weights, arguments.darknet, *splits):
        if path and not path.is_file():
            parser.error(f"{path} is not a file")
    return arguments


def load_model(name: str, settings: str) -> type[Detector]:
    """Import one framework only, after the variables that it reads as it loads."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLOv5_AUTOINSTALL="false")
    os.environ.update(YOLO_CONFIG_DIR=settings, YOLOV5_CONFIG_DIR=settings)
    module, detector = MODELS[name]
    with contextlib.redirect_stdout(sys.stderr):  # stdout is for results
        model = getattr(importlib.import_module(f"detectors.{module}"), detector)
    # One thread keeps a run repeatable. The YOLO packages raise the count on import.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)
    return model


def ask_plugin(detector: Detector, *arguments: object) -> dict[str, Any]:
    options = ["--data", detector.train.coco_json, "--json", *detector.plugin_options()]
    command = list(map(str, (PLUGIN, *arguments, *options)))
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:  # status 1 is a verdict
        raise RuntimeError(f"{PLUGIN} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def forced_anchors(detector: Detector, setting: results.Row) -> Anchors:
    """Also record the verdict, which says whether our default is this arm or the stock one."""
    config = detector.write_config()
    verdict = ask_plugin(detector, "check", config)
    results.record_verdict(setting, verdict["change"], verdict["after"]["score"] - verdict["before"]["score"])
    patched = config.with_stem("patched")
    patched.unlink(missing_ok=True)
    ask_plugin(detector, "patch", config, "--force", "-o", patched)
    return detector.read_anchors(patched if patched.exists() else config)


def anchors_of(arm: str, detector: Detector, setting: results.Row, finished: list[results.Row]) -> Anchors:
    if arm == "stock":
        return detector.read_anchors(detector.write_config())
    if arm == "forced":
        return detector.patched_in_script() or forced_anchors(detector, setting)
    # The usual tools do not all repeat themselves, so the first answer stands for every seed and schedule.
    for row in finished:
        if row["arm"] == arm and all(row[column] == str(value) for column, value in setting.items()):
            return json.loads(row["anchors"])
    return detector.usual_anchors()


def run_arms(detector: Detector, setting: results.Row, arguments: argparse.Namespace) -> None:
    steps = round(arguments.schedule * detector.short_steps)
    for seed in arguments.seeds:
        finished, rows = results.read(results.RECORD, arguments.results), []
        with contextlib.redirect_stdout(sys.stderr):
            for arm in arguments.arms:
                anchors = anchors_of(arm, detector, setting, finished) if arm in ARMS else arguments.anchors
                row = setting | {"steps": steps, "seed": seed, "arm": arm}
                row["anchors"] = json.dumps(anchors, separators=(",", ":"))
                if results.key(row) not in map(results.key, finished + rows):
                    rows.append(row | {"autoanchor_fires": detector.autoanchor_fires()})
            if not rows:
                continue
            found = detector.train_together([json.loads(row["anchors"]) for row in rows], steps, seed)
            scores = [detector.val.average_precision(detections) for detections in found]
        for row, (ap, ap50, by_class) in zip(rows, scores):
            row.update(ap=ap, ap50=ap50, ap_by_class=" ".join(map(str, by_class)))
            results.append(arguments.results, row)
            print(
                *(f"{column}={row[column]}" for column in (*results.SETTING, "seed", "arm", "ap")), flush=True
            )


def main() -> None:
    arguments = parse_arguments()
    darknet = arguments.darknet and arguments.darknet.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        model = load_model(arguments.model, scratch)
        for folder in arguments.datasets:
            train, val = Split(folder / "train.json"), Split(folder / "val.json")
            work = Path(tempfile.mkdtemp(dir=scratch))
            detector = model(train, val, arguments.input_px, arguments.weights.resolve(), work, darknet)
            setting = {
                "model": arguments.model,
                "dataset": folder.resolve().name,
                "input_px": arguments.input_px,
            }
            run_arms(detector, setting, arguments)


if __name__ == "__main__":
    main()
