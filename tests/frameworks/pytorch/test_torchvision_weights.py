"""The anchors of a patched torchvision model, through training, saving and export."""

import copy
import json
import subprocess
import sys

import pytest

import anchor_plugin
from anchor_plugin import AnchorError
from frameworks.pytorch.tv import KINDS, coco_dataset, small, to_tensors
from support import ROOT, blob, module, put_coco

PREDICT = f"""
import sys, torch
sys.path.append({str(ROOT / "tests")!r})
from anchor_plugin.torchvision import restore
from frameworks.pytorch.tv import small
torch.set_num_threads(int(sys.argv[2]))
model = small(sys.argv[1])
restore(model, torch.load("weights.pth"))
torch.save(model.eval()([torch.load("image.pth")])[0]["boxes"], "boxes.pth")
"""


@pytest.fixture
def patched(drawn):
    def patched(kind):
        model = small(kind)
        verdict = anchor_plugin.patch(model, data=drawn / "train.json", force=True)
        assert verdict.change and "torchvision.restore" in verdict.text()
        return model

    return patched


def restore(*arguments):
    module("torchvision")
    return module("anchor_plugin.torchvision").restore(*arguments)


def train(model, drawn, steps=3):
    dataset = coco_dataset(drawn, to_tensors())
    optimizer = module("torch.optim").SGD(model.train().parameters(), 1e-4)
    for step in range(steps):
        loss = sum(model(*zip(dataset[2 * step], dataset[2 * step + 1])).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        assert loss.isfinite()
    return dataset[0][0].as_subclass(module("torch").Tensor)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_process_gets_the_same_boxes(kind, patched, drawn):
    torch, model = module("torch"), patched(kind)
    torch.save(image := train(model, drawn), "image.pth")
    torch.save(model.state_dict(), "weights.pth")
    boxes = model.eval()([image])[0]["boxes"]
    subprocess.run([sys.executable, "-c", PREDICT, kind, str(torch.get_num_threads())], check=True)
    assert len(boxes) and torch.equal(torch.load("boxes.pth"), boxes)
    assert anchor_plugin.show("weights.pth") == anchor_plugin.show(model)

    unaware = small(kind)
    with pytest.raises(RuntimeError, match=r"Unexpected key.*anchor_record"):
        unaware.load_state_dict(model.state_dict())
    assert not torch.equal(unaware.eval()([image])[0]["boxes"], boxes)
    assert torch.allclose(torch.jit.script(model)([image])[1][0]["boxes"], boxes, atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_onnx(kind, patched, drawn):
    torch, model = module("torch"), patched(kind)
    image = train(model, drawn, 1)
    torch.onnx.export(model.eval(), ([image],), "model.onnx", opset_version=11, dynamo=False)
    session = module("onnxruntime").InferenceSession("model.onnx")
    exported = torch.tensor(session.run(None, {session.get_inputs()[0].name: image.numpy()})[0])
    # Near-ties in score may come out in another order.
    gaps_px = torch.cdist(model([image])[0]["boxes"].double(), exported.double()).min(dim=1).values
    assert gaps_px.median() < 0.01


def test_ddp(drawn, tmp_path):
    torch, model = module("torch"), small("RetinaNet")
    torch.distributed.init_process_group("gloo", (tmp_path / "group").as_uri(), world_size=1, rank=0)
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(model)
        levels = anchor_plugin.patch(wrapped, data=drawn / "train.json", force=True).levels
        train(torch.nn.parallel.DistributedDataParallel(model), drawn, 1)
    finally:
        torch.distributed.destroy_process_group()
    restore(fresh := small("RetinaNet"), weights := wrapped.state_dict())
    assert anchor_plugin.show(fresh) == levels != anchor_plugin.show(small("RetinaNet"))
    assert all(key.startswith("module.") for key in weights)


def test_averaging_halving_and_pickling_keep_the_anchors(patched):
    torch, model = module("torch"), patched("RetinaNet")
    averaged = torch.optim.swa_utils.AveragedModel(
        model, avg_fn=lambda old, new, _: 0.9 * old + 0.1 * new, use_buffers=True
    )
    for _ in range(3):
        averaged.update_parameters(model)
    restore(
        fresh := small("RetinaNet"), {key: each.half() for key, each in averaged.module.state_dict().items()}
    )
    torch.save(copy.deepcopy(fresh), "whole.pth")
    assert anchor_plugin.show(torch.load("whole.pth", weights_only=False)) == anchor_plugin.show(model)


def test_loading_into_a_patched_model(patched):
    model, other = patched("RetinaNet"), small("RetinaNet")
    with pytest.raises(RuntimeError, match=r"Missing key.*anchor_record"):
        model.load_state_dict(other.state_dict())
    restore(other, other.state_dict())  # after a keep there is no record
    anchor_plugin.patch(other, data=put_coco("a.json", blob(30, 200)))
    model.load_state_dict(other.state_dict())
    assert anchor_plugin.show(model) == anchor_plugin.show(other) != anchor_plugin.show(patched("RetinaNet"))


def test_a_version_2_record_opens_and_others_are_refused(run):
    torch, model = module("torch"), small("FasterRCNN")
    arguments = {"sizes": [[20], [40], [80], [160], [320]], "aspect_ratios": [[0.25, 1, 4]] * 5}
    generator = {"type": "AnchorGenerator", "arguments": arguments, "strides": [4, 8, 16, 32, 64]}
    record = {"version": 2, "framework": "torchvision", "generator": generator}

    def weights(**changes):
        data = json.dumps({**record, **changes}).encode()
        return {**model.state_dict(), "rpn.anchor_generator.anchor_record": torch.tensor(list(data)).byte()}

    restore(model, weights())
    assert anchor_plugin.show(model)[0].anchors_px == ((40, 10), (20, 20), (10, 40))
    torch.save({"epoch": 3, "state_dict": weights()}, "run.pth")
    ran = run("review", "torchvision:fasterrcnn_resnet50_fpn", "run.pth")
    assert ran.status == 1 and "40x10" in ran.said
    for changes, words in (
        ({"version": 3}, "upgrade"),
        ({"version": 1}, "is for mmdet"),
        ({"generator": {**generator, "arguments": {}}}, "damaged"),
    ):
        with pytest.raises(AnchorError, match=words):
            restore(model, weights(**changes))
    with pytest.raises(AnchorError, match="as it was built for training"):
        restore(small("RetinaNet"), weights())
    with pytest.raises(AnchorError, match="give the weights themselves"):
        restore(model, {"model": weights()})
    with pytest.raises(AnchorError, match=r"is a str: give what torch\.load returns"):
        restore(model, "weights.pth")
