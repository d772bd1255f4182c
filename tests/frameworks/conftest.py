import shutil
from pathlib import Path

import pytest

from support import module


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """Both trainers go online for a font, updates and telemetry unless told not to."""
    home = tmp_path_factory.mktemp("settings")
    (home / "Ultralytics").mkdir()
    font = Path(module("matplotlib").get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
    shutil.copy(font, home / "Ultralytics/Arial.ttf")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_CONFIG_DIR", str(home))
        patch.setenv("YOLOV5_CONFIG_DIR", str(home / "Ultralytics"))
        patch.setenv("YOLO_OFFLINE", "true")
        for name in ("YOLO_AUTOINSTALL", "YOLOv5_AUTOINSTALL"):
            patch.setenv(name, "false")
        yield
