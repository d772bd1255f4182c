import pytest

from support import module


@pytest.fixture(autouse=True)
def installed():
    module("torchvision")  # Detectron2 needs it too


def pytest_generate_tests(metafunc):
    """Each comparison with a real matcher takes seconds, so two of the four run only with --full-sweep."""
    if "table_name" in metafunc.fixturenames:
        cases = [("coco_val2017", False), ("sroie_text", True), ("coco_val2017", True), ("sroie_text", False)]
        metafunc.parametrize(
            ("table_name", "is_patched"), cases[: 4 if metafunc.config.getoption("--full-sweep") else 2]
        )
