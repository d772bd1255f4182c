"""torch Datasets as `data`."""

import pickle
import random
import shutil

import numpy as np
import pytest

import anchor_plugin
from anchor_plugin import AnchorError
from frameworks.pytorch.tv import coco_dataset, small, to_tensors
from support import module, put, sizes_px


def read(data):
    return anchor_plugin.check(small("RetinaNet"), data=data).datasets


class Items:
    def __init__(self, make, count=3):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, number):
        return self.make(number)


def item(boxes, labels=(1,)):
    return module("torch").zeros(3, 100, 200), {"boxes": boxes, "labels": labels}


def test_coco_is_read_without_images(drawn, tmp_path):
    shutil.copy(drawn / "train.json", tmp_path)
    utils, [expected] = module("torch.utils.data"), read(drawn / "train.json")
    plain = module("torchvision.datasets").CocoDetection(tmp_path, tmp_path / "train.json")
    wrapped = coco_dataset(tmp_path, to_tensors(module("torchvision.transforms.v2").RandomHorizontalFlip()))
    for data in (plain, wrapped, utils.DataLoader(wrapped)):
        [found] = read(data)
        assert sizes_px(found) == sizes_px(expected) and found.boxes.class_names == ("word", "line")
    [part] = read(utils.Subset(utils.Subset(wrapped, range(10, 30)), [0, 5]))
    assert sizes_px(part) == sizes_px(read(utils.Subset(plain, [10, 15]))[0]) and part.image_count == 2
    assert len(read(plain + wrapped)) == 2


def test_voc_is_read_without_images(tmp_path):
    box = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox>"
    size = "<size><width>200</width><height>100</height></size>"
    put(
        tmp_path / "VOCdevkit/VOC2012/Annotations/a.xml",
        f"<annotation>{size}<object><name>cat</name>{box}</object></annotation>",
    )
    put(tmp_path / "VOCdevkit/VOC2012/ImageSets/Main/train.txt", "a\n")
    assert sizes_px(*read(module("torchvision.datasets").VOCDetection(tmp_path))) == [(50, 20)]


def test_a_transform_that_changes_sizes_is_run(drawn):
    [found] = read(coco_dataset(drawn, to_tensors(module("torchvision.transforms.v2").Pad([320, 0]))))
    assert (found.boxes.image_wh_px.T == (1280, 480)).all()


def test_stored_labels_stand_in_where_items_have_no_boxes(drawn):
    resize = module("torchvision.transforms").Resize(100)
    [found] = read(module("torchvision.datasets").CocoDetection(drawn, drawn / "train.json", resize))
    assert len(found.boxes) == 320 and "without its transforms" in found.notes[0]


@pytest.mark.parametrize(
    ("form", "row"), [("XYXY", [10, 20, 70, 50]), ("XYWH", [10, 20, 60, 30]), ("CXCYWH", [40, 35, 60, 30])]
)
def test_box_formats(form, row):
    boxes = module("torchvision.tv_tensors").BoundingBoxes([row], format=form, canvas_size=(100, 200))
    [found] = read(Items(lambda _: item(boxes), 1))
    assert sizes_px(found) == [(60, 30)] and found.boxes.centre_share.T[0] == pytest.approx((0.2, 0.35))


def test_long_and_endless_datasets_are_sampled():
    class Endless(module("torch.utils.data").IterableDataset):
        def __iter__(self):
            while True:
                yield item([[0, 0, 60, 30]])

    for data in (Items(lambda _: item([[0, 0, 60, 30]]), 10**6), Endless()):
        [found] = read(data)
        assert found.image_count == 1000 and "a sample of 1,000" in found.notes[0]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda _: 3, r"Items\[0\] is not an image and a dict"),
        (lambda _: item([[1, 2, 3, 4, 5]]), "rotated"),
        (lambda _: item([[1, 2, 3, 4]], []), "1 boxes and 0 labels"),
        (lambda n: item([[0, 0, 9, 9 / (n - 1)]]), r"Items\[1\] could not be read \(ZeroDivisionError"),
        (lambda _: item([], []), "no boxes in 3 images"),
    ],
)
def test_bad_items(make, words):
    with pytest.raises(AnchorError, match=words):
        read(Items(make))


def test_random_state_mode_and_weights_stay(drawn):
    torch, model = module("torch"), small("RetinaNet").train().double()
    model.backbone.body.bn1.eval()

    def noisy(_):
        return item([[0, 0, 60 + 50 * random.random() + 50 * np.random.rand(), 8 + float(torch.rand(()))]])

    def state():
        weights = {key: each.tolist() for key, each in model.backbone.body.layer1.state_dict().items()}
        dice = pickle.dumps((random.getstate(), np.random.get_state())), torch.get_rng_state().tolist()
        return weights, dice, [each.training for each in model.modules()]

    before, levels = state(), anchor_plugin.check(model, data=Items(noisy, 200), force=True).levels
    assert state() == before
    random.seed(5), np.random.seed(5), torch.manual_seed(5)
    before, verdict = state(), anchor_plugin.patch(model, data=Items(noisy, 200), force=True)
    assert verdict.change and verdict.levels == levels and state() == before
