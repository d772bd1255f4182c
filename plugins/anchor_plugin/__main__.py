"""The command as a process. Its status is 1 for a verdict alone, so whatever else goes wrong ends in 2."""

import os
import sys
from contextlib import suppress

from anchor_plugin.interrupts import interrupts_raised

ERROR = 2


def main() -> int:
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if sys.argv[1:2] == ["run"]:  # its threads, signals, crashes and status are the script's own
        return _run_command()
    if not sys.stdout:
        return _fail("stdout is closed: send it to a file or to /dev/null")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones would spin on the other cores
    try:
        with interrupts_raised():
            try:
                return _run_command()
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted")
    except OSError as error:  # the API has worded those of files
        return _fail(f"cannot print the result: {error.strerror or error}")
    except Exception as error:
        from traceback import extract_tb

        place = extract_tb(error.__traceback__)[-1]
        return _fail(f"unforeseen error at {os.path.basename(place.filename)}:{place.lineno}: {error!a:.200}")


def _run_command() -> int:
    from anchor_plugin.command.cli import main as run_command

    return run_command()


def _fail(problem: str) -> int:
    with suppress(OSError):
        print(f"anchor-plugin: {problem}", file=sys.stderr, flush=True)
    for descriptor in (1, 2):  # or Python would try what is left again as it exits, and change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return ERROR


if __name__ == "__main__":
    sys.exit(main())
