"""Reviewing a branch. What may be a detector config passes only if it was read."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from anchor_adapters.files import PathLike, Texts, as_path, peek, relative, standing_in, whole_path
from anchor_adapters.framework import Settings, UnknownAnchors
from anchor_adapters.registry import open_model, owner_of
from anchor_core import AnchorError, Finding
from anchor_core.errors import BadOption, NotAConfig
from anchor_plugin.render.reviews import WAIVER
from anchor_plugin.results import Review, Side
from anchor_plugin.reviewing.affected import Affected, Finder
from anchor_plugin.reviewing.changes import Changes
from anchor_plugin.reviewing.compare import Data, compare, excused
from anchor_plugin.reviewing.versions import Opened, Version, open_both


class Gate:
    def __init__(self, base: str, settings: Settings, data: Sequence[Path], *, pre_commit: bool) -> None:
        self._settings, self._data, self._pre_commit = settings, Data(data, runs_code=False), pre_commit
        self._changes = Changes(base, with_untracked=not pre_commit)
        self._finder = Finder(self._changes, settings, data)

    def review(self, paths: Sequence[Path], exclude: Sequence[PathLike]) -> list[Review]:
        """Of `paths`, or of every affected config. pre-commit's paths are any files, and add to those."""
        is_named = bool(paths) and not self._pre_commit
        found = map(self._finder.one, paths) if is_named else self._finder.all(paths)
        reviews = [
            self._review(each, is_named) for each in found if not self._is_excluded(each.path, exclude)
        ]
        return [each for each in reviews if is_named or each.failed or not _is_anchor_free(each)]

    def _review(self, config: Affected, is_named: bool) -> Review:
        path = config.path
        if is_named and not owner_of(path, peek(path)):
            open_model(path, Settings())  # to say what it is instead
        try:
            review = self._compare(config)
        except AnchorError as error:
            if isinstance(error, BadOption) or not config.is_comments_only:
                raise
            review = _unread(path, str(error))
        if config.is_comments_only:
            return excused(review)
        if review.failed and not review.new.levels:
            waiver = Finding("waiver", WAIVER.format(shlex.quote(path.as_posix())), is_fault=False)
            return replace(review, findings=(*review.findings, waiver))
        return review

    def _compare(self, config: Affected) -> Review:
        path = config.path
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return _unread(path, f"{path}: it cannot be opened")
        # With --all-files there is no edit to blame, so nothing is excused.
        name = self._changes.name_of(path) if config.is_changed or not self._pre_commit else None
        old, new = open_both(
            self._version(name, self._changes.texts) if name else None, self._version(path, {})
        )
        if isinstance(new.error, UnknownAnchors):
            return _unread(path, str(new.error))
        old = Opened() if isinstance(old.error, NotAConfig) else old
        return compare(str(path), old, new, replace(self._data, is_edited=config.has_other_data))

    def _version(self, path: Path, texts: Texts) -> Version:
        with standing_in(texts):
            text = peek(path)
        owner = owner_of(path, text)
        settings = owner.needed(path, text, self._settings) if owner else self._settings
        return Version(path, settings, texts, runs_code=False)

    def _is_excluded(self, path: Path, patterns: Sequence[PathLike]) -> bool:
        """By its own path or a folder's, from here, from the repository's top, or whole."""
        whole = whole_path(path)
        ways = [relative(whole), relative(whole, self._changes.top), whole]
        names = [name.as_posix() for way in ways for name in (way, *way.parents)]
        written = [as_path(os.fspath(pattern)).as_posix() for pattern in patterns if pattern]
        return any(name == each or fnmatchcase(name, each) for name in names for each in written)


def _unread(path: Path, cause: str) -> Review:
    return Review(str(path), Side(), Side(), (Finding("unreadable", cause),))


def _is_anchor_free(review: Review) -> bool:
    return [each.kind for each in review.findings] == ["no anchors"]
