"""The functions that take configs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Union

from anchor_adapters.files import PathLike, Paths, as_paths, peek
from anchor_adapters.framework import NO_HOOK, Editable, Model, Scripted, SetInTraining, Settings, Size
from anchor_adapters.registry import (
    differ_in_comments_alone,
    is_checkpoint,
    open_model,
    open_object,
    read_checkpoint,
)
from anchor_core import AnchorError, Level, Mode, Recipe
from anchor_core.anchors.presets import PRESETS
from anchor_core.errors import BadOption, NotAConfig
from anchor_core.fitting.search import Algorithm, Assign
from anchor_plugin.judging import judge, training_data
from anchor_plugin.options import (
    checked,
    checked_with_objects,
    file_errors,
    pick,
    refuse_idle,
    require_recipe,
)
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.render.sentences import NO_FILE, SET_IN_TRAINING, TRAINED_OTHERWISE
from anchor_plugin.results import Advice, Review, Verdict, Written
from anchor_plugin.reviewing.compare import Data, compare, compare_with_checkpoint, excused
from anchor_plugin.reviewing.gate import Gate
from anchor_plugin.reviewing.versions import Version, open_both
from anchor_plugin.writing import Destination, write

Held = Any  # an object in the user's script, of a framework that may not be installed
Config = Union[PathLike, Held]


@checked_with_objects
@file_errors()
def show(
    config: Config | None = None,
    *,
    preset: str | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
) -> tuple[Level, ...]:
    """The anchors of a config or a checkpoint, or of a `preset`, finest level first, in input pixels.

    A config whose anchors training replaces is refused: give its checkpoint.
    `strides`, `generator` and `cfg_options` are as in `check`.
    """
    settings = pick(Settings, locals())
    if (config is None) == (preset is None):
        raise BadOption("give a config, or --preset and a name")
    if config is None or (_is_path(config) and is_checkpoint(Path(config))):
        refuse_idle(settings, (), "presets and checkpoints")
        return PRESETS[preset] if preset else read_checkpoint(Path(config or "")).levels
    model = open_with(config, settings)
    if not model.anchors:
        raise AnchorError(f"{model.path} is anchor-free: it has no anchors to show")
    if model.restores_anchors or model.has_placeholders:
        raise SetInTraining(SET_IN_TRAINING.format(model.path), model.anchors.levels)
    for weights in model.later_weights():
        if _disagrees(model, weights):
            raise SetInTraining(TRAINED_OTHERWISE.format(model.path, weights), model.anchors.levels)
    return model.anchors.levels


def _disagrees(model: Model, weights: Path) -> bool:
    with suppress(AnchorError):  # the trainer may be writing it
        return compare_with_checkpoint(model, weights).failed
    return False


@checked_with_objects
@file_errors()
def check(
    config: Config,
    *,
    data: Paths | Held = (),
    force: bool = False,
    k: int | None = None,
    num_scales: int | None = None,
    num_ratios: int | None = None,
    algorithm: Algorithm = "search",
    assign: Assign = "stride",
    seed: int = 0,
    include_ignored: bool = False,
    resize: Mode | None = None,
    imgsz: Size | None = None,
    hyp: PathLike | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
    skip_transform: Sequence[str] = (),
) -> Verdict | Advice:
    """Keep or change, and why. Writes nothing. An anchor-free model gets `Advice` on its input size.

    Args:
        config: A Darknet, MMDetection or Detectron2 config, a model YAML, or the name of a stock one.
            Or a built torchvision model, or a Detectron2 `cfg`.
        data: Datasets to pool, in place of the config's own. For torchvision, also a torch `Dataset`.
        force: Take the best fit even when the verdict is keep.
        k: Another total number of width,height pairs.
        num_scales: Another number of scales, for a generator of scales and ratios.
        num_ratios: Another number of ratios.
        algorithm: "kmeans" is the textbook recipe.
        assign: Pairs go to heads in the present counts, in counts by "size", or in equal shares by "area".
        seed: For the search.
        include_ignored: Count difficult, crowd and ignored boxes.
        resize: Darknet: "letterbox", as pjreddie's fork does, or "stretch".
        imgsz: The input size to judge at, as the long side or as (width, height). The default is the
            config's own. For a model YAML that is the size in its comment, or else 640.
        hyp: Model YAML: YOLOv5's hyperparameter file.
        strides: The heads' strides, where the model has layers or a backbone that we do not know.
        generator: MMDetection: which of several anchor generators, by its key or a part of that.
        cfg_options: MMDetection, Detectron2: "key=value" overrides, as in training.
        skip_transform: MMDetection, Detectron2: transforms that leave box sizes alone.
    """
    keywords = locals()
    return _judge(_open(keywords).for_advice(), keywords)


@checked_with_objects
@file_errors()
def diff(
    config: Config,
    *,
    data: Paths | Held = (),
    force: bool = False,
    k: int | None = None,
    num_scales: int | None = None,
    num_ratios: int | None = None,
    algorithm: Algorithm = "search",
    assign: Assign = "stride",
    seed: int = 0,
    include_ignored: bool = False,
    resize: Mode | None = None,
    imgsz: Size | None = None,
    hyp: PathLike | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
    skip_transform: Sequence[str] = (),
) -> Verdict | Advice:
    """The verdict, with the edit as a unified diff or, where there is no file, as lines of Python.

    Writes nothing. The keywords are those of `check`.
    """
    keywords = locals()
    model = _open(keywords)
    if isinstance(model, Scripted):
        result = _judge(model, keywords)
        if isinstance(result, Verdict) and result.change:
            return replace(result, diff=model.code_for(result.proposal.fitted))
        return result
    if not isinstance(model, Editable):
        return _judge(model, keywords)
    resized, result = model.resized(), _judge(model, keywords)
    if not isinstance(result, Verdict) or result.is_unlearnable:
        return result
    text = model.edit(result.proposal.fitted) if result.change else resized
    return replace(result, diff=unified_diff(model.path, model.text, text))


@checked_with_objects
@file_errors()
def patch(
    config: Config,
    *,
    output: PathLike | None = None,
    in_place: bool = False,
    data: Paths | Held = (),
    force: bool = False,
    k: int | None = None,
    num_scales: int | None = None,
    num_ratios: int | None = None,
    algorithm: Algorithm = "search",
    assign: Assign = "stride",
    seed: int = 0,
    include_ignored: bool = False,
    resize: Mode | None = None,
    imgsz: Size | None = None,
    hyp: PathLike | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
    skip_transform: Sequence[str] = (),
) -> Verdict | Advice:
    """Make the edit if the verdict is change, keeping the old file beside it. An object is changed in place.

    `output` is another place to write, and `in_place` edits even a config that has trained weights.
    The other keywords are those of `check`.
    """
    keywords = locals()
    model = _open(keywords)
    if isinstance(model, Scripted):
        return _patch_object(model, keywords)
    if not isinstance(model, Editable):
        return _judge(model, keywords)
    resized, destination, result = model.resized(), Destination(model, output), _judge(model, keywords)
    if not isinstance(result, Verdict):
        return result
    if result.change:
        edit = destination.write(
            partial(model.edit, result.proposal.fitted), as_paths(data), in_place=in_place
        )
    elif resized != model.text and not result.is_unlearnable:
        edit = destination.write_same_anchors(lambda elsewhere: resized)
    else:
        return replace(result, unwritten=Path(output) if output else None)
    return replace(result, diff=edit.diff, edit=edit, next_step=model.next_step(edit.path, result.datasets))


def _patch_object(model: Scripted, keywords: Mapping[str, Any]) -> Verdict | Advice:
    if _is_path(keywords["config"]):
        raise AnchorError(NO_FILE.format(model.path))
    if keywords["output"]:
        raise BadOption("output does not apply to an object, which is changed in place: leave it out")
    model.require_own_size()
    result = _judge(model, keywords)
    if not isinstance(result, Verdict):
        return result
    anchors = result.proposal.fitted if result.change else result.proposal.present
    if not keywords["in_place"]:
        model.refuse_weights(anchors)
    if result.change:
        result = replace(result, diff=model.code_for(anchors), is_set=True, next_step=model.how_to_predict())
        model.set_anchors(anchors)
    for path, text in model.records().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, text)
    return result


@checked
@file_errors()
def hook(config: PathLike, *, output: PathLike | None = None) -> Written:
    """Add the training hook to an MMDetection config, or to a child of it at `output`."""
    model = open_model(Path(config), Settings())
    if not isinstance(model, Editable):
        raise AnchorError(NO_HOOK)
    # Earlier checkpoints hold no record, so they keep the config's anchors and stay right.
    return Destination(model, output).write_same_anchors(model.with_hook)


def open_with(config: Config, settings: Settings) -> Model:
    """A model that takes every setting that was given."""
    model = open_model(Path(config), settings) if _is_path(config) else open_object(config, settings)
    refuse_idle(settings, model.takes, model.kind)
    return model


def _is_path(config: Config) -> bool:
    return isinstance(config, (str, os.PathLike))


def _open(keywords: Mapping[str, Any]) -> Model:
    return open_with(keywords["config"], pick(Settings, keywords))


def _judge(model: Model, keywords: Mapping[str, Any]) -> Verdict | Advice:
    recipe = pick(Recipe, keywords)
    if model.anchors:
        require_recipe(recipe, model.anchors)
    else:
        refuse_idle(recipe, (), model.kind)
    datasets = training_data(model, keywords["data"], keywords["include_ignored"], recipe)
    return judge(model, datasets, recipe, force=keywords["force"])


@checked
@file_errors()
def review(
    old: PathLike,
    new: PathLike,
    *,
    data: Paths = (),
    resize: Mode | None = None,
    imgsz: Size | None = None,
    hyp: PathLike | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
    skip_transform: Sequence[str] = (),
) -> Review:
    """What changed from `old` to `new`. If one is a checkpoint, whether the other agrees with it.

    The keywords are as in `check`.
    """
    settings, (first, second) = pick(Settings, locals()), sorted([Path(old), Path(new)], key=is_checkpoint)
    if is_checkpoint(second):
        refuse_idle(settings, ("strides", "cfg_options"), "a checkpoint")
        if data:
            raise BadOption("--data does not apply to a checkpoint: leave it out")
        return compare_with_checkpoint(open_with(first, settings), second)
    before, after = open_both(Version(first, settings), Version(second, settings))
    for error in (before.error, after.error):
        if isinstance(error, NotAConfig):
            raise error
    if models := [each.model for each in (after, before) if each.model]:
        takes = {name for model in models for name in model.takes}
        if all(model.holds_size and not model.fitted_px for model in models):
            takes -= {"imgsz"}
        refuse_idle(settings, takes, f"a review of {models[0].kind}")
    result = compare(str(second), before, after, Data(as_paths(data)))
    return excused(result) if result.failed and _is_comment_edit(first, second) else result


def _is_comment_edit(old: Path, new: Path) -> bool:
    if not (old.is_file() and new.is_file() and old.parent.samefile(new.parent)):  # which has their bases
        return False
    texts = peek(old), peek(new)
    return texts[0] != texts[1] and differ_in_comments_alone(new, *texts)


@checked
@file_errors()
def review_since(
    base: str,
    configs: Sequence[PathLike] = (),
    *,
    exclude: Sequence[PathLike] = (),
    pre_commit: bool = False,
    data: Paths = (),
    resize: Mode | None = None,
    imgsz: Size | None = None,
    hyp: PathLike | None = None,
    strides: Sequence[int] = (),
    generator: str | None = None,
    cfg_options: Sequence[str] = (),
    skip_transform: Sequence[str] = (),
) -> list[Review]:
    """Review `configs`, or every affected detector config, against where HEAD left the git revision `base`.

    `exclude` waives the files or folders that match these patterns. With `pre_commit`, `configs` are the
    files that it passes to a hook. The other keywords are as in `check`, each for the configs that take it.
    """
    settings = pick(Settings, locals())
    for path in [*as_paths(data), *as_paths(hyp or ())]:
        path.stat()  # a mistyped option is an error even while no config needs it
    return Gate(base, settings, as_paths(data), pre_commit=pre_commit).review(as_paths(configs), exclude)
