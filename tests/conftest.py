import shutil
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from anchor_plugin.command.cli import main
from make_dataset import make_dataset
from support import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def said(self):
        """Both streams, unwrapped."""
        return " ".join((self.out + self.err).split())


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "a/b/here").mkdir(parents=True)  # deep, as some searches look a few folders up
    monkeypatch.chdir(tmp_path / "a/b/here")
    for name in ("PRE_COMMIT", "PRE_COMMIT_FROM_REF", "GIT_DIR", "GIT_INDEX_FILE"):  # if a git hook runs us
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run(capsysbinary):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Ran(status, *(text.decode("utf-8", "surrogateescape") for text in capsysbinary.readouterr()))

    return run


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """The examples' dataset of long, flat objects."""
    folder = tmp_path_factory.mktemp("drawn")
    make_dataset(folder, 40)
    return folder


@pytest.fixture
def example(drawn):
    """Lays an example out in the working directory."""

    def example(name):
        shutil.copytree(drawn, ".", dirs_exist_ok=True)
        for path in (ROOT / "examples" / name).glob("*.*"):
            shutil.copy(path, ".")

    return example


def pytest_addoption(parser):
    parser.addoption(
        "--full-sweep", action="store_true", help="try every stock config, not a sample of each kind"
    )
