"""The writer's own guards, with a fixed edit in place of a fit."""

import errno
import os
import sys
from pathlib import Path

import pytest

from anchor_adapters.framework import Settings
from anchor_adapters.registry import open_model
from anchor_plugin import AnchorError, writing
from anchor_plugin.results import Written
from gating import CFG, RCNN, YAML
from support import module, put

EDITED = CFG.replace("batch=2", "batch=4")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locks and owners")


def destination(output=None, config="a.cfg", text=CFG):
    return writing.Destination(open_model(put(config, text), Settings()), output)


def edited(elsewhere):
    return EDITED


def files():
    return {path.as_posix(): path.read_text() for path in Path().rglob("*") if path.is_file()}


def changed_lines(written):
    return [line for line in written.diff.splitlines()[2:] if line[0] in "+-"]


def test_backups_are_numbered_from_the_second():
    backups = [destination().write(edited).backup for _ in range(3)]
    assert backups == [Path("a.cfg.bak"), Path("a.cfg.bak2"), Path("a.cfg.bak3")]
    assert files() == {"a.cfg": EDITED, **dict.fromkeys(map(str, backups), CFG)}


def test_the_same_text_is_not_written_again():
    assert destination().write(lambda _: CFG) == Written(Path("a.cfg"), None, "", None, None)
    assert files() == {"a.cfg": CFG}


@pytest.mark.parametrize(
    ("output", "path", "elsewhere"),
    [
        (None, "a.cfg", None),
        ("link.cfg", "a.cfg", None),
        ("b.cfg", "b.cfg", Path("b.cfg")),
        ("out", "out/a.cfg", Path("out/a.cfg")),
    ],
)
def test_where_an_edit_goes(output, path, elsewhere):
    os.mkdir("out"), os.symlink("a.cfg", "link.cfg")
    asked = []
    written = destination(output).write(lambda place: asked.append(place) or EDITED)
    assert (written.path, written.spared, asked) == (Path(path), None, [elsewhere])
    assert Path(path).read_text() == EDITED and changed_lines(written) == ["-batch=2", "+batch=4"]


@pytest.mark.parametrize("output", ["out/", "out/b.cfg"])
def test_a_missing_folder_is_not_made(output):
    with pytest.raises(AnchorError, match=r"^out is not a folder"):
        destination(output).write(edited)
    assert os.listdir() == ["a.cfg"]


def test_a_child_config_is_all_new_lines():
    module("mmengine")
    child = destination("b.py", "a.py", RCNN).write(lambda _: "_base_ = 'a.py'\n")
    own = destination(None, "a.py", RCNN).write(lambda _: RCNN + "x = 1\n")
    assert (changed_lines(child), changed_lines(own)) == (["+_base_ = 'a.py'"], ["+x = 1"])


def test_a_sibling_is_reused_only_if_it_holds_this_edit():
    put("nets/a.weights"), put("nets/a_anchors.cfg", "another edit"), os.mkdir("nets/a_anchors2.cfg")
    for _ in range(2):
        written = destination(config="nets/a.cfg").write(edited)
        assert (written.path, written.backup) == (Path("nets/a_anchors3.cfg"), None)
        assert (written.spared, written.weights) == (Path("nets/a.cfg"), Path("nets/a.weights"))
    assert [files()[f"nets/a{end}.cfg"] for end in ("", "_anchors", "_anchors3")] == [
        CFG,
        "another edit",
        EDITED,
    ]


def test_a_configs_weights_stop_neither_a_copy_nor_an_edit_that_keeps_its_anchors():
    put("a.weights")
    assert destination("b.cfg").write(edited).path == Path("b.cfg")
    assert destination().write(edited, in_place=True).path == Path("a.cfg")
    assert destination().write_same_anchors(edited).path == Path("a.cfg")


def test_an_outputs_weights_stop_only_a_change_to_it():
    put("b.weights")
    assert destination("b.cfg").write(edited).backup is None  # it is new
    assert destination("b.cfg").write(edited).backup is None  # it holds this already
    with pytest.raises(AnchorError, match=r"b\.weights was trained with the anchors in b\.cfg"):
        destination("b.cfg").write_same_anchors(lambda _: CFG)
    put("b.cfg", CFG.replace("num=9", "num=8"))  # which does not open
    with pytest.raises(AnchorError, match=r"b\.weights was trained"):
        destination("b.cfg").write(edited)


