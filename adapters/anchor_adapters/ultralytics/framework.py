"""The YOLOv5 line and the `ultralytics` package as one framework: they share their file formats."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from anchor_adapters.checkpoints import FOREIGN_CONTENT, HALF_PRECISION, Checkpoint
from anchor_adapters.editing.yaml_document import Document, events
from anchor_adapters.files import Texts, checked_config, read_config, whole_paths
from anchor_adapters.framework import DEFAULT_IMGSZ, Framework, Model, Settings, Trained, UnknownAnchors
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.labels.nearby import likely_specs
from anchor_adapters.ultralytics.anchor_free import AnchorFreeConfig
from anchor_adapters.ultralytics.config import Yolov5Config
from anchor_adapters.ultralytics.dataset import TRAINING_KEY, DatasetYaml, datasets_near
from anchor_adapters.ultralytics.heads import Head
from anchor_adapters.ultralytics.layers import is_layer
from anchor_adapters.ultralytics.rows import SIZE_PATTERN, buffer_levels
from anchor_adapters.ultralytics.strides import head_strides_px
from anchor_core import AnchorError, same_anchors
from anchor_core.errors import BadOption, NotAConfig

# The key, and then a list of lists in any style, or an alias.
LAYERS = re.compile(r"""\b(backbone|head)["']?[ \t]*:\s*(\*|([&!]\S*\s+)?[-\[]\s*[-\[&*!])""")
SCALE_LETTER = re.compile(r"(?<=\d)[nsmblx](?=u?6?u?(-|$))")


class Ultralytics(Framework):
    def recognises(self, path: Path, text: str) -> bool:
        if not LAYERS.search(re.sub(r"(?<!\S)#.*", "", text)) and not LAYERS.search(text):
            return False
        try:
            values = Document(path, checked_config(path, text)).values
        except AnchorError:
            return "anchors" in text or ("backbone" in text and "head" in text)
        parts = [values[key] for key in ("backbone", "head") if isinstance(values.get(key), list)]
        return any(is_layer(row) for rows in parts for row in rows)

    def sources(self, path: Path, settings: Settings) -> set[Path]:
        return whole_paths(path) | (whole_paths(Path(settings.hyp)) if settings.hyp else set())

    def is_dataset_spec(self, path: Path, text: str) -> bool:
        return bool(TRAINING_KEY.search(text))

    def dataset_specs(self, path: Path, text: str) -> list[Path]:
        count = re.search(r"""\bnc["']?[ \t]*:[ \t]*(\d{1,9})""", text)
        return likely_specs(path, datasets_near(path), int(count[1]) if count else 0)

    def meaning(self, text: str) -> object:
        """The comment with the input size is a setting."""
        return events(text) or super().meaning(text), SIZE_PATTERN.findall(text)

    def needed(self, path: Path, text: str, settings: Settings) -> Settings:
        """Strides are for layers that we do not know."""
        with suppress(AnchorError):
            model = Document(path, text)
            if not Head.of(model).takes(settings.strides) or not head_strides_px(model)[1]:
                return replace(settings, strides=())
        return settings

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
        head = Head.of(model)
        if settings.strides and not head.takes(settings.strides):
            raise BadOption(f"{path}: its head has {head.inputs} inputs: give --strides one for each level")
        if head.has_rows:
            raise UnknownAnchors(f"{model.place('head')}: move the head's anchors to an `anchors` key")
        if head.may_have_anchors:
            raise UnknownAnchors(
                f"{model.place('anchors')}: we do not know the {head.module} head, and `anchors: 1` may mean "
                "that it has none. If it has one on each level, write them out as rows"
            )
        imgsz = int(
            np.max(settings.imgsz or 0)
        )  # the trainers keep each image's shape, and take the long side
        if head.has_anchors:
            hyp = Path(settings.hyp) if settings.hyp else None
            return Yolov5Config(model, imgsz, hyp, settings.strides)
        return AnchorFreeConfig(model, imgsz or DEFAULT_IMGSZ, settings.strides)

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
