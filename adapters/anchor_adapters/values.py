"""Checking the values that configs and models hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

from anchor_core import AnchorError

MAX_LEVELS, MAX_PER_AXIS, MAX_VALUE = 10, 16, 100_000


def positive(key: str, values: Sequence[Any], most: int = MAX_PER_AXIS) -> tuple[float, ...]:
    if not 0 < len(values) <= most or not all(
        isinstance(v, Real) and 1 / MAX_VALUE < float(v) < MAX_VALUE for v in values
    ):
        raise AnchorError(
            f"`{key}` must be a flat list of 1 to {most} positive numbers under {MAX_VALUE:,}, "
            f"not {values!s:.80}"
        )
    return tuple(values)


def per_level(key: str, rows: Sequence[Any], levels: int) -> tuple[tuple[float, ...], ...]:
    """For a head that all levels share."""
    if len(rows) != levels:
        raise AnchorError(f"`{key}` has {len(rows)} lists for {levels} levels: give one for each level")
    checked = tuple(tuple(map(float, positive(key, row))) for row in rows)
    if len(set(map(len, checked))) > 1:
        raise AnchorError(f"`{key}` has lists of different lengths, and one head serves all: make them equal")
    return checked


def plain(value: Any) -> Any:
    """Lists, and whole numbers without a point."""
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@contextmanager
def named_errors(config: object, framework: str, where: str = "") -> Iterator[None]:
    """A config can hold anything, and a value of the wrong shape is the user's to mend."""
    place = f"{config}: {where}" if where else config
    try:
        yield
    except AnchorError as error:
        if not str(error).startswith(str(config)):
            error.args = (f"{place}: {error}",)
        raise
    except KeyError as error:
        raise AnchorError(
            f"{place}: the key {error} is missing: add it, as {framework} needs it too"
        ) from error
    except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
        raise AnchorError(f"{place}: a value has the wrong form ({error}): check that it trains") from error
