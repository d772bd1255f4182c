"""Results for other programs and for people: decoders' settings, reports and plots."""

from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import PathLike
from anchor_core import Level
from anchor_core.errors import BadOption
from anchor_plugin.options import checked, file_errors
from anchor_plugin.render.for_programs import decoder_text
from anchor_plugin.results import Result, Verdict
from anchor_plugin.writing import PLOT_SUFFIXES, REPORT_SUFFIXES, require_drawable, write


@checked
def export(levels: Sequence[Level], form: str) -> str:
    """`form` is json, list or torchvision. Sizes are in input pixels, and masks count from the finest."""
    return decoder_text(levels, form)


@checked
@file_errors()
def write_plot(result: Result, path: PathLike) -> None:
    """The main picture, as PNG or SVG: box sizes with the anchors, or for a range of k the elbow curve."""
    require_drawable(path, PLOT_SUFFIXES)
    from anchor_plugin.render.html import plot_bytes

    write(Path(path), plot_bytes(result, Path(path).suffix[1:].lower()), keep_old=False)


@checked
@file_errors()
def write_report(result: Result, path: PathLike, *, worst_images: int = 0, command: str = "") -> None:
    """One offline page, which names `command` as its maker.

    It holds pixels of the dataset only if `worst_images` asks for that many of a verdict's worst boxes.
    """
    require_drawable(path, REPORT_SUFFIXES)
    if worst_images and not isinstance(result, Verdict):
        raise BadOption("--worst-images applies only to a verdict on anchors: leave it out")
    from anchor_plugin.render.html import page_text

    write(Path(path), page_text(result, worst_images, command), keep_old=False)
