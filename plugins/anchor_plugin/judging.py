"""From a model and its data to a result. Every interface goes through here."""

from __future__ import annotations

from functools import partial
from typing import Any

from anchor_adapters.files import as_paths
from anchor_adapters.framework import Editable, Live, Model, Scripted
from anchor_adapters.labels.dataset import Dataset, ReadOptions, sound_boxes
from anchor_adapters.labels.typical import typical_image_px
from anchor_adapters.registry import read_datasets
from anchor_core import POLICY, AnchorError, Family, Finding, Recipe
from anchor_core.judging.coverage import cover
from anchor_core.judging.evaluate import NothingTrains, propose
from anchor_core.judging.sample import Sample
from anchor_plugin.drift import drift_notes
from anchor_plugin.options import is_held_dataset
from anchor_plugin.render.progress import Progress
from anchor_plugin.render.sentences import nothing_trains
from anchor_plugin.results import Advice, Verdict
from anchor_plugin.rivals import refuse_if_worse_for_rival


def judge(model: Model, datasets: list[Dataset], recipe: Recipe, *, force: bool = False) -> Verdict | Advice:
    sample, detector = Sample.of(sound_boxes(datasets)), model.detector
    advice = advise(model, datasets, sample)
    if detector is None:
        return advice
    try:
        proposal = propose(detector, sample, recipe, keep_slots=isinstance(model, (Live, Scripted)))
    except NothingTrains:
        raise AnchorError(nothing_trains(detector.resize)) from None
    if isinstance(model, (Editable, Scripted)) and proposal.changes_counts:
        model.require_form(proposal.fitted)
    decision = POLICY.decide(
        proposal,
        config_faults=model.faults(),
        present_faults=anchor_faults(model),
        fitted_faults=anchor_faults(model, proposal.fitted),
        has_placeholders=model.has_placeholders,
        size_change=model.grid.input_px / (model.fitted_px or model.grid.input_px),
        force=force,
    )
    if decision.change and model.rival:
        refuse_if_worse_for_rival(model, datasets, proposal.fitted)
    return Verdict(model.path, model.sizing, detector.resize, datasets, proposal, decision, advice)


def advise(model: Model, datasets: list[Dataset], sample: Sample) -> Advice:
    coverage = cover(model.network, sample, partial(typical_image_px, datasets))
    option = coverage.recommended and coverage.recommended.option
    return Advice(
        config=model.path,
        sizing=model.sizing,
        datasets=datasets,
        coverage=coverage,
        how=model.how_to_resize(option.input_wh_px) if option and not option.tile_px else "",
        notes=(*model.notes(datasets), *drift_notes(model, datasets, sample.boxes)),
        faults=() if model.detector else tuple(fault.message for fault in model.faults()),
        is_anchor_free=not model.detector,
        resize=model.network.resize,
        boxes=sample.boxes,
    )


def anchor_faults(model: Model, new: Family | None = None) -> list[Finding]:
    """Of `new` in this model, or of its own anchors."""
    anchors = new or (None if model.has_placeholders else model.anchors)
    if not anchors:
        return []
    found = POLICY.anchor_faults(anchors.levels, model.grid.input_px, in_cells=model.in_cells)
    return [*found, *model.anchor_faults(anchors)]


def training_data(model: Model, data: Any, include_ignored: bool, recipe: Recipe) -> list[Dataset]:
    """`data`, or else the model's own. Images are opened only if it needs their sizes."""
    options = ReadOptions(
        image_sizes=not model.detector or model.detector.resize.needs_image_sizes,
        include_ignored=include_ignored,
        progress=Progress(),
        label_folders=model.label_folders,
        samples_sizes=not recipe.is_textbook,  # which clusters every box
    )
    if is_held_dataset(data):
        return model.read_object(data, options)
    return read_datasets(as_paths(data), options) or model.read_data(options)
