import json
import pickle
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import anchor_plugin
from support import blob, module, program, put

NAMES = ["<img src=x onerror=alert(1)>", "红细胞 & co"]


@pytest.fixture(autouse=True)
def darknet_example(example):
    example("darknet")


def test_the_report_opens_offline_and_shows_names_as_text(run):
    put("obj.names", "\n".join(NAMES))
    Path("small.cfg").rename("<b>网.cfg")
    assert run("patch", "<b>网.cfg", "--report", "r.html", "--worst-images", 2).status == 0
    with module("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(Path("r.html").absolute().as_uri())
        text, widths = (
            page.inner_text("body"),
            page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth)"),
        )
        browser.close()
    assert (complaints, [url for url in requests if not url.startswith("data:")]) == ([], [page.url])
    assert text.startswith("Change the anchors: ")
    assert all(
        words in text for words in (*NAMES, "+anchors = ", "anchor-plugin patch '<b>网.cfg' --report r.html")
    )
    assert len(widths) == 4 + 2 and all(widths)


@pytest.mark.parametrize(
    ("words", "pictures"),
    [
        (["check", "small.cfg"], 4),
        (["diff", "small.cfg"], 4),
        (["review", "small.cfg", "small.cfg"], 3),
        (["review", "small.cfg", "headless.cfg"], 2),
        (["fit", "obj.data", "--compare", "yolov3"], 3),
        (["fit", "obj.data", "-k", "2-4"], 4),
        (
            [
                "check",
                str(Path(__file__).parents[2] / "examples/anchor-free/model.yaml"),
                "--data",
                "obj.data",
            ],
            2,
        ),
    ],
)
def test_every_command_reports_and_shares_no_photograph_unasked(run, words, pictures):
    Path("headless.cfg").write_text(Path("small.cfg").read_text().replace("[yolo]", "[yolov]"))
    assert run(*words, "--report", "r.html", "--plot", "p.png").status in (0, 1)
    page = Path("r.html").read_text()
    assert (page.count("data:image/png"), page.count("image/jpeg")) == (pictures, 0)
    assert Image.open("p.png").width > 800


def test_svg_and_bad_targets(run, monkeypatch):
    run("check", "small.cfg", "--plot", "p.svg")
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")
    assert "ends in .html" in run("patch", "small.cfg", "--report", "small.cfg").err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "`report` extra" in run("patch", "small.cfg", "--report", "r.html").err
    assert not Path("small.cfg.bak").exists()


def test_the_elbow_is_at_the_number_of_clusters():
    sizes_px = np.vstack([blob(w, h, spread=0.03) for w, h in ((10, 10), (40, 15), (30, 90), (200, 200))])
    assert anchor_plugin.sweep(sizes_px, range(1, 10)).suggested_k == 4


def test_a_range_of_k_and_a_preset_beside_it(run):
    result = json.loads(run("fit", "obj.data", "-k", "3-6", "--compare", "yolov3", "--json").out)
    assert [point["k"] for point in result["curve"]] == [3, 4, 5, 6]
    assert len(result["anchors"]) == result["suggested_k"]
    assert result["compared"]["yolov3"] < 0.4 < 0.6 < result["mean_iou"]
    text = run("fit", "obj.data", "-k", "3-6", "--compare", "ssd300").out
    assert "suggested" in text and max(map(len, text.splitlines())) < 80


def test_export(run):
    assert run("show", "small.cfg", "--as", "list").out == (
        "anchors = 10,13,  16,30,  33,23,  30,61,  62,45,  59,119,  116,90,  156,198,  373,326\n"
        "masks = 0,1,2,  3,4,5,  6,7,8\nstrides = 8,  16,  32\n"
    )
    exported = json.loads(run("show", "small.cfg", "--as", "json").out)
    assert (exported["anchors"][8], exported["masks"][2], exported["strides"]) == (
        [373, 326],
        [6, 7, 8],
        [8, 16, 32],
    )
    assert "every size at every ratio" in run("show", "small.cfg", "--as", "torchvision").err


class Trap:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_checkpoint_cannot_run_code(run):
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"model": Trap()}))
    assert "not a YOLOv5 or MMDetection checkpoint" in run("show", "a.pt").err
    assert "or damaged" in run("show", put("b.pth", pickle.dumps(Trap()))).err
    assert not Path("ran").exists()
