"""The YOLOv5 line and the `ultralytics` package as one framework: they share their file formats."""

from __future__ import annotations

import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from anchor_adapters.checkpoints import FOREIGN_CONTENT, HALF_PRECISION, Checkpoint
from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.files import read_config
from anchor_adapters.framework import DEFAULT_IMGSZ, Framework, Model, Settings, Texts, Trained
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.ultralytics.anchor_free import AnchorFreeConfig
from anchor_adapters.ultralytics.config import Yolov5Config
from anchor_adapters.ultralytics.dataset import DatasetYaml
from anchor_adapters.ultralytics.layers import HeadLayer
from anchor_adapters.ultralytics.rows import buffer_levels
from anchor_core import AnchorError, same_anchors
from anchor_core.errors import NotAConfig

MODEL = re.compile(r"^head:\s.*?\[\s*nc\b", re.MULTILINE | re.DOTALL)
SCALE_LETTER = re.compile(r"(?<=\d)[nsmblx](?=u?6?u?(-|$))")


class Ultralytics(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        return bool(MODEL.search(text))

    def open(self, path: Path, text: str, settings: Settings, texts: Texts) -> Model:
        model = Document(path, text)
        if "head" not in model.values and "train" in model.values:
            raise NotAConfig(
                f"{path} is a dataset. Name the model that you will train on it, or cluster its boxes:\n"
                f"  anchor-plugin check yolov5s.yaml --data {path}   # YOLOv5, v3 and v7 have anchors\n"
                f"  anchor-plugin check yolo11n.yaml --data {path}   # YOLOv8, 11 and 26 have none\n"
                f"  anchor-plugin fit {path}"
            )
        if "head" not in model.values:
            raise NotAConfig(f"{model.path} is not a model: it has no `backbone` and `head`")
        if HeadLayer.of(model).has_anchors:
            hyp = Path(settings.hyp) if settings.hyp else None
            return Yolov5Config(model, settings.imgsz, hyp, settings.strides)
        return AnchorFreeConfig(model, settings.imgsz or DEFAULT_IMGSZ, settings.strides)

    def stock_file(self, name: Path) -> Path | None:
        """Weights with a stock name may have been trained with other anchors since."""
        stock, trained = stock_yaml(name), None
        with suppress(AnchorError, OSError, *FOREIGN_CONTENT):  # not downloaded yet, or anchor-free
            trained = stock and self.read_checkpoint(Checkpoint(name))
        if stock and trained:
            anchors = self.open(stock, read_config(stock), Settings(), {}).anchors
            if not (anchors and same_anchors(anchors.levels, trained.levels, HALF_PRECISION)):
                raise AnchorError(
                    f"{name} has other anchors than {stock}: give the YAML that it was trained with"
                )
        return stock

    def read_dataset(self, path: Path, options: ReadOptions) -> list[Dataset] | None:
        if path.suffix.lower() in (".yaml", ".yml") and not path.is_dir():
            return [DatasetYaml(path).read(options)]
        # A folder's own YAML knows the class names, and tells keypoints from polygons.
        return [DatasetYaml(path / "data.yaml").read(options)] if (path / "data.yaml").is_file() else None

    def read_checkpoint(self, checkpoint: Checkpoint) -> Trained | None:
        """From the head's own buffer. The YAML in a checkpoint is stale after AutoAnchor."""
        model = next(m for m in map(checkpoint.content.get, ("ema", "model")) if m is not None)
        *_, head = model.state["_modules"]["model"].state["_modules"].values()
        if "anchors" not in head.state["_buffers"]:
            raise AnchorError(f"{checkpoint.path} is anchor-free: its {head.name} head has no anchors")
        cells = checkpoint.array(head.state["_buffers"]["anchors"])
        return Trained(buffer_levels(cells, checkpoint.array(head.state["stride"]).tolist()))


def stock_yaml(path: Path) -> Path | None:
    """The stock YAML of that name, unless `path` is a YAML itself."""
    is_weights = path.suffix.lower() == ".pt"
    if not is_weights and (path.exists() or path.parent != Path()):
        return None
    if path.parent != Path():
        path.stat()  # a path is no stock name
    stem = path.stem.lower()
    # The `ultralytics` package has one file for all sizes, and adds a u to names that once had anchors.
    plain = re.sub(r"(?<=\w)u$", "", stem)
    unscaled = re.sub(r"^yolov56$", "yolov5-p6", SCALE_LETTER.sub("", plain))
    folders = [Path("models"), Path("cfg/training"), package_folder("yolov5", "models")]
    searches = [(folder, stem) for folder in folders]
    searches += [(package_folder("ultralytics", "cfg/models"), name) for name in (plain, unscaled)]
    for folder, name in searches:
        for found in sorted(folder.rglob("*.yaml")) if folder else ():
            if found.stem.lower() == name:
                return found
    if is_weights:
        raise NotAConfig(f"{path}: give the model's YAML, as this is no stock model of an installed package")
    raise NotAConfig(
        f"{path}: no such file, and no stock model of an installed `yolov5` or `ultralytics` package"
    )


def package_folder(name: str, folder: str) -> Path | None:
    spec = find_spec(name)
    return Path(spec.origin).parent / folder if spec and spec.origin else None
