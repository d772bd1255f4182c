"""Stock model names, as files in a clone or an installed package. Nothing is imported."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path

from anchor_core.errors import NotAConfig

SCALE_LETTER = re.compile(r"(?<=\d)[nsmblx](?=u?6?u?(-|$))")


def resolve_model(path: Path) -> Path:
    """`path` itself if it is a YAML that exists, or else the stock YAML of that name."""
    is_weights = path.suffix.lower() == ".pt"
    if not is_weights and (path.exists() or path.parent != Path()):
        return path
    if path.parent != Path():
        path.stat()  # a path is no stock name
    stem = path.stem.lower()
    # The `ultralytics` package has one file for all sizes, and adds a u to names that once had anchors.
    plain = re.sub(r"(?<=\w)u$", "", stem)
    unscaled = re.sub(r"^yolov56$", "yolov5-p6", SCALE_LETTER.sub("", plain))
    searches = [
        (Path("models"), stem),
        (Path("cfg/training"), stem),
        (package_folder("yolov5", "models"), stem),
    ]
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
