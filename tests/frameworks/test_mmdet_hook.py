import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anchor_plugin
from anchor_adapters.framework import SetInTraining
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_core.anchors.levels import Level
from anchor_plugin import AnchorError
from frameworks.mm import FIVE, flat, head_of, load, runner, sizes_of, small_config, stock
from support import blob, module, put, put_coco

BY_EPOCH = {
    "train_cfg": {"_delete_": True, "type": "EpochBasedTrainLoop", "max_epochs": 2, "val_interval": 9},
    "train_dataloader.dataset.indices": 16,
    "train_dataloader.batch_size": 8,
    "default_hooks.checkpoint.by_epoch": True,
}


def hooked(name, data, **plan):
    config = small_config(name, data)
    anchor_plugin.hook(config)
    settings = "".join(f", {key}={value}" for key, value in plan.items())
    return put(config, config.read_text().replace("AnchorHook'", "AnchorHook'" + settings))


def starting(config):
    """The anchors in a hooked config, which `show` does not pass off as the trained ones."""
    with pytest.raises(SetInTraining) as refusal:
        anchor_plugin.show(config)
    return refusal.value.levels


def anchors(model):
    return sizes_of(head_of(model).prior_generator)


def fitted(work_dir="run", stem="anchors"):
    levels = json.loads(Path(work_dir, f"{stem}.json").read_text())["after"]["levels"]
    return pytest.approx(flat([Level(0, level["anchors"]) for level in levels]), abs=0.01)


def weights(model):
    return np.hstack([values.detach().numpy().ravel() for values in head_of(model).parameters()])


@pytest.mark.parametrize("name", FIVE)
def test_the_hook_trains_like_a_config_that_holds_its_anchors(drawn, name):
    config = hooked(name, drawn, force=True)
    with_hook = runner(config).train()
    assert anchors(with_hook) == fitted() != flat(starting(config))
    assert "+++ b/small.py" in Path("run/anchors.diff").read_text()
    dump = Path("run/small.py").read_text()
    assert "anchor_plugin" not in dump
    assert [path.read_text() for path in Path("run").glob("*/vis_data/config.py")] == [dump]
    assert np.array_equal(weights(with_hook), weights(runner("run/small.py", "second").train()))
    if name == "yolov5":  # it trains from a copy of the anchors, so see that they matter
        plain = runner(small_config(name, drawn, "plain.py"), "third").train()
        assert not np.array_equal(weights(with_hook), weights(plain))


@pytest.mark.parametrize("name", ["retinanet", "yolov5"])
def test_every_way_of_loading_a_checkpoint_gets_its_anchors(drawn, name):
    config, apis = hooked(name, drawn, force=True), module("mmdet.apis")
    runner(config).train()
    checkpoint, dump = "run/iter_2.pth", shutil.copy("run/small.py", "dump.py")
    for source in (str(config), dump):
        assert anchors(apis.init_detector(source, checkpoint, device="cpu")) == fitted()
    for source in (str(config), dump, None):
        scope = load(config).default_scope
        assert anchors(apis.DetInferencer(source, checkpoint, device="cpu", scope=scope).model) == fitted()
    tester = runner(config, load_from=checkpoint)
    tester.test()
    assert anchors(tester.model) == fitted() == flat(anchor_plugin.show("run/small.py"))


def test_tools_test_predicts_the_same_with_either_config_and_without_the_plugin(drawn):
    config = hooked("retinanet", drawn)
    runner(config).train()
    shutil.copy("run/small.py", "dump.py")
    put("blocked/anchor_plugin.py", "raise ImportError")
    script, found = stock("mmdet::../tools/test.py"), []
    for source, environment in ((config, {}), ("dump.py", {"PYTHONPATH": "blocked"})):
        words = [source, "run/iter_2.pth", "--cfg-options", "model.test_cfg.score_thr=0"]
        subprocess.run([sys.executable, script, *words], check=True, env={**os.environ, **environment})
        found.append(module("mmengine").load("results.pkl")[0]["pred_instances"]["bboxes"].numpy())
    assert len(found[0]) and np.array_equal(*found)


def test_resume_restores_and_load_from_judges_the_checkpoints_anchors(drawn):
    config = hooked("retinanet", drawn)
    runner(config).train()
    trained = fitted()
    Path("run/anchors.json").unlink()
    assert anchors(runner(config, resume=True, **{"train_cfg.max_iters": 3}).train()) == trained
    assert not Path("run/anchors.json").exists()
    assert flat(anchor_plugin.show("run/small.py")) == trained

    assert anchors(runner(config, "tuned", load_from="run/iter_2.pth").train()) == trained
    assert not json.loads(Path("tuned/anchors.json").read_text())["change"]


def test_check_only_changes_nothing_and_needs_no_stored_generator(drawn):
    config = small_config("retinanet", drawn)
    model = runner(
        config, custom_hooks=[{"type": "anchor_plugin.mmdet.AnchorHook", "check_only": True}]
    ).train()
    assert (
        anchors(model) == pytest.approx(flat(anchor_plugin.show(config)), abs=0.01)
        and anchors(model) != fitted()
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.bbox_head.anchor_generator.type": "AnchorGenerator"}, "run `anchor-plugin hook CONFIG`"),
        ({"custom_hooks.0.start_epoch": 1}, "need training by epochs"),
        ({"train_dataloader.dataset.pipeline.3.type": "Rotate"}, "we do not model .* Rotate"),
    ],
)
def test_failures_stop_the_run_before_training(drawn, overrides, message):
    trainer = runner(hooked("retinanet", drawn), **overrides)
    before = anchors(trainer.model)
    with pytest.raises(AnchorError, match=message):
        trainer.train()
    assert (trainer.iter, anchors(trainer.model)) == (0, before)


