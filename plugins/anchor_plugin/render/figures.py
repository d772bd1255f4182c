"""The pictures. Users' own text stays out of them, as no one font has every script."""

import io
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from anchor_core import POLICY
from anchor_core.anchors.levels import all_anchors, flatten
from anchor_core.geometry import as_wh, iou_table
from anchor_plugin.render.advice import name
from anchor_plugin.render.scene import AnchorSet, Scene

# Okabe and Ito's colours, which colour-blind readers tell apart.
LEVEL_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
OLD_COLOUR, NEW_COLOUR = "#9a9a9a", "#0072b2"
GREYS = LinearSegmentedColormap.from_list("boxes", ["#e8e8e8", "#505050"])
WIDTH_INCHES, DOTS_PER_INCH, DENSITY_BINS, MOST_BOXES = 8.6, 110, 56, 50_000


def as_bytes(figure: Figure, file_format: str = "png") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=DOTS_PER_INCH)
    return buffer.getvalue()


def sizes_figure(scene: Scene) -> Figure:
    """Box width against height, with the anchors on top."""
    figure = Figure((WIDTH_INCHES, 5.6))
    axes = figure.add_axes((0.08, 0.1, 0.56, 0.86))
    anchors_px = np.hstack([as_wh([]), *(flatten(each.levels)[0] for each in scene.sets)])
    ends_px: Any = np.quantile(scene.wh_px, [0.001, 0.999]) if scene.wh_px.size else []
    sides_px = np.maximum([*ends_px, *anchors_px.ravel()] or [8, 512], 0.5)
    edges = np.linspace(np.log2(sides_px.min()) - 0.5, np.log2(sides_px.max()) + 0.5, DENSITY_BINS + 1)
    limits = (edges[0], edges[-1])
    handles: list[Any] = []
    if scene.wh_px.size:
        log_w, log_h = np.log2(scene.wh_px)
        counts = np.histogram2d(log_h, log_w, [edges, edges])[0]
        shown = np.where(counts, counts, np.nan)
        extent = (*limits, *limits)
        axes.imshow(shown, GREYS, PowerNorm(0.6), origin="lower", extent=extent, interpolation="none")
        handles.append(Patch(color="#909090", label="boxes (darker is more)"))
    axes.plot(limits, limits, ":", color="#bbbbbb", linewidth=1)
    strides_px = _strides_px(scene)
    for each in scene.sets:
        style = _marker(is_new=each is scene.sets[-1])
        for level in each.levels:
            colour = _colour(strides_px, level.stride_px)
            log_w, log_h = np.log2(np.maximum(as_wh(level.anchors_px), 0.5))
            axes.plot(log_w, log_h, color=colour, **style)
        handles.append(Line2D([], [], color="black", label=f"anchors: {each.name}", **style))
    handles += [Patch(color=_colour(strides_px, s), label=f"stride {s:.4g}") for s in strides_px if s]
    ticks = np.arange(np.ceil(limits[0]), limits[1])
    labels = [f"{2**tick:g}" for tick in ticks]
    axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels, xlim=limits, ylim=limits)
    axes.set(xlabel="width at the network's input (px, log scale)", ylabel="height (px, log scale)")
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.03, 1), frameon=False)
    return figure


def cells_figure(scene: Scene) -> Figure:
    """Each level's anchors to scale, around one cell of its grid."""
    strides_px = _strides_px(scene)
    columns = max(len(strides_px), 3)
    figure = Figure((WIDTH_INCHES, len(scene.sets) * (WIDTH_INCHES / columns + 0.35)))
    figure.subplots_adjust(0.01, 0.01, 0.99, 0.99, 0.06, 0)
    for column, stride_px in enumerate(strides_px):
        rows = [all_anchors([one for one in s.levels if one.stride_px == stride_px]) for s in scene.sets]
        colour = _colour(strides_px, stride_px)
        half_px = 0.55 * max(2 * stride_px, *(side for row in rows for pair in row for side in pair))
        for number, (each, anchors_px) in enumerate(zip(scene.sets, rows)):
            axes = figure.add_subplot(len(rows), columns, number * columns + column + 1, anchor="S")
            axes.set_aspect("equal")
            axes.set(xlim=(-half_px, half_px), ylim=(-half_px, half_px), xticks=[], yticks=[])
            axes.set_title(f"{each.name}, stride {stride_px:.4g}" if stride_px else each.name, fontsize=9)
            axes.add_artist(Rectangle((-stride_px / 2,) * 2, stride_px, stride_px, color="#c8c8c8"))
            for w, h in anchors_px:
                axes.add_artist(Rectangle((-w / 2, -h / 2), w, h, fill=False, edgecolor=colour))
    return figure


