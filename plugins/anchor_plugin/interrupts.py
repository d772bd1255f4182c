"""Ctrl-C and the other requests to stop: each unwinds, so that nothing is left half done."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def interrupts_raised() -> Iterator[None]:
    """For the whole of the command. A program that calls the API keeps its own handlers."""
    process, came = os.getpid(), []

    def interrupt(number: int, _: object) -> None:
        if os.getpid() != process:  # a forked reader has nothing to clean up
            os._exit(1)
        came.append(number)
        raise KeyboardInterrupt

    def report(lost: Any) -> None:
        if lost.exc_type is not KeyboardInterrupt:  # one that lands in a finaliser would print a traceback
            sys.__unraisablehook__(lost)

    sys.unraisablehook = report
    _handle(interrupt)
    try:
        yield
    finally:
        _handle(signal.SIG_IGN)  # there is nothing left to stop
        if came:  # it may have been caught, or turned into another error and then into a verdict
            raise KeyboardInterrupt


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Any that come take effect at the end."""
    held: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # no other is interrupted
    handlers = _handle(lambda number, _: held.append(number)) if is_main else {}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in held[:1]:
            signal.raise_signal(number)


def _handle(handler: Any) -> dict[int, Any]:
    """Returns the earlier ones. What is ignored, as under `nohup`, or handled outside Python, stays so."""
    ours = [number for number in SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    return {number: signal.signal(number, handler) for number in ours}
