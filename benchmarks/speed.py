"""Time every interface beside its peers, on the same data, in one run.

    python benchmarks/speed.py SMALL LARGE [--calc-anchors DARKNET] [--huge DIR]

Each dataset folder holds the same boxes in every format: obj.data, data.yaml, coco.json and, optionally,
Annotations/. Peers that cannot be imported are left out.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import speed_plugins

import anchor_plugin
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.cluster import mean_quality
from anchor_core.resize import Resize

EXAMPLES = Path(__file__).parents[1] / "examples"
CFG, YAML = EXAMPLES / "darknet/small.cfg", EXAMPLES / "yolov5/model.yaml"
RCNN, ANCHOR_FREE = EXAMPLES / "mmdet/my_faster_rcnn.py", EXAMPLES / "anchor-free/model.yaml"
COMMAND = [sys.executable, "-m", "anchor_plugin"]
PYCOCOTOOLS = "import sys; from pycocotools.coco import COCO; COCO(sys.argv[1])"


def best_s(work: Callable[[], object], runs: int = 3) -> float:
    """The best of several, so that files are cached."""
    times_s = []
    for _ in range(runs):
        start_s = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def process(*words: object) -> float:
    """Run it, and return the peak memory of its largest process in MB."""
    child = subprocess.Popen(
        list(map(str, words)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise RuntimeError(f"{words} failed")
    return usage.ru_maxrss / 1024


def command_s(*words: object) -> float:
    return best_s(lambda: process(*COMMAND, *words))


def show(what: str, ours_s: float, peer: str = "", peer_s: float = 0) -> None:
    ratio = f"{peer_s / ours_s:8.1f}x  {peer} ({peer_s:.2f} s)" if peer else ""
    print(f"  {what:<44}{ours_s:7.2f} s{ratio}", flush=True)


def commands(data: Path, darknet: str | None, cfg: Path) -> None:
    peer = ("", 0.0)
    if darknet:
        words = [
            "detector",
            "calc_anchors",
            data / "obj.data",
            "-num_of_clusters",
            9,
            "-width",
            416,
            "-height",
            416,
        ]
        peer = "calc_anchors", best_s(lambda: process(darknet, *words))
    show("diff cfg, .data", command_s("diff", cfg, "--data", data / "obj.data"), *peer)
    peer = ("", 0.0)
    if find_spec("pycocotools"):
        peer = (
            "pycocotools' load",
            best_s(lambda: process(sys.executable, "-c", PYCOCOTOOLS, data / "coco.json")),
        )
    show("diff cfg, COCO JSON", command_s("diff", cfg, "--data", data / "coco.json"), *peer)
    if (data / "Annotations").is_dir():
        show("diff cfg, VOC XML", command_s("diff", cfg, "--data", data / "Annotations"))
    peer = ("Ultralytics' first scan", first_scan_s(data)) if find_spec("ultralytics") else ("", 0.0)
    show("diff YOLOv5 YAML, letterboxed folder", command_s("diff", YAML, "--data", data / "data.yaml"), *peer)
    show(
        "check anchor-free YAML, letterboxed folder",
        command_s("check", ANCHOR_FREE, "--data", data / "data.yaml"),
    )
    if find_spec("mmengine"):
        show("diff Faster R-CNN, COCO JSON", command_s("diff", RCNN, "--force", "--data", data / "coco.json"))
    listed = ["--data", data / "obj.data"]
    show("patch cfg, .data", command_s("patch", cfg, "--force", "-o", "out.cfg", *listed))
    show("review cfg, .data", command_s("review", cfg, "out.cfg", *listed))
    show("check cfg, .data, with --report", command_s("check", cfg, "--report", "report.html", *listed))
    show("fit, .data, stretched", command_s("fit", data / "obj.data", "--resize", "stretch"))


def first_scan_s(data: Path) -> float:
    from ultralytics.data import YOLODataset

    names = dict(enumerate((data / "obj.names").read_text().splitlines()))
    images = next((data / "images").iterdir())
    elapsed_s = best_s(
        lambda: YOLODataset(str(images), data={"names": names, "channels": 3}, augment=False), 1
    )
    (data / "labels" / f"{images.name}.cache").unlink()
    return elapsed_s


def in_memory(data: Path) -> None:
    boxes = read_labels(data / "coco.json", ReadOptions()).boxes
    wh_px = Resize("letterbox", (640, 640)).plain_px(boxes)
    sizes_px = wh_px.T.copy()
    ours_s, peer = best_s(lambda: anchor_plugin.fit(sizes_px, objective="ratio")), ("", 0.0)
    if find_spec("yolov5"):
        from yolov5.utils.autoanchor import kmean_anchors

        rows = np.hstack([np.zeros((len(sizes_px), 3)), sizes_px / 640])
        dataset, theirs = SimpleNamespace(shapes=np.array([[640, 640]]), labels=[rows]), []
        random.seed(0)
        np.random.seed(0)
        peer = "kmean_anchors", best_s(lambda: theirs.extend(kmean_anchors(dataset, verbose=False)), 1)
        ours = anchor_plugin.fit(sizes_px, objective="ratio").ratio_fitness
        print(f"  ratio fitness: ours {ours:.4f}, kmean_anchors {mean_quality(theirs, wh_px, 'ratio'):.4f}")
    show("API: fit, ratio fitness", ours_s, *peer)
    show("API: fit, mean IoU", best_s(lambda: anchor_plugin.fit(sizes_px)))
    show(
        "API: fit, 3 scales x 3 ratios",
        best_s(lambda: anchor_plugin.fit(sizes_px, family="scales-ratios", num_scales=3)),
    )
    show("API: sweep, k = 3 to 12", best_s(lambda: anchor_plugin.sweep(sizes_px, range(3, 13))))


def scaling(large: Path, huge: Path, cfg: Path) -> None:
    for name in ("obj.data", "coco.json"):
        large_s, huge_s = (command_s("diff", cfg, "--data", data / name) for data in (large, huge))
        peak_mb = process(*COMMAND, "diff", cfg, "--data", huge / name)
        size = f", {peak_mb / ((huge / name).stat().st_size / 2**20):.1f}x the file" * name.endswith("json")
        print(f"  {name}: {huge_s:.1f} s, {huge_s / large_s:.1f}x the large set; peak {peak_mb:.0f} MB{size}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--calc-anchors", type=os.path.abspath, help="a Darknet that has that subcommand")
    parser.add_argument("--cfg", type=lambda text: Path(text).resolve(), default=CFG)
    parser.add_argument("--huge", type=lambda text: Path(text).resolve(), help="ten times the last dataset")
    parser.add_argument(
        "--only", nargs="+", default=["commands", "memory", "plugins"], help="or some of these"
    )
    options = parser.parse_args()
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLOv5_VERBOSE="false"
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        cfg = Path(shutil.copy(options.cfg, "."))
        if options.huge:  # first, since a child's peak memory counts what its parent held
            print(options.huge.name)
            scaling(options.datasets[-1], options.huge, cfg)
        show("show cfg", command_s("show", cfg))
        for data in options.datasets:
            counts = anchor_plugin.fit(data / "obj.data", resize="stretch").to_dict()["data"]
            print(f"{data.name}: {counts['boxes']:,} boxes in {counts['images']:,} images")
            if "commands" in options.only:
                commands(data, options.calc_anchors, cfg)
            if "memory" in options.only:
                in_memory(data)
            for line in speed_plugins.measure(data) if "plugins" in options.only else ():
                show(*line)


if __name__ == "__main__":
    main()
