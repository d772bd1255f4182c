"""Comparing two versions of a config, or a config with a checkpoint."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from anchor_adapters.checkpoints import HALF_PRECISION
from anchor_adapters.files import standing_in
from anchor_adapters.framework import Model
from anchor_adapters.labels.dataset import Dataset, ReadOptions, sound_boxes
from anchor_adapters.registry import read_checkpoint, read_datasets
from anchor_core import POLICY, AnchorError, Finding, Recipe, anchor_counts, same_anchors
from anchor_core.errors import NoAnchors
from anchor_core.judging.decision import Comparison
from anchor_plugin.judging import judge
from anchor_plugin.render.for_programs import unified_diff
from anchor_plugin.render.progress import Progress
from anchor_plugin.render.reviews import LOST_ANCHORS, NO_LONGER_JUDGED, ONLY_COMMENTS, OTHER_DATA
from anchor_plugin.results import Review, Side
from anchor_plugin.reviewing.fits import compare_fits
from anchor_plugin.reviewing.versions import Opened


@dataclass(frozen=True)
class Data:
    """What to judge on: these paths, or else the config's own."""

    paths: Sequence[Path] = ()
    runs_code: bool = True
    is_edited: bool = False  # its spec changed with the config
    known: dict[Hashable, list[Dataset]] = field(default_factory=dict)  # shared by a branch's configs

    def read(self, version: Opened, other: Opened) -> list[Dataset]:
        """The version's, with the images' sizes if either needs them."""
        assert version.model
        known = _judgeable(other)
        detectors = [version.model.detector, known.detector if known else None]
        needs_sizes = any(each.resize.needs_image_sizes for each in detectors if each)
        folders = version.model.label_folders
        options = ReadOptions(needs_sizes, False, Progress(), self.runs_code, folders, samples_sizes=True)
        source = None if version.texts else tuple(self.paths) or version.model.data_key()
        key = source and (source, needs_sizes, folders)
        with standing_in(version.texts):
            datasets = (
                self.known.get(key) or read_datasets(self.paths, options) or version.model.read_data(options)
            )
        if key:
            self.known[key] = datasets
        for dataset in datasets:
            dataset.require_sound()
        return datasets

    def read_earlier(self, old: Opened, new: Opened) -> list[Dataset]:
        with suppress(AnchorError, OSError):
            return self.read(old, new) if old.anchored else []
        return []

    def differs(self, old: Model, new: Model) -> bool:
        return self.is_edited or (not self.paths and old.data_settings != new.data_settings)


def compare(name: str, old: Opened, new: Opened, data: Data) -> Review:
    findings = POLICY.blame(new.findings, old.findings)
    before, after = Side(old.levels), Side(new.levels)
    if old.anchored and isinstance(new.error, NoAnchors):
        findings = [Finding("no anchors", LOST_ANCHORS.format(new.error))]
    if not new.anchored:
        return Review(name, before, after, tuple(findings))
    if old.anchored:
        counts = [", ".join(map(str, anchor_counts(side.levels))) for side in (before, after)]
        if counts[0] != counts[1]:
            findings.append(Finding("count", facts={"before": counts[0], "after": counts[1]}, is_fault=False))
        if not (old.anchored.has_placeholders or new.anchored.has_placeholders):
            findings += POLICY.edit_doubts(old.levels, new.levels)
    else:
        findings += [Finding("no old", facts={"cause": f.message}, is_fault=False) for f in old.findings]
    diff = unified_diff(new.anchored.path, old.anchored.text, new.anchored.text) if old.anchored else ""
    return _with_fits(Review(name, before, after, tuple(findings), diff), old, new, data)


def _with_fits(review: Review, old: Opened, new: Opened, data: Data) -> Review:
    old_model, new_model = _judgeable(old), _judgeable(new)
    is_other_data = bool(old_model and new_model and data.differs(old_model, new_model))
    try:
        datasets = data.read(new, old)
    except AnchorError as error:
        if data.paths:
            raise
        datasets = data.read_earlier(old, new)  # a config that was only moved is still judged on these
        if is_other_data or not (datasets and new_model):
            cause = str(error).splitlines()[0]
            words = NO_LONGER_JUDGED.format(cause) if datasets else cause
            return replace(
                review,
                old=replace(review.old, sizing=old_model.sizing if old_model else ""),
                new=replace(review.new, sizing=new_model.sizing if new_model else ""),
                findings=(*review.findings, Finding("no data", words, is_fault=bool(datasets))),
            )
    assert new_model
    before, after, judged, changes = compare_fits(old_model, new_model, sound_boxes(datasets))
    before = before if old_model else review.old
    review = replace(review, old=before, new=after, findings=(*review.findings, *changes), boxes=judged)
    if old_model and is_other_data and not review.failed and (earlier := data.read_earlier(old, new)):
        # Other boxes may score lower under any anchors, so a fall counts only if new ones would mend it.
        _, then, *_ = compare_fits(None, old_model, sound_boxes(earlier))
        assert new_model.detector and then.fit and after.fit
        scores = then.fit.score, after.fit.score
        has_fallen = POLICY.is_worse(Comparison(new_model.detector.rule, *scores, len(judged), ()))
        if has_fallen and judge(new_model, datasets, Recipe()).change:
            worse = Finding("worse", OTHER_DATA.format(*scores))
            return replace(review, findings=(*review.findings, worse))
    return review


def _judgeable(version: Opened) -> Model | None:
    """Its model, if it has anchors and we know its rule and its resize."""
    with suppress(AnchorError):
        return version.anchored if version.anchored and version.anchored.detector else None
    return None


def excused(review: Review) -> Review:
    """For an edit to comments alone."""
    if not review.failed:
        return review
    notes = [replace(each, is_fault=False) for each in review.findings]
    return replace(review, findings=(*notes, Finding("comments", ONLY_COMMENTS, is_fault=False)))


def compare_with_checkpoint(model: Model, checkpoint: Path) -> Review:
    if not model.anchors:
        raise AnchorError(f"{model.path} is anchor-free: it has no anchors to compare")
    levels, trained = model.anchors.levels, read_checkpoint(checkpoint)
    name = f"{model.path} (-) against {checkpoint} (+)"
    if same_anchors(levels, trained.levels, HALF_PRECISION):
        return Review(name, Side(levels), Side(levels), (Finding("agree", is_fault=False),))
    is_restored = trained.is_recorded and model.restores_anchors
    finding = Finding("restored", is_fault=False) if is_restored else Finding("disagree")
    return Review(name, Side(levels), Side(trained.levels), (finding,))
