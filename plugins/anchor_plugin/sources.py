"""Which adapter opens which file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Union

from anchor_adapters.config import Config
from anchor_adapters.darknet.config import DarknetConfig
from anchor_adapters.darknet.data import DataFile
from anchor_adapters.files import read_config
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_core.errors import AnchorError, NotAConfig
from anchor_core.levels import same_anchors
from anchor_core.resize import Mode
from anchor_plugin.choices import DEFAULT_IMGSZ, require_sizes
from anchor_plugin.trained import HALF_PRECISION, trained_levels

# The other adapters are imported where they are used: their libraries would slow every start.
if TYPE_CHECKING:
    from anchor_adapters.ultralytics.anchor_free import AnchorFreeModel

YAML_SUFFIXES = (".yaml", ".yml")
BACKUP_SUFFIX = re.compile(r"(\.(bak|orig|old)\d*|~)$", re.IGNORECASE)

PathLike = Union[str, "os.PathLike[str]"]
Paths = Union[PathLike, Sequence[PathLike]]


@contextmanager
def file_errors() -> Iterator[None]:
    """A file that cannot be opened or held is the user's to mend, like any other bad input."""
    try:
        yield
    except OSError as error:
        raise AnchorError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
    except MemoryError as error:
        raise AnchorError("out of memory: check that the files are labels, or give a part of them") from error


@dataclass(frozen=True)
class ConfigOptions:
    """Settings that a framework keeps outside its config file."""

    resize: Mode | None = None
    cfg_options: Sequence[str] = ()
    skip_transform: Sequence[str] = ()
    imgsz: int | None = None
    hyp: PathLike | None = None
    strides: Sequence[int] = ()

    def only(self, framework: str, *names: str) -> None:
        """An option that would do nothing is refused."""
        for field in fields(ConfigOptions):
            if getattr(self, field.name) and field.name not in names:
                flag = field.name.replace("_", "-")
                raise AnchorError(f"--{flag} does not apply to {framework}: leave it out")


def is_checkpoint(path: Path) -> bool:
    """A bare `.pt` name that is not there may be a stock model's."""
    is_file = path.exists() or path.parent != Path()
    return path.suffix.lower() == ".pth" or (path.suffix.lower() == ".pt" and is_file)


def open_config(
    path: Path, options: ConfigOptions, texts: Mapping[Path, str] | None = None
) -> Config | AnchorFreeModel:
    """`texts` stands in for files, by their real paths."""
    suffix = Path(BACKUP_SUFFIX.sub("", str(path))).suffix.lower()
    if suffix in (".data", ".json", ".txt") or path.is_dir():
        raise NotAConfig(f"{path} is a dataset: give the detector's config first, and this with --data")
    if suffix in (".pth", ".weights"):
        raise NotAConfig(f"{path} holds weights: give the config that they were trained with")
    if suffix in (*YAML_SUFFIXES, ".pt"):
        from anchor_adapters.ultralytics.stock import resolve_model

        if path.suffix.lower() == ".pt":
            return _standing_for(path, open_config(resolve_model(path), options))
        path = path if path.resolve() in (texts or ()) else resolve_model(path)
    text = texts[path.resolve()] if texts and path.resolve() in texts else read_config(path)
    if suffix == ".py":
        from anchor_adapters.mmdet.config import MmdetConfig

        options.only("MMDetection configs", "cfg_options", "skip_transform")
        return MmdetConfig(path, text, options.cfg_options, options.skip_transform, other_texts=texts)
    if suffix in YAML_SUFFIXES:
        return _open_yaml(path, text, options)
    options.only("Darknet cfgs", "resize")
    return DarknetConfig(path, text, options.resize)


def _standing_for(weights: Path, stock: Config | AnchorFreeModel) -> Config | AnchorFreeModel:
    """Weights with a stock name may have been trained with other anchors since."""
    try:
        levels = trained_levels(weights)[0]
    except (AnchorError, OSError):
        return stock  # not downloaded yet, or anchor-free
    if not (isinstance(stock, Config) and same_anchors(stock.anchors.levels, levels, HALF_PRECISION)):
        raise AnchorError(
            f"{weights} has other anchors than {stock.path}: give the YAML that it was trained with"
        )
    return stock


def _open_yaml(path: Path, text: str, options: ConfigOptions) -> Config | AnchorFreeModel:
    from anchor_adapters.ultralytics.anchor_free import AnchorFreeModel
    from anchor_adapters.ultralytics.config import Yolov5Config
    from anchor_adapters.ultralytics.document import Document
    from anchor_adapters.ultralytics.layers import HeadLayer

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
    imgsz = DEFAULT_IMGSZ if options.imgsz is None else options.imgsz
    require_sizes([imgsz], options.strides)
    if HeadLayer.of(model).has_anchors:
        options.only("YOLOv5-style models", "imgsz", "hyp", "strides")
        return Yolov5Config(model, imgsz, Path(options.hyp) if options.hyp else None, options.strides)
    options.only("anchor-free models", "imgsz", "strides")
    return AnchorFreeModel(model, imgsz, options.strides)


def read_datasets(data: Paths, options: ReadOptions) -> list[Dataset]:
    paths = [data] if isinstance(data, (str, os.PathLike)) else data
    return [dataset for path in paths for dataset in _read(Path(path), options)]


def _read(path: Path, options: ReadOptions) -> list[Dataset]:
    if (path / "data.yaml").is_file():  # it knows the class names, and tells keypoints from polygons
        path /= "data.yaml"
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        from anchor_adapters.ultralytics.dataset import DatasetYaml

        return [DatasetYaml(path).read(options)]
    if suffix == ".data":
        return [DataFile.load(path).read(options)]
    if suffix == ".py":
        return open_config(path, ConfigOptions()).read_data(options)
    from anchor_adapters.labels.formats import read_labels

    return [read_labels(path, options)]
