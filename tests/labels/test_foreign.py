"""Formats that no trainer of ours reads."""

import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from anchor_adapters.labels.foreign import foreign_format
from support import blob, put, put_coco, put_image

CVAT = '<?xml version="1.0"?>\n<annotations>\n <version>1.1</version><image id="0"/></annotations>'
KITTI = "Car 0.0 0 -1.5 4.0 4.0 24.0 34.0 1.5 1.6 4.0 1.0 1.0 9.0 0.1\n"
VISDRONE = "4,4,20,30,1,2,0,0\n"
LABELME = json.dumps({"version": "5", "shapes": [{"label": "a", "points": [[1, 1], [9, 9]]}]})
SAMPLES = [
    ("CVAT", "annotations.xml", CVAT),
    ("LabelMe", "0.json", LABELME),
    ("LabelMe", "0.xml", "<annotation><object><polygon>\n<pt><x>1</x></pt></polygon></object></annotation>"),
    ("Label Studio", "export.json", '[{"annotations": [{"result": [{"type": "rectanglelabels"}]}]}]'),
    ("VIA", "via.json", '{"0.jpg1": {"regions": [{"shape_attributes": {"name": "rect"}}]}}'),
    ("Supervisely", "ann/0.jpg.json", '{"objects": [{"classTitle": "a"}]}'),
    ("Create ML", "a.json", '[{"image": "0.jpg", "annotations": [{"coordinates": {"x": 1}}]}]'),
    ("KITTI", "label_2/0.txt", KITTI),
    ("KITTI", "0.txt", KITTI),
    ("DOTA", "labelTxt/0.txt", "4 4 24 4 24 34 4 34 small-vehicle 0\n"),
    ("DOTA", "labelTxt/0.txt", "imagesource:GoogleEarth\ngsd:0.1\n"),
    ("VisDrone", "annotations/0.txt", VISDRONE),
    ("MOTChallenge", "gt/gt.txt", "1,1,912,484,97,109,0,7,1\n"),
    ("ICDAR", "gt_0.txt", "1,1,9,1,9,9,1,9,TOTAL: 9.00\n"),
    ("keras-yolo3", "train.txt", "set/0.jpg 1,2,30,40,0 5,6,70,80,1\n"),
    ("CSV", "boxes.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n0.jpg,64,64,a,4,4,24,34\n"),
    ("CSV", "boxes.csv", "0.jpg,4,4,24,34,a\n"),
    ("CSV", "boxes.csv", "sep=;\nBoxes of May\n\nimage;xmin;ymin;xmax;ymax\n0;4;4;24;34\n"),
]


@pytest.mark.parametrize("style", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(("tool", "name", "text"), SAMPLES)
def test_the_format_is_named_or_a_copy_is_read(run, tool, name, text, style):
    put_image("set/0.jpg")
    put("set/settings.json", '{"theme": "dark"}')
    file = put(f"set/{name}", style(text))
    for given_path in ("set", file):
        ran = run("fit", given_path, "-k", "1")
        assert ran.status == 2 and tool in ran.said and "none of our trainers reads" in ran.said
        assert "COCO" in ran.said
    put_coco(file.with_name("copy.json"), blob(20, 30, count=8))
    for given_path in ("set", file):
        ran = run("fit", given_path, "-k", "1")
        assert ran.status == 0 and "copy.json: 8 boxes" in ran.said and tool in ran.said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set/labels/0.txt", "0 .5 .5 .5 .5\n"),
        (
            "set/Annotations/0.xml",
            "<annotation><object><bndbox><xmin>0</xmin><ymin>0</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
            "</object></annotation>",
        ),
    ],
)
def test_a_yolo_or_voc_copy_is_read(run, name, text):
    put_image("set/images/0.jpg")
    put("set/annotations.xml", CVAT), put("set/images/0.json", LABELME), put("set/label_2/0.txt", KITTI)
    put(name, text)
    assert "1 boxes in 1 images" in run("fit", "set", "-k", "1").said


def test_a_list_that_leads_to_another_format(run):
    put_image("0.jpg")
    put("0.txt", KITTI)
    assert "0.txt:1: KITTI labels" in run("fit", put("list.txt", "0.jpg\n")).said


def test_coco_that_keeps_another_formats_fields_is_coco(run):
    path = put_coco("a.json", blob(20, 30, count=8))
    put(path, path.read_text().replace('"bbox"', '"shapes": [], "bbox"'))
    assert run("fit", path, "-k", "1").status == 0


@given(st.lists(st.floats(0, 2000), min_size=4, max_size=20), st.sampled_from([".", ","]))
def test_yolo_rows_are_never_taken_for_another_format(values, point):
    put("a.txt", f"3 {' '.join(map(str, values))}\n".replace(".", point))
    assert foreign_format("a.txt") is None


@pytest.mark.parametrize("raw", [VISDRONE, "some format | of our own\n"])
def test_missing_images_are_blamed_and_not_the_raw_labels(run, raw):
    for number in range(3):
        put(f"set/annotations/{number}.txt", raw)
        put(f"set/labels/{number}.txt", "0 .3 .3 .3 .4\n")
    assert f"{Path('set/labels/0.txt')}:1: image missing" in run("fit", "set", "-k", "1").said
