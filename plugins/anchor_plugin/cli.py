"""The `anchor-plugin` command: a thin layer over the API."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from anchor_adapters.files import to_bytes
from anchor_core.errors import AnchorError
from anchor_plugin import api
from anchor_plugin.advice import Advice
from anchor_plugin.arguments import build_parser
from anchor_plugin.clustering import fit
from anchor_plugin.text import fit_text, levels_text, printable, verdict_text, wrap
from anchor_plugin.verdict import levels_dict

OK, CHANGE, ERROR, INTERRUPTED = 0, 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    try:
        return _run(options.pop("command"), options.pop("json", False), options)
    except AnchorError as error:
        _say(f"anchor-plugin: {error}", sys.stderr)
        return ERROR
    except BrokenPipeError:
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(command: str, as_json: bool, options: dict[str, Any]) -> int:
    if command == "show":
        levels = api.show(**options)
        _say(json.dumps(levels_dict(levels)) if as_json else levels_text(levels), sys.stdout)
        return OK
    if command == "fit":
        result = fit(**options)
        _say(json.dumps(result.to_dict()) if as_json else fit_text(result), sys.stdout)
        return OK

    verdict = getattr(api, command)(**options)
    if as_json:
        _say(json.dumps(verdict.to_dict()), sys.stdout)
    elif isinstance(verdict, Advice):
        _say(verdict.text(), sys.stdout if command == "check" else sys.stderr)
    else:
        _say(verdict_text(verdict), sys.stderr if command == "diff" else sys.stdout)
        if verdict.diff and command == "diff" and not sys.stdout.isatty():
            sys.stdout.buffer.write(to_bytes(verdict.diff))  # the exact bytes, for `git apply`
        elif verdict.diff:
            _say("\n" + verdict.diff.replace("\r\n", "\n"), sys.stdout)
        for part in verdict.outcome:
            sentence, *commands = part.split("\n")
            _say("\n".join([wrap(sentence), *commands]), sys.stdout)
    if isinstance(verdict, Advice) and command != "check":
        return ERROR  # there was nothing to edit
    return CHANGE if command == "check" and verdict.change else OK


def _say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