@pytest.mark.parametrize(("name", "text"), [("b.yaml", YAML), ("b.cfg", "[metadata]"), ("b.TXT", "\n")])
def test_an_output_of_another_kind(name, text):
    with pytest.raises(AnchorError, match="is not one of the Darknet cfgs"):
        destination(put(name, text))


@pytest.mark.parametrize("folder", ["site-packages", "dist-packages"])
def test_nothing_is_written_inside_an_installed_package(folder):
    config = put(f"{folder}/a.cfg", CFG)
    put(f"{folder}/a.weights")
    written = destination(config=config).write(edited)
    assert (written.path, written.spared, written.weights) == (Path("a_anchors.cfg"), config, None)
    assert destination("b.cfg", config).write(edited).path == Path("b.cfg")
    with pytest.raises(AnchorError, match="is inside an installed package"):
        destination(f"{folder}/b.cfg").write(edited)


@posix_only
def test_the_systems_shared_files_count_as_installed():
    paths = [Path("/usr/share/darknet/a.cfg"), Path("/usr/src/a.cfg")]
    assert list(map(writing.is_installed, paths)) == [True, False]


def test_a_generated_file_keeps_a_backup_unless_told_not_to():
    long = "x" * 5000  # past the header that tells its kind
    assert writing.write(Path("a.html"), long) is None
    assert writing.write(Path("a.html"), b"second") == Path("a.html.bak")
    assert writing.write(Path("a.html"), "third", keep_old=False) is None
    assert files() == {"a.html": "third", "a.html.bak": long}


@pytest.mark.parametrize("output", [None, "b.cfg"])
def test_a_file_that_goes_or_comes_meanwhile(output):
    place = destination(output)
    os.rename("a.cfg", "b.cfg")
    with pytest.raises(AnchorError, match="changed while we were fitting"):
        place.write(edited)
    assert files() == {"b.cfg": CFG}


@pytest.mark.parametrize("batch", ["batch=1", "batch=3"])
def test_a_file_that_is_edited_meanwhile(batch):
    place = destination()
    theirs = put("a.cfg", CFG.replace("batch=2", batch)).read_text()
    with pytest.raises(AnchorError, match="changed while we were fitting"):
        place.write(edited)
    assert files() == {"a.cfg": theirs}


@pytest.mark.parametrize("name", ["a.cfg", "a.txt"])
def test_a_generated_file_does_not_follow_a_link_to_another_kind(name):
    os.symlink(put(name, "theirs"), "a.html")
    with pytest.raises(AnchorError, match="another kind"):
        writing.write(Path("a.html"), "ours")


@posix_only
def test_a_lock_stops_us_but_a_drive_without_locks_does_not(monkeypatch):
    import fcntl

    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    place = destination()
    with open("a.cfg") as other:
        fcntl.flock(other, fcntl.LOCK_SH)
        with pytest.raises(AnchorError, match="changed while we were fitting"):
            place.write(edited)
    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert place.write(edited).path.read_text() == EDITED


@posix_only
def test_the_mode_and_the_owner_stay():
    place = destination()
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown("a.cfg", *owner), os.chmod("a.cfg", 0o604)
    status = place.write(edited).path.stat()
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o604, *owner)
    os.chmod("a.cfg", 0o555)
    with pytest.raises(AnchorError, match="is read-only"):
        writing.write(Path("a.cfg"), CFG)


@pytest.mark.parametrize("denied", ["a.cfg", "here"])
def test_a_file_or_folder_of_another_users(monkeypatch, denied):
    """Root may write anywhere, so the system's answer is stood in for."""
    monkeypatch.setattr(os, "access", lambda path, _: path.name != denied)
    with pytest.raises(AnchorError, match="is read-only"):
        destination().write(edited)


@pytest.mark.parametrize(
    ("name", "problem"),
    [("a.jpg", r"ends in \.png or \.svg"), ("out/a.png", "out is not a folder"), ("b.PNG", "another kind")],
)
def test_a_plots_name_is_checked_before_any_work(name, problem):
    put("b.PNG", b"\x89PNG\0")
    with pytest.raises(AnchorError, match=problem):
        writing.require_drawable(name, writing.PLOT_SUFFIXES)


@pytest.mark.parametrize("absent", ["matplotlib", "jinja2"])
def test_drawing_needs_both_libraries(monkeypatch, absent):
    module("matplotlib"), module("jinja2")
    writing.require_drawable("a.htm", writing.REPORT_SUFFIXES)
    monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(AnchorError, match="`report` extra"):
        writing.require_drawable("a.html", writing.REPORT_SUFFIXES)
