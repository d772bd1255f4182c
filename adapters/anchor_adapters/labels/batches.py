"""Reading many files in batches, on several cores or with many reads in flight, as the disk calls for."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Callable, TypeVar

R = TypeVar("R")

TRIAL_FILES, BATCH_FILES, WAITING_BATCH_FILES = 200, 2000, 100
WORTH_SHARING_S = 0.3  # less work than this does not repay starting workers
WAITING_THREADS, MOST_PROCESSES = 32, 8


def in_batches(
    read: Callable[[Sequence[str]], R], files: Sequence[str], progress: Callable[[int, int], None]
) -> Iterator[R]:
    """`read` of each batch, in order. A small trial shows whether the disk or the processor is the limit."""
    yield read(files[:1])  # untimed, as it pays for imports
    trial, rest = files[1:TRIAL_FILES], files[TRIAL_FILES:]
    wall_s, busy_s = time.perf_counter(), time.thread_time()
    results = [read(trial)] if trial else []
    wall_s, busy_s = time.perf_counter() - wall_s, time.thread_time() - busy_s
    yield from results

    is_long, is_waiting = wall_s / TRIAL_FILES * len(rest) > WORTH_SHARING_S, wall_s > 4 * busy_s
    size = WAITING_BATCH_FILES if is_long and is_waiting else BATCH_FILES
    batches = [rest[start : start + size] for start in range(0, len(rest), size)]
    for number, result in enumerate(_shared(read, batches, is_waiting) if is_long else map(read, batches), 1):
        progress(min(TRIAL_FILES + number * size, len(files)), len(files))
        yield result


def _shared(
    read: Callable[[Sequence[str]], R], batches: list[Sequence[str]], is_waiting: bool
) -> Iterator[R]:
    import multiprocessing
    from concurrent import futures

    # Only a fork starts quickly, and it is safe only on Linux with no other thread running.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    pool: futures.Executor
    if is_waiting:
        pool = futures.ThreadPoolExecutor(WAITING_THREADS)
    elif can_fork and not multiprocessing.current_process().daemon:
        processes = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
        pool = futures.ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _follow_parent)
    else:
        yield from map(read, batches)
        return
    try:
        yield from pool.map(read, batches)
    except futures.BrokenExecutor as error:  # the system kills a worker when memory runs out
        raise MemoryError from error
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle, or each worker would print a traceback. Workers end when it does."""
    import multiprocessing
    import signal

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
