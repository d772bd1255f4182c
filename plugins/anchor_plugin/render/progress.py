"""A progress bar that appears only on a terminal, and only when reading is slow."""

import sys
import time
from typing import Any

PATIENCE_S = 1.0


class Progress:
    def __init__(self) -> None:
        self._start_s = time.monotonic()
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None and sys.stderr.isatty() and time.monotonic() - self._start_s > PATIENCE_S:
            from tqdm import tqdm  # slow to import

            self._bar = tqdm(desc="Reading labels", total=total, initial=done, unit=" files", leave=False)
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
            if done == total:
                self._bar.close()
                self._bar = None
