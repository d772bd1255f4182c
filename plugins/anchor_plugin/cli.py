"""The `anchor-plugin` command: a thin layer over the API."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TextIO

import anchor_plugin as api
from anchor_adapters.files import to_bytes
from anchor_core.errors import AnchorError
from anchor_plugin.arguments import parse
from anchor_plugin.report.targets import PLOT_SUFFIXES, REPORT_SUFFIXES, require_target
from anchor_plugin.text import fit_text, levels_text, printable, sweep_text, verdict_text, wrap
from anchor_plugin.verdict import Verdict, levels_dict

if TYPE_CHECKING:
    from anchor_plugin.report.scene import Result
    from anchor_plugin.writing import Written

OK, ATTENTION, ERROR, INTERRUPTED = 0, 1, 2, 130


class Output:
    """The options that say where results go. They are checked before any work is done."""

    def __init__(self, options: dict[str, Any], words: Sequence[str]) -> None:
        self.as_json = options.pop("json", False)
        self._report, self._plot = options.pop("report", None), options.pop("plot", None)
        self._worst_images, self._command = (
            options.pop("worst_images", 0),
            shlex.join(["anchor-plugin", *words]),
        )
        if self._report:
            require_target(self._report, REPORT_SUFFIXES)
        elif self._worst_images:
            raise AnchorError("--worst-images adds to a report: give --report FILE.html too")
        if self._plot:
            require_target(self._plot, PLOT_SUFFIXES)

    def say(self, data: Any, text: str) -> None:
        _say(json.dumps(data, default=str) if self.as_json else text, sys.stdout)

    def draw(self, *results: Result) -> None:
        if len(results) > 1 and (self._report or self._plot):
            raise AnchorError("a report or plot is for one config: name it after --base")
        for result in results:
            if self._report:
                api.write_report(result, self._report, worst_images=self._worst_images, command=self._command)
            if self._plot:
                api.write_plot(result, self._plot)


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    options = parse(words)
    try:
        command, output = options.pop("command"), Output(options, words)
        if command in ("check", "diff", "patch"):
            return _judge(command, output, options)
        return {"show": _show, "fit": _fit, "review": _review, "hook": _hook, "run": _run}[command](
            output, options
        )
    except AnchorError as error:
        _say(f"anchor-plugin: {error}", sys.stderr)
        return ERROR
    except BrokenPipeError:
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED


def _judge(command: str, output: Output, options: dict[str, Any]) -> int:
    verdict = getattr(api, command)(**options)
    if output.as_json:
        output.say(verdict.to_dict(), "")
    elif not isinstance(verdict, Verdict):
        _say(verdict.text(), sys.stdout if command == "check" else sys.stderr)
    else:
        _say(verdict_text(verdict), sys.stderr if command == "diff" else sys.stdout)
        if command == "diff" and not sys.stdout.isatty():
            sys.stdout.buffer.write(to_bytes(verdict.diff))  # the exact bytes, for `git apply`
        elif verdict.diff or verdict.outcome:
            _say("\n" + _edit_text(verdict), sys.stdout)
    output.draw(verdict)
    if command == "check":
        return ATTENTION if verdict.change else OK
    return OK if isinstance(verdict, Verdict) else ERROR  # an anchor-free model has nothing to edit


def _show(output: Output, options: dict[str, Any]) -> int:
    form = options.pop("form", None)
    levels = api.show(**options)
    output.say(levels_dict(levels), api.export(levels, form) if form else levels_text(levels))
    return OK


def _fit(output: Output, options: dict[str, Any]) -> int:
    if isinstance(options.get("k"), range):
        swept = api.sweep(ks=options.pop("k"), **options)
        output.say(swept.to_dict(), sweep_text(swept))
        output.draw(swept)
    else:
        result = api.fit(**options)
        output.say(result.to_dict(), fit_text(result))
        output.draw(result)
    return OK


def _review(output: Output, options: dict[str, Any]) -> int:
    files, as_markdown = options.pop("files", []), options.pop("format", "") == "markdown"
    if "base" in options:
        reviews = api.review_since(configs=files, **options)
    elif len(files) == 2:
        reviews = [api.review(*files, **options)]
    else:
        raise AnchorError("give OLD and NEW, or --base and a git revision")
    failed = any(each.failed for each in reviews)
    text = "\n\n".join(each.markdown() if as_markdown else each.text() for each in reviews)
    output.say(
        {"failed": failed, "reviews": [each.to_dict() for each in reviews]},
        text or "No detector config changed.",
    )
    output.draw(*reviews)
    return ATTENTION if failed else OK


def _hook(output: Output, options: dict[str, Any]) -> int:
    written = api.hook(**options)
    output.say(asdict(written), _edit_text(written))
    return OK


def _run(output: Output, options: dict[str, Any]) -> int:
    api.run(**options)
    return OK


def _edit_text(edit: Verdict | Written) -> str:
    lines = [edit.diff.replace("\r\n", "\n")] if edit.diff else []
    for sentence, *commands in (part.split("\n") for part in edit.outcome):
        lines += [wrap(sentence), *commands]
    return "\n".join(lines)


def _say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