def decoded(model, image):
    head, torch = head_of(model).eval(), module("torch")
    with torch.no_grad():
        outputs = head(model.eval().extract_feat(image))[-1]
    priors = head.prior_generator.grid_priors([level.shape[2:] for level in outputs], device="cpu")
    boxes = []
    for output, prior, (stride, _) in zip(outputs, priors, head.prior_generator.strides):
        rows = output[0].permute(1, 2, 0).reshape(len(prior), -1)[:, :4]
        if hasattr(head, "convs_pred"):
            boxes.append(
                head.bbox_coder.decode(prior, torch.cat([rows[:, :2].sigmoid(), rows[:, 2:]], 1), stride)
            )
        else:
            boxes.append(head.bbox_coder.decode(prior, rows, wh_ratio_clip=1e-9))
    return torch.cat(boxes).numpy()


@pytest.mark.parametrize("name", ["retinanet", "faster_rcnn", "yolov3", "ssd"])
def test_a_scheduled_swap_moves_no_box(drawn, name):
    config, image, seen = (
        hooked(name, drawn, start_epoch=1, force=True),
        module("torch").rand(1, 3, 128, 128),
        [],
    )
    config.write_text(config.read_text() + "\ncustom_hooks.append(dict(type='EMAHook'))\n")
    trainer = runner(config, **BY_EPOCH)
    hook, ema = (
        next(h for h in trainer.hooks if type(h).__name__ == name) for name in ("AnchorHook", "EMAHook")
    )

    def watched(trainer, swap=hook.before_train_epoch):
        for step in (swap, lambda _: None) if trainer.epoch else ():
            seen.append(
                [(anchors(model), decoded(model, image)) for model in (trainer.model, ema.ema_model.module)]
            )
            step(trainer)

    hook.before_train_epoch = watched
    trainer.train()
    for (old, before), (new, after) in zip(*seen):
        assert old == pytest.approx(flat(starting(config)), abs=0.01)
        assert old != new == fitted(stem="anchors_epoch1")
        assert np.abs(after - before).max() < 0.01
    assert anchors(module("mmdet.apis").init_detector(str(config), "run/epoch_1.pth", device="cpu")) == old
    assert anchors(module("mmdet.apis").init_detector(str(config), "run/epoch_2.pth", device="cpu")) == new


RANK_SCRIPT = """
import json, sys, torch
from mmengine import Config
from mmengine.registry import MODEL_WRAPPERS
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner

@MODEL_WRAPPERS.register_module()
class OnCpu(MMDistributedDataParallel):
    def __init__(self, module, device_ids=None, **options):
        super().__init__(module=module, **options)

torch.distributed.init_process_group("gloo")
config = Config.fromfile("small.py")
config.merge_from_dict(dict(work_dir="run", launcher="pytorch", model_wrapper_cfg=dict(type="OnCpu")))
if torch.distributed.get_rank():  # by itself, this rank would fit other anchors
    config.train_dataloader.dataset.pipeline[2].scale = (128, 96)
head = Runner.from_cfg(config).train().module.bbox_head
json.dump([head.prior_generator.settings, head.retina_reg.weight.sum().item()], open(sys.argv[1], "w"))
"""


def test_two_ranks_agree(drawn):
    hooked("retinanet", drawn)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    group.update(GLOO_SOCKET_IFNAME="lo", LOCAL_RANK="0")
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK_SCRIPT, f"{n}.json"], env={**os.environ, **group, "RANK": n}
        )
        for n in "01"
    ]
    assert [rank.wait(300) for rank in ranks] == [0, 0]
    first, second = (json.loads(Path(f"{n}.json").read_text()) for n in "01")
    assert first == second and first[0]["ratios"] != [0.5, 1, 2]


@pytest.mark.parametrize(
    "name",
    [
        "guided_anchoring/ga-retinanet_r50_fpn_1x_coco.py",
        "ssd/ssd300_coco.py",
        "legacy_1.x/ssd300_coco_v1.py",
    ],
)
def test_other_generators_round_trip_through_the_state_dict(name):
    user = put("user.py", f"_base_ = {str(stock(f'mmdet::{name}'))!r}\n")
    anchor_plugin.hook(user)
    first, second = (module("mmdet.registry").MODELS.build(load(user).model.bbox_head) for _ in range(2))
    heads = module("anchor_adapters.mmdet.live")
    config = MmdetConfig(user, user.read_text())
    new = anchor_plugin.patch(user, data=put_coco("a.json", blob(90, 20)), force=True)
    heads.set_generators(first, MmdetConfig(user, user.read_text()).head.settings)
    second.load_state_dict(first.state_dict())
    generator = heads.generators(second)[config.head.generator_path[-1]]
    assert sizes_of(generator) == pytest.approx(flat(new.levels), abs=0.01)


def test_the_example(example):
    module("mmdet")
    example("mmdet")
    put(
        "train.json",
        json.dumps({**(coco := json.loads(Path("train.json").read_text())), "images": coco["images"][:12]}),
    )
    subprocess.run([sys.executable, "train_with_hook.py"], check=True)
    assert anchor_plugin.show("work_dirs/with_hook/with_hook.py") != starting("with_hook.py")
