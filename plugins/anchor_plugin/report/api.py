"""Writing a result as an HTML report or a picture."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path

from anchor_plugin.report.scene import Result, Scene, scene_of
from anchor_plugin.report.targets import PLOT_SUFFIXES, REPORT_SUFFIXES, require_target
from anchor_plugin.sources import PathLike, file_errors
from anchor_plugin.text import printable
from anchor_plugin.verdict import Verdict
from anchor_plugin.writing import write_output

MOST_CLASSES = 100


@file_errors()
def write_plot(result: Result, path: PathLike) -> None:
    """The main picture, as PNG or SVG: box sizes with the anchors, or for a range of k the elbow curve."""
    require_target(path, PLOT_SUFFIXES)
    from anchor_plugin.report import figures

    scene = scene_of(result)
    figure = figures.elbow_figure(scene) if scene.iou_by_k else figures.sizes_figure(scene)
    write_output(Path(path), figures.as_bytes(figure, Path(path).suffix[1:].lower()))


@file_errors()
def write_report(result: Result, path: PathLike, *, worst_images: int = 0, command: str = "") -> None:
    """One offline page. It holds pixels of the dataset only if `worst_images` asks for some."""
    require_target(path, REPORT_SUFFIXES)
    import jinja2

    scene, worst = scene_of(result), None
    if worst_images > 0 and isinstance(result, Verdict):
        from anchor_plugin.report.worst import worst_boxes

        anchors = [pair for level in result.levels for pair in level.anchors_px]
        worst = worst_boxes(result.datasets, result.resize, anchors, worst_images)
    measured = [each for each in scene.sets if each.measure]
    worst_first = measured[0].measure.class_iou if measured and measured[0].measure else {}
    classes = list(dict.fromkeys([*worst_first, *scene.class_counts]))
    environment = jinja2.Environment(autoescape=True, loader=jinja2.FileSystemLoader(Path(__file__).parent))
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    page = environment.get_template("page.html").render(
        scene=scene,
        figures=_figures(scene),
        measured=measured,
        classes=classes[:MOST_CLASSES],
        hidden_classes=len(classes[MOST_CLASSES:]),
        worst=worst,
        command=command,
    )
    write_output(Path(path), printable(page))


def _figures(scene: Scene) -> list[tuple[str, str, bytes]]:
    from anchor_plugin.report import figures

    has_boxes = bool(scene.wh_px.size)
    parts = [
        (
            scene.iou_by_k,
            figures.elbow_figure,
            "Choosing k",
            "Past the elbow, each further anchor adds little.",
        ),
        (
            has_boxes or scene.sets,
            figures.sizes_figure,
            "Box sizes and anchors",
            "Good anchors lie where the boxes are. Squares are on the dotted line, and wide shapes below it. "
            "An anchor far from all boxes is idle, which does no harm.",
        ),
        (
            scene.sets,
            figures.cells_figure,
            "Anchors to scale",
            "The grey square is one cell of that level's grid. Each column has its own scale.",
        ),
        (
            has_boxes and scene.sets,
            figures.quality_figure,
            "Matches",
            "IoU is the overlap of a box and an anchor with one centre: 1 is a perfect match.",
        ),
    ]
    return [
        (title, caption, figures.as_bytes(draw(scene))) for wanted, draw, title, caption in parts if wanted
    ]
