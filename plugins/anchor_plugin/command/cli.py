"""The `anchor-plugin` command: a thin layer over the API."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, TextIO

import anchor_plugin as api
from anchor_adapters.files import to_bytes
from anchor_adapters.framework import SetInTraining, SeveralGenerators
from anchor_core.errors import AnchorError, BadOption
from anchor_plugin.command.arguments import parse
from anchor_plugin.options import file_errors
from anchor_plugin.render.as_json import levels_dict
from anchor_plugin.render.as_text import (
    advice_text,
    edit_text,
    generators_text,
    levels_text,
    printable,
    verdict_text,
    wrap,
)
from anchor_plugin.results import Result, Verdict
from anchor_plugin.writing import PLOT_SUFFIXES, REPORT_SUFFIXES, require_drawable

OK, ATTENTION, ERROR, INTERRUPTED = 0, 1, 2, 130


class Output:
    """The options that say where results go. They are checked before any work is done."""

    @file_errors()
    def __init__(self, options: dict[str, Any], words: Sequence[str]) -> None:
        self.as_json = options.pop("json", False)
        self._report, self._plot = options.pop("report", None), options.pop("plot", None)
        self._worst_images = options.pop("worst_images", 0)
        self._command = shlex.join(["anchor-plugin", *words])
        if self.as_json and ("form" in options or "format" in options):
            raise BadOption("--json takes the place of --as and --format: give one of them")
        if self._report:
            require_drawable(self._report, REPORT_SUFFIXES)
        elif self._worst_images:
            raise AnchorError("--worst-images adds to a report: give --report FILE.html too")
        if self._plot:
            require_drawable(self._plot, PLOT_SUFFIXES)

    def say(self, data: Any, text: str) -> None:
        _say(json.dumps(data) if self.as_json else text, sys.stdout)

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
        if command == "run":
            api.run(**options)
            return OK
        commands = {"show": _show, "fit": _fit, "review": _review, "hook": _hook}
        return commands.get(command, partial(_judge, command))(output, options)
    except AnchorError as error:
        _say(f"anchor-plugin: {error}", sys.stderr)
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED


def _judge(command: str, output: Output, options: dict[str, Any]) -> int:
    verbose = options.pop("verbose", False)
    result = getattr(api, command)(**options)
    is_editable = isinstance(result, Verdict)
    if output.as_json or command == "check" or (command == "patch" and is_editable):
        output.say(result.to_dict(), result.text(verbose=verbose))
    else:
        _say((verdict_text if is_editable else advice_text)(result, verbose=verbose), sys.stderr)
        if is_editable and not sys.stdout.isatty():
            sys.stdout.buffer.write(to_bytes(result.diff))  # the exact bytes, for `git apply`
        elif is_editable and result.diff:
            _say("\n" + edit_text(result.diff, ()), sys.stdout)
    output.draw(result)
    if is_editable and result.is_unlearnable:
        return ATTENTION
    if command == "check":
        return ATTENTION if result.change or (is_editable and result.faults) else OK
    return OK if is_editable else ERROR  # an anchor-free model has nothing to edit


def _show(output: Output, options: dict[str, Any]) -> int:
    form = options.pop("form", None)
    try:
        levels = api.show(**options)
    except SeveralGenerators as several:
        if form or output.as_json:  # a program wants one set
            raise
        _say(generators_text(several.levels), sys.stdout)
        return OK
    except SetInTraining as early:
        if form or output.as_json:  # a program would decode by them
            raise
        _say(f"{levels_text(early.levels)}\n\n{wrap(str(early))}", sys.stdout)
        return OK
    output.say(levels_dict(levels), api.export(levels, form) if form else levels_text(levels))
    return OK


def _fit(output: Output, options: dict[str, Any]) -> int:
    is_sweep = isinstance(options.get("k"), range)
    if is_sweep and options.pop("family", "pairs") != "pairs":
        raise BadOption("a range of k is for pairs: leave out --family")
    result = api.sweep(ks=options.pop("k"), **options) if is_sweep else api.fit(**options)
    output.say(result.to_dict(), result.text())
    output.draw(result)
    return OK


def _review(output: Output, options: dict[str, Any]) -> int:
    files, as_markdown = options.pop("files", []), options.pop("format", "") == "markdown"
    if "base" in options:
        if options["base"] == "HEAD":  # for `pre-commit run --from-ref`, and before a push
            options["base"] = os.environ.get("PRE_COMMIT_FROM_REF") or "HEAD"
        reviews = api.review_since(configs=files, pre_commit="PRE_COMMIT" in os.environ, **options)
    elif "exclude" in options:
        raise BadOption("--exclude applies only with --base: leave it out")
    elif len(files) == 2:
        reviews = [api.review(*files, **options)]
    else:
        raise AnchorError("give OLD and NEW, or --base and a git revision")
    failed = any(each.failed for each in reviews)
    text = "\n\n".join(each.markdown() if as_markdown else each.text() for each in reviews)
    data = {"failed": failed, "reviews": [each.to_dict() for each in reviews]}
    output.say(data, text or "No detector config changed.")
    output.draw(*reviews)
    return ATTENTION if failed else OK


def _hook(output: Output, options: dict[str, Any]) -> int:
    written = api.hook(**options)
    output.say(written.to_dict(), written.text())
    return OK


def _say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
