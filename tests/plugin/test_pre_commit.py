"""Our hook, installed and run by pre-commit itself."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from gating import BROKEN_CFG, CFG, RCNN, commit
from support import ROOT, git, module, put


def test_staged_files_all_files_and_a_range(tmp_path, monkeypatch):
    module("pre_commit")
    project, clone = Path.cwd(), tmp_path / "clone"
    for name in ("core", "adapters", "plugins"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, clone)
    monkeypatch.chdir(clone)
    commit()
    git("tag", "v1")
    monkeypatch.chdir(project)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # pip's way to say that nothing is compiled
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def hook(*words):
        git("add", "-A")
        done = subprocess.run(
            [sys.executable, "-m", "pre_commit", "run", *words], capture_output=True, text=True
        )
        return done.returncode, " ".join(done.stdout.split())

    repository = {"repo": str(clone), "rev": "v1", "hooks": [{"id": "anchor-review"}]}
    put(".pre-commit-config.yaml", json.dumps({"repos": [repository]}))
    put("a.cfg", CFG), put("base.py", RCNN), put("child.py", "_base_ = 'base.py'\n")
    put("tool.py", "import os\nos.mkdir('ran')\n")
    commit()
    status, said = hook("--all-files")
    assert status == 0, said

    os.remove("base.py")
    status, said = hook()
    assert status == 1 and "Fault base.py: mmengine cannot load it" in said and "--exclude child.py" in said
    put("base.py", RCNN), put("a.cfg", BROKEN_CFG)
    status, said = hook()
    assert status == 1 and "needs filters=21" in said

    put("a.cfg", CFG.replace("6,7,8", "6,7,7"))  # this would train, so only blaming the right edit fails it
    commit()
    put("tool.py", "import os\nos.mkdir('ran')\nx = 1\n")
    assert hook()[0] == 0
    commit()
    for words in (["--all-files"], ["--from-ref", "HEAD~2", "--to-ref", "HEAD"]):
        status, said = hook(*words)
        assert status == 1 and "no mask has anchor 8" in said
    assert hook("--from-ref", "HEAD~1", "--to-ref", "HEAD")[0] == 0

    put("mine.py", "_base_ = 'mmdet::stock/base.py'\n")
    status, said = hook()
    assert status == 1 and "additional_dependencies: [mmengine-lite, packaging, mmdet]" in said
    assert not Path("ran").exists()
