import json
from pathlib import Path

import pytest

from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError
from support import put, put_image, sizes_px, skipped

SIZE = "<size><width>200</width><height>100</height></size>"
BOX = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>30</xmax><ymax>60</ymax></bndbox>"
XML = f"<annotation>{SIZE}\n<object><name>猫</name>{BOX}</object>\n</annotation>"


def read(path=".", **options):
    return read_labels(Path(path), ReadOptions(**options))


@pytest.mark.parametrize(
    "xml",
    [
        XML,
        "\ufeff" + XML.replace("\n", "\r\n"),
        '\n<?xml version="1.0"?>' + XML,
        ('<?xml version="1.0" encoding="GBK"?>' + XML).encode("gbk"),
        XML.encode("utf-16"),
        XML.replace(">10<", "> 10.0 <").replace(">30<", ">30,0<"),
        XML.replace(SIZE, ""),
        XML.replace(">200<", ">0<"),
        XML.replace("<name>", f"<part><name>paw</name>{BOX.replace('30', '12')}</part><name>"),
        XML.replace("xmin", "x").replace("xmax", "xmin").replace("<x>", "<xmax>").replace("</x>", "</xmax>"),
    ],
)
def test_voc_as_people_save_it(xml):
    put_image("JPEGImages/a.jpg")
    put("Annotations/a.xml", xml)
    assert (sizes_px(read()), read().boxes.class_names) == ([(20, 40)], ("猫",))


@pytest.mark.parametrize("suffix", ["PNG", "Jpg"])
def test_voc_finds_the_image_that_gives_a_missing_size(suffix):
    put_image(f"images/a.b.{suffix}")
    put("Annotations/a.b.xml", XML.replace(SIZE, ""))
    assert sizes_px(read()) == [(20, 40)]


def test_voc_difficult_and_broken_files():
    put("a.xml", XML.replace("</annotation>", f"<object><difficult>1</difficult>{BOX}</object></annotation>"))
    put("b.xml", XML[:-5])
    assert skipped(read()) == {
        "missing, or not VOC XML": (1, "./b.xml"),
        "difficult, crowd or ignored": (1, "./a.xml:3"),
    }
    assert len(read(include_ignored=True).boxes) == 2


def test_voc_reads_the_training_set_of_its_image_sets():
    put("VOC2007/Annotations/a.xml", XML)
    put("VOC2007/Annotations/b.xml", XML.replace("30", "90"))
    put("VOC2007/ImageSets/Main/train.txt", "a\r\n")
    put("VOC2007/ImageSets/Main/trainval.txt", "a\nb\n")
    assert sizes_px(read()) == [(20, 40)]
    assert sizes_px(read("VOC2007/ImageSets/Main/trainval.txt")) == [(20, 40), (80, 40)]


def coco(image=None, *annotations):
    first = {"image_id": 7, "category_id": 1, "bbox": [10, 20, 20, 40]}
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100, **(image or {})}],
            "annotations": [{**first, **annotation} for annotation in annotations or [{}]],
            "categories": [{"id": 0, "name": "parent"}, {"id": 1, "name": "cat"}],
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        coco(),
        "\ufeff" + coco(),
        coco({"id": "7"}),
        coco({"id": "a"}, {"image_id": "a", "category_id": "1"}),
        coco({"id": 10**30}, {"image_id": 10**30}),
        coco({"width": "200"}, {"bbox": ["10", "20", "20.0", "40"], "iscrowd": "0"}),
        coco({"width": None}, {"iscrowd": False, "segmentation": [[1, 2]]}),
        coco({}, {"area": float("nan"), "score": -float("inf")}),
    ],
)
def test_coco_as_people_save_it(text):
    put_image("a.jpg")
    boxes = read(put("a.json", text)).boxes
    assert sizes_px(read("a.json")) == [(20, 40)]
    assert boxes.class_names[boxes.class_index[0]] == "cat"


def test_coco_skips():
    put("a.json", coco({}, {}, {"iscrowd": 1, "bbox": [0, 0, 9, 9]}, {"image_id": 8}, {"bbox": []}))
    assert skipped(read()) == {
        "its image_id is not among the images": (1, "a.json: annotations[2]"),
        "difficult, crowd or ignored": (1, "a.json: annotations[1]"),
        "not a box": (1, "a.json: annotations[3]"),
    }
    assert sizes_px(read(include_ignored=True)) == [(9, 9), (20, 40)]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("", ""),
        ("[]", ""),
        ("{}", ""),
        (coco()[:-9], ""),
        ('{"x":' + "[" * 100_000, ""),
        (b"\xff\xfe{", ":1"),
    ],
    ids=range(6),
)
def test_not_coco(text, line):
    with pytest.raises(AnchorError, match=rf"a\.json{line}: .*expected COCO JSON"):
        read(put("a.json", text))


def test_malformed_json_is_named_with_its_line():
    with pytest.raises(AnchorError, match=r"a\.json:3: .*trailing comma"):
        read(put("a.json", '{\n"images": [],\n"annotations": [],}'))


def test_a_coco_folder_gives_its_training_instances():
    for name in ("instances_train2017", "instances_val2017", "captions_train2017"):
        put(f"annotations/{name}.json", coco())
    assert read().source == "annotations/instances_train2017.json"
    put("annotations/instances_train2014.json", coco())
    with pytest.raises(AnchorError, match="2 files could be the training set"):
        read()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side_px", [10_000, 14_000])  # past Pillow's warning, and past its refusal
@pytest.mark.parametrize("name", ["huge.xml", "huge.json"])
def test_a_huge_image_is_sized_from_its_header(name, side_px):
    put("huge.ppm", f"P5 {side_px} {side_px} 255 ")
    corners = "<xmin>0</xmin><ymin>0</ymin><xmax>700</xmax><ymax>1400</ymax>"
    put("huge.xml", f"<annotation><object><bndbox>{corners}</bndbox></object></annotation>")
    box = {"image_id": 0, "bbox": [0, 0, 700, 1400]}
    put("huge.json", json.dumps({"images": [{"id": 0, "file_name": "huge.ppm"}], "annotations": [box]}))
    assert sizes_px(read_labels(Path(name), ReadOptions())) == [(700, 1400)]
