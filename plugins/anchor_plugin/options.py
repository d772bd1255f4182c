"""The values that options take, for the command and the API alike."""

import inspect
import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast, get_args

import numpy as np

from anchor_core import AnchorError, Family, Level, Recipe
from anchor_core.anchors.family import MAX_PER_AXIS
from anchor_core.anchors.levels import MAX_ANCHORS
from anchor_core.anchors.presets import PRESETS
from anchor_core.errors import BadOption
from anchor_core.fitting.search import Algorithm, Assign, Objective
from anchor_plugin.results import Result

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

LISTS = (list, tuple, range)
MIN_INPUT_PX, MAX_INPUT_PX = 8, 100_000
CHOICES: dict[str, tuple[str, ...]] = {
    "resize": ("letterbox", "stretch", "keep-ratio"),
    "algorithm": get_args(Algorithm),
    "assign": get_args(Assign),
    "objective": get_args(Objective),
    "family": ("pairs", "scales-ratios"),
    "form": ("json", "list", "torchvision"),
    **dict.fromkeys(["preset", "compare"], tuple(PRESETS)),
}


class Expected(NamedTuple):
    words: str
    accepts: Callable[[Any], bool]


def _among(words: Sequence[str]) -> Expected:
    return Expected(" or ".join(words), lambda value: isinstance(value, str) and value in words)


def _typed(words: str, *types: type) -> Expected:
    return Expected(words, lambda value: isinstance(value, types))


def _whole(low: int, high: float = math.inf) -> Expected:
    words = f"a whole number from {low}" + (f" to {high:,}" if high < math.inf else "")
    return Expected(words, lambda v: np.issubdtype(type(v), np.integer) and low <= v <= high)


def _list_of(item: Expected) -> Expected:
    return Expected(f"a list, each {item.words}", lambda v: type(v) in LISTS and all(map(item.accepts, v)))


def _either(first: Expected, second: Expected) -> Expected:
    return Expected(f"{first.words}, or {second.words}", lambda v: first.accepts(v) or second.accepts(v))


def is_held_dataset(data: object) -> bool:
    """A torch Dataset or DataLoader, or an object that serves as one."""
    is_plain = isinstance(data, (str, bytes, os.PathLike, Mapping, np.ndarray, *LISTS))
    return not is_plain and (hasattr(data, "__getitem__") or hasattr(data, "dataset"))


_PATH, _TEXT = _typed("a path", str, os.PathLike), _typed("text", str)
_SIDE, _SWITCH = _whole(MIN_INPUT_PX, MAX_INPUT_PX), _typed("True or False", bool, np.bool_)
_SIZE = Expected("a width and a height", lambda v: _list_of(_SIDE).accepts(v) and len(v) == 2)
_DATA = _either(_PATH, _list_of(_PATH))
EXPECTED = {
    **{name: _among(words) for name, words in CHOICES.items()},
    **dict.fromkeys("config output hyp old new script path".split(), _PATH),
    **dict.fromkeys("force include_ignored in_place check_only pre_commit".split(), _SWITCH),
    **dict.fromkeys("seed start_epoch refit_every worst_images".split(), _whole(0)),
    **dict.fromkeys("cfg_options skip_transform".split(), _list_of(_TEXT)),
    **dict.fromkeys("num_scales num_ratios".split(), _whole(1, MAX_PER_AXIS)),
    **dict.fromkeys("base command generator".split(), _TEXT),
    **dict.fromkeys("configs arguments exclude".split(), _list_of(_PATH)),
    "imgsz": _either(_SIDE, _SIZE),
    "max_imgsz": _SIDE,
    "data": _DATA,
    "k": _whole(1, MAX_ANCHORS),
    "ks": _list_of(_whole(1, MAX_ANCHORS)),
    "strides": _list_of(_whole(1, MAX_INPUT_PX)),
    "levels": _list_of(_typed("a Level", Level)),
    "result": _typed("a result of ours", *get_args(Result)),
}
_SIZES = _typed("sizes as an (n, 2) NumPy array", np.ndarray)
EXPECTED_BY_FIT = {**EXPECTED, "data": _either(_DATA, _SIZES)}
# Whether an object is a model is for the frameworks to say.
EXPECTED_WITH_OBJECTS = {
    **{name: each for name, each in EXPECTED.items() if name != "config"},
    "data": _either(_DATA, Expected("a torch Dataset", is_held_dataset)),
}


def checked(function: F, expected: Mapping[str, Expected] = EXPECTED) -> F:
    """For a public function: check each argument by its name, before anything is done."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        keywords = {name: value for name, value in keywords.items() if value is not None}  # the default
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise BadOption(f"{function.__qualname__}() {error}") from None
        for name, value in given.items():
            is_default = value is None and signature.parameters[name].default is None
            if name in expected and not is_default and not expected[name].accepts(value):
                raise BadOption(f"{name} is {value!r:.60}: give {expected[name].words}")
        return function(*arguments, **keywords)

    return cast(F, call)


def checked_with_objects(function: F) -> F:
    """For one that also takes a model and a dataset that the user's script holds."""
    return checked(function, EXPECTED_WITH_OBJECTS)


@contextmanager
def file_errors() -> Iterator[None]:
    """A file that cannot be opened or held is the user's to mend, like any other bad input."""
    try:
        yield
    except OSError as error:
        raise AnchorError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
    except RecursionError as error:
        raise AnchorError("folders or values are nested too deeply: give a folder further down") from error
    except MemoryError as error:
        raise AnchorError("out of memory: check that the files are labels, or give a part of them") from error


def pick(kind: Callable[..., T], keywords: Mapping[str, Any]) -> T:
    """A dataclass, from those of a function's keywords that it has fields for."""
    return kind(**{name: keywords[name] for name in inspect.signature(kind).parameters if name in keywords})


def refuse_idle(options: Any, takes: Collection[str], subject: str) -> None:
    """Of a dataclass's fields, only those in `takes` may differ from their defaults."""
    for option in fields(options):
        value = getattr(options, option.name)
        if option.name not in takes and value != option.default and value != []:
            raise BadOption(f"{flag(option.name)} does not apply to {subject}: leave it out")


def require_recipe(recipe: Recipe, anchors: Family) -> None:
    instead = " or ".join(flag(name) for name in anchors.takes if name == "k" or name.startswith("num_"))
    refuse_idle(recipe, anchors.takes, f"these anchors, whose number is set with {instead}")
    if recipe.k and recipe.k < (heads := len(anchors.levels)):
        raise BadOption(f"{recipe.k} anchors cannot serve {heads} heads: give -k {heads} or more")


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")
