"""Input past a limit is refused by a process that has too little memory to take it in."""

import os
import subprocess
import sys
import zipfile

import pytest

from support import module, put

MEMORY_CAP_BYTES = 600 * 2**20
ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 10}]}}\n" for n in range(12))
ENTITIES = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
CASES = {
    "aliases.yaml": ("show", ALIASES, "200,000 values"),
    "merges.yaml": ("fit", MERGES, "200,000 values"),
    "loop.yaml": ("show", "head: &a [*a]", "200,000 values"),
    "deep.yaml": ("show", "head: " + "[" * 100_000, "nested too deeply"),
    "deep.json": ("fit", '{"info":' + "[" * 100_000, "expected COCO JSON"),
    "deep.py": ("show", "model = " + "[" * 100_000, "too many nested"),
    "entities.xml": ("fit", f"<!DOCTYPE a [{ENTITIES}]><annotation>&e12;</annotation>", "not VOC XML"),
    "one_entity.xml": (
        "fit",
        f'<!DOCTYPE a [<!ENTITY e "{"x" * 100_000}">]><annotation>{"&e;" * 100_000}</annotation>',
        "not VOC XML",
    ),
}


def refusal(*arguments):
    resource = module("resource")
    done = subprocess.run(
        [sys.executable, "-m", "anchor_plugin", *map(str, arguments)],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("name", CASES)
def test_bombs_and_deep_nesting(name):
    command, text, cause = CASES[name]
    assert cause in refusal(command, put(name, text))


@pytest.mark.parametrize("name", ["a.cfg", "a.yaml", "a.py", "a.data"])
def test_a_huge_config(name):
    os.truncate(put(name), 4 * 2**30)
    assert "too large" in refusal("fit" if name == "a.data" else "show", name)


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a.xml", "labels/a.txt"])
def test_a_label_file_larger_than_memory(name):
    os.truncate(put(name), 4 * 2**30)
    assert "memory" in refusal("fit", name.split("/")[0], "--resize", "stretch")


PICKLES = {
    "one class, often": b"ca\nb\n" * 2_000_000,
    "many classes": b"".join(b"ca\nb%d\n" % number for number in range(100_000)),
    "many sets": b"\x8f" * 20_000_000,
    "long values": (b"B" + (2**17).to_bytes(4, "little") + bytes(2**17)) * 300,
    "a huge length": b"\x96" + (2**32).to_bytes(8, "little"),
    "a call with many arguments": b"ca\nb\nq\x00(" + b"N" * 100_000 + b"tq\x01" + b"h\x00h\x01R" * 100_000,
}


def checkpoint(pickled):
    with zipfile.ZipFile("a.pth", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a/data.pkl", b"\x80\x02" + pickled + b".")
    return "a.pth"


@pytest.mark.parametrize("name", PICKLES)
def test_a_checkpoint_that_would_fill_memory(name):
    assert "far more complex than a detector's" in refusal("show", checkpoint(PICKLES[name]))


def test_a_checkpoint_that_asks_for_a_huge_memo():
    assert "or it is damaged" in refusal("show", checkpoint(b"}r" + (2**20).to_bytes(4, "little")))


@pytest.mark.parametrize("pickled", [b"2\x86" * 200, b"\x85" * 200_000], ids=["shared parts", "deep"])
def test_a_checkpoint_with_a_key_that_cannot_be_hashed(pickled):
    assert "not a YOLOv5 or MMDetection checkpoint" in refusal("show", checkpoint(b"}N" + pickled + b"Ns"))
