"""The detector configs that differ from a git revision."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from anchor_adapters.files import MAX_CONFIG_BYTES, read_config, read_text, relative
from anchor_adapters.registry import FRAMEWORKS, frameworks_for
from anchor_core import AnchorError


class Revision:
    def __init__(self, name: str) -> None:
        self._top = Path(_git("rev-parse", "--show-toplevel").rstrip("\n"))
        try:
            self._commit = _git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except AnchorError as error:
            if name != "HEAD":
                raise AnchorError(
                    f"{name} is no git revision here: give --base a branch or a commit"
                ) from error
            self._commit = _git("hash-object", "-t", "tree", os.devnull).strip()  # before the first commit
        self.changed = self._files("diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        self._existing = self._files("ls-tree", "-r", "--name-only", "-z", self._commit)
        # Each rename is a status, the old name and the new one.
        words = self._words("diff", "--name-status", "-M", "--diff-filter=R", "-z", self._commit, "--")
        self._renamed = {self._top / new: self._top / old for old, new in zip(words[1::3], words[2::3])}

    def name_of(self, path: Path) -> Path | None:
        """What the file was called then, if it was there."""
        old = self._renamed.get(path.resolve(), path.resolve())
        return (path if old == path.resolve() else relative(old)) if old in self._existing else None

    def texts(self) -> dict[Path, str]:
        """What the changed files held then."""
        names = {path: path.relative_to(self._top).as_posix() for path in self.changed & self._existing}
        return {path: _git("show", f"{self._commit}:{name}") for path, name in names.items()}

    def affected_configs(self) -> list[Path]:
        """Changed configs, and those that take their anchors from a changed file."""
        suffixes = {path.suffix for path in self.changed}
        candidates = self.changed | {p for p in self._files("ls-files", "-z") if p.suffix in suffixes}
        return [relative(path) for path in sorted(candidates) if self._is_affected(path)]

    def _is_affected(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
            return False
        text = read_text(path)
        owners = [framework for framework in frameworks_for(path) if framework.recognises(path, text)]
        return any(framework.sources(path) & self.changed for framework in owners)

    def _files(self, *arguments: str) -> set[Path]:
        suffixes = tuple({suffix for entry in FRAMEWORKS for suffix in entry.config_suffixes} - {".pt"})
        return {self._top / name for name in self._words(*arguments) if name.lower().endswith(suffixes)}

    def _words(self, *arguments: str) -> list[str]:
        return _git("-C", str(self._top), *arguments).split("\0")


def require_configs(paths: Sequence[Path]) -> None:
    for path in filter(Path.is_file, paths):
        if any(
            each.runs_configs and not each.recognises(path, read_config(path))
            for each in frameworks_for(path)
        ):
            raise AnchorError(f"{path} does not look like a config, so it was not run")


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, check=False)
    if done.returncode:
        raise AnchorError(
            f"--base needs a git revision here: {os.fsdecode(done.stderr).strip().splitlines()[0]}"
        )
    return done.stdout.decode("utf-8", "surrogateescape")
