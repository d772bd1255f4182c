"""The command as a process."""

import os
import sys


def main() -> int:
    if sys.argv[1:2] != ["run"]:  # training needs its threads
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones would spin on the other cores
    from anchor_plugin.command.cli import main as run_command

    return run_command()


if __name__ == "__main__":
    sys.exit(main())
