"""What differs from the commit where this work left a git revision."""

from __future__ import annotations

import io
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from anchor_adapters.files import from_bytes, real, relative, whole_path
from anchor_core import AnchorError


class Changes:
    """Paths here are whole ones."""

    def __init__(self, base: str, *, with_untracked: bool) -> None:
        self.top = real(_line("rev-parse", "--show-toplevel"))
        self._commit = _merge_base(base)
        self.tracked = self._files("ls-files", "-z")
        self.untracked = (
            self._files("ls-files", "-z", "-o", "--exclude-standard") if with_untracked else set()
        )
        self.changed = self._files("diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        self._existing = self._files("ls-tree", "-r", "--name-only", "-z", self._commit)
        self.changed |= self.untracked
        # Each rename is a status, the old name and the new one.
        words = self._words("diff", "--name-status", "-M", "--diff-filter=R", "-z", self._commit, "--")
        self._renamed = {self.top / new: self.top / old for old, new in zip(words[1::3], words[2::3])}
        self.texts: dict[Path, str] = {}  # what the changed files held then, of those that were recalled

    def name_of(self, path: Path) -> Path | None:
        """What the file was called then, if it was there."""
        for name in (whole_path(path), real(path)):
            if name in self._renamed:
                return relative(self._renamed[name])
            if name in self._existing:
                return path
        return None

    def recall(self, paths: Iterable[Path]) -> None:
        """A link held the text of the file that it led to."""
        wanted = [p for p in paths if p in self.changed and p in self._existing and p not in self.texts]
        wanted = [path for path in wanted if "\n" not in str(path)]
        lines = "".join(f"{self._commit}:{path.relative_to(self.top).as_posix()}\n" for path in wanted)
        answers = io.BytesIO(_git("cat-file", "--batch", "--follow-symlinks", given=lines) if wanted else b"")
        for path in wanted:
            *_, kind, size = answers.readline().split()
            content = answers.read(int(size) + 1)[:-1] if size.isdigit() else b""
            self.texts[path] = from_bytes(content) if kind == b"blob" else ""

    def _files(self, *arguments: str) -> set[Path]:
        return {self.top / name for name in self._words(*arguments) if name}

    def _words(self, *arguments: str) -> list[str]:
        return os.fsdecode(_git("-C", str(self.top), *arguments)).split("\0")


def _merge_base(name: str) -> str:
    try:
        commit = _line("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except AnchorError as error:
        if name == "HEAD":
            return _line("hash-object", "-t", "tree", "--stdin")  # before the first commit
        raise AnchorError(f"{name} is no git revision here: give --base a branch or a commit") from error
    try:
        return _line("merge-base", commit, "HEAD")
    except AnchorError as error:
        raise AnchorError(
            f"{name} and HEAD have no commit in common here: in a shallow clone, run `git fetch --unshallow`"
        ) from error


def _line(*arguments: str) -> str:
    return os.fsdecode(_git(*arguments)).rstrip("\n")


def _git(*arguments: str, given: str = "") -> bytes:
    done = subprocess.run(["git", *arguments], input=os.fsencode(given), capture_output=True, check=False)
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().partition("\n")[0]
        raise AnchorError(f"--base needs a git revision here: {cause}")
    return done.stdout
