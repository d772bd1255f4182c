"""`review`, as functions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchor_adapters.config import Config
from anchor_core.errors import AnchorError, NotAConfig
from anchor_plugin.reviewing.compare import compare, compare_with_checkpoint
from anchor_plugin.reviewing.result import Review
from anchor_plugin.sources import ConfigOptions, PathLike, Paths, file_errors, is_checkpoint, open_config

if TYPE_CHECKING:
    from anchor_adapters.ultralytics.anchor_free import AnchorFreeModel


@file_errors()
def review(old: PathLike, new: PathLike, *, data: Paths = (), **options: Any) -> Review:
    """What changed from `old` to `new`. If one is a checkpoint, whether the other agrees with it."""
    settings, (first, second) = ConfigOptions(**options), sorted([Path(old), Path(new)], key=is_checkpoint)
    if not is_checkpoint(second):
        for path in (first, second):
            if path.suffix != ".yaml":  # which may be a stock name
                path.stat()
        return compare(
            str(second), partial(open_config, first, settings), partial(open_config, second, settings), data
        )
    config = open_config(first, settings)
    if not isinstance(config, Config):
        raise AnchorError(f"{config.path} is anchor-free: it has no anchors to compare")
    return compare_with_checkpoint(config, second)


@file_errors()
def review_since(
    base: str, configs: Sequence[PathLike] = (), *, data: Paths = (), **options: Any
) -> list[Review]:
    """Review `configs`, or every detector config that is affected, against the git revision `base`."""
    from anchor_plugin.reviewing.changes import Revision, require_configs

    revision, settings, paths = Revision(base), ConfigOptions(**options), list(map(Path, configs))
    for path in paths:
        path.stat()
    require_configs(paths)
    then = revision.texts()

    def as_it_was(path: Path) -> Config | AnchorFreeModel | None:
        with suppress(NotAConfig):
            if old := revision.name_of(path):
                return open_config(old, settings, then)
        return None

    reviews = [
        compare(str(path), partial(as_it_was, path), partial(open_config, path, settings), data)
        for path in paths or revision.affected_configs()
    ]
    return [
        each for each in reviews if paths or [finding.kind for finding in each.findings] != ["no anchors"]
    ]