def quality_figure(scene: Scene) -> Figure:
    """How well the boxes are matched, and which level takes them."""
    figure = Figure((WIDTH_INCHES, 3))
    figure.subplots_adjust(0.08, 0.17, 0.98, 0.9, 0.25)
    measured = [each for each in scene.sets if each.measure]
    quality = figure.add_subplot(1, 2 if measured else 1, 1)
    quality.set(xlabel="IoU with the best anchor", ylabel="% of boxes")
    quality.set(title="Match quality (right is better)", xlim=(0, 1))
    for each in scene.sets:
        wh_px = each.wh_px[:, :: each.wh_px.shape[1] // MOST_BOXES + 1]
        iou = iou_table(flatten(each.levels)[0], wh_px).max(axis=0)
        counts, edges = np.histogram(iou.clip(0, 1), 20, (0, 1))
        colour = _age_colour(scene, each)
        quality.stairs(100 * counts / len(iou), edges, fill=True, alpha=0.6, color=colour, label=each.name)
    quality.legend(frameon=False)
    if measured:
        strides_px = _strides_px(scene)
        bars = figure.add_subplot(1, 2, 2, title="Boxes per level", xlabel="stride")
        bars.set(xticks=range(len(strides_px)), xticklabels=[f"{stride:.4g}" for stride in strides_px])
        for shift, each in zip((-0.2, 0.2), measured):
            places = [strides_px.index(level.stride_px) + shift for level in each.levels]
            heights = each.measure.boxes_per_level if each.measure else 0
            bars.bar(places, heights, 0.4, color=_age_colour(scene, each))
    return figure


def inputs_figure(scene: Scene) -> Figure:
    """The boxes that each input serves, against its cost."""
    assert scene.coverage
    now, then = scene.coverage.present, scene.coverage.recommended
    figure = Figure((WIDTH_INCHES, 3.6))
    axes = figure.add_axes((0.08, 0.15, 0.9, 0.8), xlabel="compute, times the present", ylim=(-5, 115))
    axes.set(ylabel=f"% of boxes with {POLICY.small_px:g} px or more", yticks=range(0, 101, 20))
    marks = {id(now): ("now", "black"), id(then): ("recommended", NEW_COLOUR)}
    for number, each in enumerate(sorted((now, *scene.coverage.options), key=lambda each: each.option.cost)):
        label, colour = marks.get(id(each), ("", OLD_COLOUR))
        point = each.option.cost, 100 * (1 - each.small_share - each.large_share)
        axes.plot(*point, "o", color=colour, markersize=10 if label else 6, label=label)
        offset = (0, -15 if number % 2 else 9)
        axes.annotate(
            name(each.option, now.option), point, offset, "data", "offset points", ha="center", size=8
        )
    axes.margins(x=0.15)
    axes.legend(frameon=False)
    return figure


def elbow_figure(scene: Scene) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.4))
    axes = figure.add_axes((0.08, 0.15, 0.9, 0.8), xlabel="number of anchors, k", ylabel="mean IoU")
    axes.plot(list(scene.iou_by_k), list(scene.iou_by_k.values()), "o-", color=NEW_COLOUR)
    suggested_k = sum(len(level.anchors_px) for level in scene.sets[-1].levels)
    axes.axvline(suggested_k, color=OLD_COLOUR, linestyle=":", label="suggested")
    axes.set_xticks(list(scene.iou_by_k))
    axes.legend(frameon=False)
    return figure


def _strides_px(scene: Scene) -> list[float]:
    return sorted({level.stride_px for each in scene.sets for level in each.levels})


def _colour(strides_px: list[float], stride_px: float) -> str:
    return LEVEL_COLOURS[strides_px.index(stride_px) % len(LEVEL_COLOURS)]


def _age_colour(scene: Scene, each: AnchorSet) -> str:
    return NEW_COLOUR if each is scene.sets[-1] else OLD_COLOUR


def _marker(*, is_new: bool) -> dict[str, Any]:
    if is_new:
        return {"linestyle": "", "marker": "o", "markersize": 8, "markeredgecolor": "white"}
    return {"linestyle": "", "marker": "o", "markersize": 13, "fillstyle": "none", "markeredgewidth": 1.8}
