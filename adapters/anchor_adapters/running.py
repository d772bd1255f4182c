"""Running other people's code: a config, a transform or a dataset."""

from __future__ import annotations

import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np

from anchor_core.errors import NotAConfig


@contextmanager
def quietly() -> Iterator[None]:
    """Standard output is for the diff, and other projects' warnings are not about the user's anchors."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def seeded() -> Iterator[None]:
    """The same answer each time, and a training run goes on with the random numbers that it had."""
    import torch

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    for seed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
        seed(0)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(getattr(error, 'msg', None) or error).split()):.200}"


def refuse_line(path: Path, program_line: int | None) -> None:
    if program_line:
        raise NotAConfig(
            f"{path}:{program_line}: this line is a program's, so the file was not run: "
            "give a config, or move the line to your training script"
        )
