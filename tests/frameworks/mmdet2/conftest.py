import pytest

from anchor_adapters.mmdet.version2 import has_old_mmcv
from support import missing


@pytest.fixture(autouse=True)
def in_version2():
    if not has_old_mmcv():
        missing("MMDetection 2.x; tests/run installs it if it finds micromamba, mamba or conda")
