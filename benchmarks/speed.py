"""Time every interface beside its peers, on the same data, in one run.

    python benchmarks/speed.py SMALL LARGE [--calc-anchors DARKNET] [--huge DIR] [--photos DIR]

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
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import speed_plugins

import anchor_plugin
from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.fitting.cluster import mean_quality
from anchor_core.sizing.resize import Resize

EXAMPLES = Path(__file__).parents[1] / "examples"
CFG, YAML = EXAMPLES / "darknet/small.cfg", EXAMPLES / "yolov5/model.yaml"
RCNN, ANCHOR_FREE = EXAMPLES / "mmdet/my_faster_rcnn.py", EXAMPLES / "anchor-free/model.yaml"
DETECTRON2 = EXAMPLES / "detectron2/my_faster_rcnn.yaml"
COMMAND = [sys.executable, "-m", "anchor_plugin"]
MIN_TURNS, MIN_S = 5, 4
CALC_ANCHORS_OPTIONS = ["-num_of_clusters", 9, "-width", 416, "-height", 416]
PYCOCOTOOLS = "import sys; from pycocotools.coco import COCO; COCO(sys.argv[1])"


def once_s(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        work()
    return time.perf_counter() - start_s


def medians_s(*works: Callable[[], object]) -> list[float]:
    """They take turns, so that a slow spell slows all. The first turn only caches the files.

    A best time would mislead: `calc_anchors` seeds from the clock, and its number of rounds varies twofold.
    """
    turns, start_s = [], time.perf_counter()
    while len(turns) <= MIN_TURNS or time.perf_counter() - start_s < MIN_S * len(works):
        turns.append([once_s(work) for work in works])
    return np.median(turns[1:], axis=0).tolist()


def process(*words: object) -> float:
    """Run it, and return the peak memory of its largest process in MB."""
    child = subprocess.Popen(
        list(map(str, words)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise RuntimeError(f"{words} failed")
    return usage.ru_maxrss / 1024


def command(*words: object) -> Callable[[], float]:
    return partial(process, *COMMAND, *words)


def show(what: str, ours_s: float, peer: str = "", peer_s: float = 0) -> None:
    ratio = f"{peer_s / ours_s:8.2f}x  {peer} ({peer_s:.2f} s)" if peer else ""
    print(f"  {what:<44}{ours_s:7.2f} s{ratio}", flush=True)


def race(what: str, ours: Callable[[], object], peer: str = "", *peer_words: object) -> None:
    if peer:
        ours_s, peer_s = medians_s(ours, partial(process, *peer_words))
        show(what, ours_s, peer, peer_s)
    else:
        show(what, *medians_s(ours))


def commands(data: Path, darknet: str | None, cfg: Path) -> None:
    listed, coco = ["--data", data / "obj.data"], ["--data", data / "coco.json"]
    ours = {
        "diff cfg, .data": command("diff", cfg, *listed),
        "diff cfg, COCO JSON": command("diff", cfg, *coco),
        "diff YOLOv5 YAML, letterboxed": command("diff", YAML, "--data", data / "data.yaml"),
    }
    if (data / "Annotations").is_dir():
        ours["diff cfg, VOC XML"] = command("diff", cfg, "--data", data / "Annotations")
    peer = partial(process, darknet, "detector", "calc_anchors", data / "obj.data", *CALC_ANCHORS_OPTIONS)
    times_s = medians_s(*ours.values(), *[peer] * bool(darknet))
    for what, ours_s in zip(ours, times_s):
        show(what, ours_s, "calc_anchors" if darknet else "", times_s[-1])
    if find_spec("pycocotools"):
        loading = (sys.executable, "-c", PYCOCOTOOLS, data / "coco.json")
        race("diff cfg, COCO JSON", ours["diff cfg, COCO JSON"], "pycocotools' load", *loading)
    letterboxed(data)
    race("check anchor-free YAML, letterboxed", command("check", ANCHOR_FREE, "--data", data / "data.yaml"))
    if find_spec("mmengine"):
        race("diff Faster R-CNN, COCO JSON", command("diff", RCNN, "--force", *coco))
    race("diff Detectron2 YAML, COCO JSON", command("diff", DETECTRON2, "--force", *coco))
    race("patch cfg, .data", command("patch", cfg, "--force", "-o", "out.cfg", *listed))
    race("review cfg, .data", command("review", cfg, "out.cfg", *listed))
    branch(cfg, listed)
    race("check cfg, .data, with --report", command("check", cfg, "--report", "report.html", *listed))
    race("fit, .data, stretched", command("fit", data / "obj.data", "--resize", "stretch"))


def branch(cfg: Path, listed: list[object]) -> None:
    """Twenty configs that share one dataset, each with an edit."""
    with tempfile.TemporaryDirectory() as repository:
        texts, back = (cfg.read_text(), Path("out.cfg").read_text()), Path.cwd()
        os.chdir(repository)
        process("git", "init")
        for text in texts:
            for number in range(20):
                Path(f"{number}.cfg").write_text(text)
            if text is texts[0]:
                process("git", "add", ".")
                process("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "Stock")
        race("review --base, 20 cfgs, .data", command("review", "--base", "HEAD", *listed))
        os.chdir(back)


def letterboxed(data: Path) -> None:
    [ours_s] = medians_s(command("diff", YAML, "--data", data / "data.yaml"))
    peer = ("Ultralytics' first scan", first_scan_s(data)) if find_spec("ultralytics") else ("", 0.0)
    show("diff YOLOv5 YAML, letterboxed", ours_s, *peer)


def first_scan_s(data: Path) -> float:
    from ultralytics.data import YOLODataset

    names = dict(enumerate((data / "obj.names").read_text().splitlines()))
    images = next((data / "images").iterdir())
    elapsed_s = once_s(lambda: YOLODataset(str(images), data={"names": names, "channels": 3}, augment=False))
    (data / "labels" / f"{images.name}.cache").unlink()
    return elapsed_s


def in_memory(data: Path) -> None:
    boxes = read_labels(data / "coco.json", ReadOptions()).boxes
    wh_px = Resize("letterbox", (640, 640)).plain_px(boxes)
    sizes_px = wh_px.T.copy()
    fit = partial(anchor_plugin.fit, sizes_px)
    [ours_s], peer = medians_s(lambda: fit(objective="ratio")), ("", 0.0)
    if find_spec("yolov5"):
        from yolov5.utils.autoanchor import kmean_anchors

        rows = np.hstack([np.zeros((len(sizes_px), 3)), sizes_px / 640])
        dataset, theirs = SimpleNamespace(shapes=np.array([[640, 640]]), labels=[rows]), []
        random.seed(0)
        np.random.seed(0)
        peer = "kmean_anchors", once_s(lambda: theirs.extend(kmean_anchors(dataset, verbose=False)))
        ours = fit(objective="ratio").ratio_fitness
        print(f"  ratio fitness: ours {ours:.4f}, kmean_anchors {mean_quality(theirs, wh_px, 'ratio'):.4f}")
    show("API: fit, ratio fitness", ours_s, *peer)
    race("API: fit, mean IoU", fit)
    race("API: fit, 3 scales x 3 ratios", lambda: fit(family="scales-ratios", num_scales=3))
    race("API: sweep, k = 3 to 12", lambda: anchor_plugin.sweep(sizes_px, range(3, 13)))


def in_script(data: Path) -> None:
    """What a call adds to a script that has its framework loaded."""
    coco = data / "coco.json"
    if find_spec("torchvision"):
        from torchvision.models import get_model

        for builder in ("fasterrcnn_resnet50_fpn_v2", "retinanet_resnet50_fpn", "ssd300_vgg16"):
            model = get_model(builder, weights=None, weights_backbone=None)
            race(f"API: check {builder}", partial(anchor_plugin.check, model, data=coco))
    if find_spec("detectron2"):
        from detectron2.data.datasets import register_coco_instances
        from detectron2.model_zoo import get_config

        register_coco_instances(data.name, {}, str(coco), str(data))
        cfg = get_config("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml")
        cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = (data.name,), ()
        race("API: check Detectron2 cfg, from its catalog", partial(anchor_plugin.check, cfg))


def forget(data: Path) -> None:
    """Drop the label files' contents from the system's cache. Their names and sizes may stay there."""
    os.sync()
    for folder, _, names in os.walk(data / "labels"):
        for name in names:
            descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)


def scaling(large: Path, huge: Path, cfg: Path) -> None:
    times_s = []
    for data in (large, huge):
        forget(data)
        times_s.append(once_s(command("diff", cfg, "--data", data / "obj.data")))
    print(f"  obj.data, not cached: {times_s[1]:.1f} s, {times_s[1] / times_s[0]:.1f}x the large set")
    for name in ("obj.data", "coco.json"):
        large_s, huge_s = medians_s(*(command("diff", cfg, "--data", data / name) for data in (large, huge)))
        peak_mb = process(*COMMAND, "diff", cfg, "--data", huge / name)
        size = f", {peak_mb / ((huge / name).stat().st_size / 2**20):.1f}x the file" * name.endswith("json")
        print(f"  {name}: {huge_s:.1f} s, {huge_s / large_s:.1f}x the large set; peak {peak_mb:.0f} MB{size}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--calc-anchors", type=os.path.abspath, help="a Darknet that has that subcommand")
    parser.add_argument("--cfg", type=lambda text: Path(text).resolve(), default=CFG)
    parser.add_argument("--huge", type=lambda text: Path(text).resolve(), help="ten times the last dataset")
    parser.add_argument("--others", nargs="+", default=[], type=os.path.abspath, help="more COCO files")
    parser.add_argument("--photos", type=lambda text: Path(text).resolve(), help="real images, as data.yaml")
    parser.add_argument(
        "--only", nargs="+", default=["commands", "memory", "script", "plugins"], help="or some of these"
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
        race("show cfg", command("show", cfg))
        for coco in options.others:
            race(f"diff cfg, {Path(coco).name}", command("diff", cfg, "--data", coco))
        if options.photos:
            print(options.photos.name)
            letterboxed(options.photos)
        for data in options.datasets:
            counts = anchor_plugin.fit(data / "obj.data", resize="stretch").to_dict()["data"]
            print(f"{data.name}: {counts['boxes']:,} boxes in {counts['images']:,} images")
            if "commands" in options.only:
                commands(data, options.calc_anchors, cfg)
            if "memory" in options.only:
                in_memory(data)
            if "script" in options.only:
                in_script(data)
            for line in speed_plugins.measure(data) if "plugins" in options.only else ():
                show(*line)


if __name__ == "__main__":
    main()
