"""The command as a process, with the savings that a library may not make in its caller's."""

import atexit
import gc
import os
import sys


def main() -> int:
    if sys.argv[1:2] != ["run"]:  # training gets an ordinary process
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads would spin on the other cores
        gc.set_threshold(100_000)  # imports make many objects and no garbage
        bytes(2**24)  # once glibc has freed a block this large, it reuses memory for arrays
        atexit.register(gc.freeze)  # spares a last collection
    from anchor_plugin import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
