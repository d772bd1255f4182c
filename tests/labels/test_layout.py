"""Folders that hold more than one thing."""

from pathlib import Path

import pytest

from anchor_adapters.labels.dataset import ReadOptions
from anchor_adapters.labels.formats import read_labels
from anchor_core.errors import AnchorError
from support import put, put_image, sizes_px

TEXT, TEXT_PX = "0 0.5 0.5 0.5 0.5\n", (100, 50)
BOX = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
XML = f"<annotation><object>{BOX}</object></annotation>"


def read(path="."):
    return read_labels(Path(path), ReadOptions())


def label(folder, numbers, suffix=".txt"):
    for number in numbers:
        put_image(f"{folder}/{number}.jpg")
        put(f"{folder}/{number}{suffix}", TEXT if suffix == ".txt" else XML)


@pytest.mark.parametrize("top", [".", "project"])
@pytest.mark.parametrize("name", ["data/train.txt", "autosplit_train.txt", "splits/train2017.txt"])
def test_a_training_list_tells_splits_that_share_a_folder(top, name):
    label(f"{top}/data/obj", range(20))
    put(f"{top}/{name}", "data/obj/0.jpg\ndata/obj/1.jpg\n")
    assert read(top).image_count == 2


def test_a_list_for_one_part_does_not_stand_for_the_folder():
    label("a", range(2))
    label("b", range(2, 5))
    put("a/train.txt", "a/0.jpg\na/1.jpg\n")
    assert read().image_count == 5


def test_image_sets_are_found_from_the_working_directory():
    label("voc/Annotations", range(3), ".xml")
    put("voc/ImageSets/Main/train.txt", "0\n")
    assert read().image_count == 1


def test_labels_outside_the_training_folders_are_named():
    label("a/train", range(2))
    label("b", [2, 3])
    assert read().notes == ("2 label files are for no training image (first: b/2.txt)",)
    label("b", [4])
    with pytest.raises(AnchorError, match="most labels lie outside"):
        read()


@pytest.mark.parametrize(("suffix", "other"), [(".txt", "1 .5 .5 .1 .1\n"), (".xml", XML.replace("9", "8"))])
def test_a_namesake_elsewhere_is_named_unless_it_is_a_copy(suffix, other):
    label("a/train", [0], suffix)
    label("b", [0], suffix)
    assert read().notes == ()
    put(f"b/0{suffix}", other)
    assert read().notes == (f"1 label files are for no training image (first: b/0{suffix})",)


def test_labels_left_over_from_deleted_images_are_only_noted():
    label("set", range(5))
    for number in range(4):
        Path(f"set/{number}.jpg").unlink()
    assert (read().image_count, read().notes[0][:13]) == (1, "4 label files")


def test_a_stray_file_of_one_format_does_not_hide_the_other():
    label("set", range(20), ".xml")
    label("set", [20])
    assert sizes_px(read()) == [(9, 9)] * 20
    assert "set/20.txt" in read().notes[0]
    label("set", range(19))
    assert sizes_px(read()) == [TEXT_PX] * 20


def test_a_folder_split_between_two_formats_is_refused():
    label("a", range(3), ".xml")
    label("b", range(3, 5))
    with pytest.raises(AnchorError, match="2 images have YOLO text, and 3 others have VOC XML"):
        read()
