"""The detector configs that a set of changes may have affected. Nothing is run to find them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anchor_adapters.files import Texts, legible, peek, relative, standing_in, whole_path, whole_paths
from anchor_adapters.framework import Framework, Settings
from anchor_adapters.registry import claimants, differ_in_comments_alone, frameworks_for, owner_of
from anchor_plugin.reviewing.changes import Changes
from anchor_plugin.writing import is_installed


class Affected(NamedTuple):
    path: Path
    is_changed: bool  # it, or a file that goes with it
    is_comments_only: bool
    has_other_data: bool


class Finder:
    def __init__(self, changes: Changes, settings: Settings, data: Sequence[Path]) -> None:
        self._changes, self._settings = changes, settings
        # An environment that git does not ignore is no part of the work.
        added = {path for path in changes.untracked if _is_usual(path) and not is_installed(path)}
        self._edited = added | set(filter(claimants, changes.changed - changes.untracked))
        usual = list(filter(_is_usual, self._edited))
        changes.recall(usual)
        given = [*data, *(folder / "data.yaml" for folder in data if folder.is_dir())]
        self._given_specs = {file for path in given for file in self._sources(path, Settings())}
        # The frameworks of which some dataset spec changed.
        self._spec_readers = set() if data else {each for path in usual for each in self._readers_of(path)}

    def all(self, also: Iterable[Path] = ()) -> Iterator[Affected]:
        """Those with a changed file, and those among `also`."""
        wanted = self._edited | set(map(whole_path, also))
        others = filter(_is_usual, self._changes.tracked if self._changes.changed else ())
        for whole in sorted(wanted.union(filter(self._may_depend_on_changes, others))):
            if self._is_config(path := relative(whole)):
                found = self.one(path)
                if whole in wanted or (found.is_changed and not found.is_comments_only):
                    yield found

    def one(self, path: Path) -> Affected:
        changes = self._changes
        specs = self._given_specs or self._specs(path, {}) | self._specs(path, changes.texts)
        changed = (specs | self._sources(path, self._settings)) & changes.changed
        changes.recall(changed)
        edited = {file for file in changed if not self._has_same_meaning(file)}
        return Affected(path, bool(changed), bool(changed) and not edited, bool(edited & specs))

    def _may_depend_on_changes(self, path: Path) -> bool:
        """Asked of every file, so it parses next to none."""
        files = self._given_specs | self._sources(path, self._settings)
        return bool(files & self._changes.changed or self._spec_readers.intersection(frameworks_for(path)))

    def _is_config(self, path: Path) -> bool:
        """Now or then, as an edit may have spoilt what we know it by. One that cannot be opened may be."""
        if not os.path.lexists(path) or os.path.isdir(path):
            return False
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return bool(frameworks_for(path))
        old = self._changes.name_of(path)
        return _has_anchors(path, {}) or bool(old and _has_anchors(old, self._changes.texts))

    @staticmethod
    def _sources(path: Path, settings: Settings) -> set[Path]:
        frameworks = frameworks_for(path) if os.access(path, os.R_OK) else []
        return {file for each in frameworks for file in each.sources(path, settings)} or whole_paths(path)

    def _readers_of(self, path: Path) -> list[Framework]:
        """The frameworks that take it for a dataset spec, now or then."""
        text = legible(self._changes.texts.get(path, "") + "\n" + _text(path))
        return [each for each in frameworks_for(path) if each.is_dataset_spec(path, text)]

    def _specs(self, path: Path, texts: Texts) -> set[Path]:
        with standing_in(texts):
            text = _text(path) if self._spec_readers else ""
            owner = owner_of(path, text)
            specs = owner.dataset_specs(path, legible(text)) if owner and owner in self._spec_readers else []
            return {name for spec in specs for name in whole_paths(spec)}

    def _has_same_meaning(self, file: Path) -> bool:
        old = self._changes.texts.get(file)
        return old is not None and os.path.isfile(file) and differ_in_comments_alone(file, old, _text(file))


def _is_usual(path: Path) -> bool:
    """By its name, for a config or a dataset spec."""
    return bool(claimants(path) and frameworks_for(path))


def _has_anchors(path: Path, texts: Texts) -> bool:
    with standing_in(texts):
        owner = owner_of(path, _text(path))
        return bool(owner and owner in claimants(path) and owner.may_have_anchors(path))


def _text(path: Path) -> str:
    try:
        return peek(path) if os.path.isfile(path) or not os.path.lexists(path) else ""
    except OSError:
        return ""
