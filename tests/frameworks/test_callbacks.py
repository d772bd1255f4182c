import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import anchor_plugin
from anchor_adapters.absorbing import absorb_sigmoid
from anchor_core.anchors.presets import PRESETS
from support import module, put

QUICK = ["--cfg", "model.yaml", "--data", "data.yaml", "--weights", "", "--img", "160", "--batch-size", "8"]
QUICK += ["--workers", "0", "--noplots", "--project", "runs"]
RUN = [sys.executable, "-m", "anchor_plugin", "run"]
STOCK_PX = np.array([level.anchors_px for level in PRESETS["yolov3"]])

# Records what the loss and both models hold at each batch, and stops after an epoch if asked.
SPY = """
import json, os, sys
from yolov5 import train
from yolov5.utils.callbacks import Callbacks
from anchor_plugin.ultralytics import register

def spy(*_):
    run = sys._getframe(2).f_locals
    held = [run["compute_loss"].anchors, run["model"].model[-1].anchors, run["ema"].ema.model[-1].anchors]
    print(json.dumps([run["epoch"], *(each.tolist() for each in held)]), file=open("spy.jsonl", "a"))

callbacks = register(Callbacks(), **json.loads(os.environ.get("PLAN", "{}")))
callbacks.register_action("on_train_batch_start", callback=spy)
callbacks.register_action("on_model_save", callback=lambda *_: os.environ.get("STOP") and os._exit(0))
train.main(train.parse_opt(), callbacks=callbacks)
"""


@pytest.fixture
def yolov5(example):
    module("yolov5.train")
    example("yolov5")
    put("data.yaml", f"path: {Path.cwd()}\n" + Path("data.yaml").read_text())


def fitted_px(name="anchors"):
    verdict = json.loads(Path(f"runs/exp/{name}.json").read_text())
    assert verdict["change"]
    return np.array([level["anchors"] for level in verdict["after"]["levels"]])


def assert_everything_saved_holds(anchors_px):
    model = module("torch").load("runs/exp/weights/last.pt")["model"]
    head = model.model[-1]
    assert (head.anchors.float() * head.stride.float()[:, None, None]).numpy() == pytest.approx(
        anchors_px, rel=1e-3
    )
    assert model.yaml["anchors"] == anchors_px.reshape(3, -1).tolist()
    shown = anchor_plugin.show("runs/exp/model_anchors.yaml")
    assert np.array([level.anchors_px for level in shown]) == pytest.approx(anchors_px)


def spied():
    """By epoch: the anchors of the loss, the model and its average at the first batch."""
    rows = [json.loads(line) for line in Path("spy.jsonl").read_text().splitlines()]
    return {row[0]: np.array(row[1:]) * np.reshape([8, 16, 32], (3, 1, 1)) for row in reversed(rows)}


@pytest.mark.parametrize(
    "start", [[sys.executable, "train_with_callback.py"], [*RUN, "train.py"]], ids=["register", "run"]
)
def test_one_epoch_by_each_route(yolov5, start):
    subprocess.run([*start, *QUICK, "--epochs", "1"], check=True)
    assert_everything_saved_holds(fitted_px())
    with pytest.raises(anchor_plugin.AnchorError, match="such as runs/exp/weights/last"):
        anchor_plugin.show("model.yaml")


def test_a_script_without_callbacks_gets_us_in_place_of_autoanchor(yolov5):
    stock = Path(module("yolov5.train").__file__).read_text()
    put("plain_train.py", stock.replace("callbacks.run('on_pretrain_routine_end', labels, names)", "pass"))
    put("model.yaml", yaml.safe_dump({**yaml.safe_load(Path("model.yaml").read_text()), "anchors": 3}))
    refused = subprocess.run([*RUN, "plain_train.py", "--noautoanchor"], capture_output=True, text=True)
    assert refused.returncode == 2 and "leave out --noautoanchor" in refused.stderr
    hyp = Path(module("yolov5").__file__).parent / "data/hyps/hyp.scratch-low.yaml"
    subprocess.run([*RUN, "plain_train.py", "--hyp", hyp, *QUICK, "--epochs", "1"], check=True)
    assert_everything_saved_holds(fitted_px())


def test_the_loss_has_them_from_the_first_batch_and_resume_does_not_refit(yolov5, monkeypatch):
    put("spy.py", SPY)
    monkeypatch.setenv("STOP", "1")
    subprocess.run([sys.executable, "spy.py", *QUICK, "--epochs", "2"], check=True)
    anchors_px = fitted_px()
    Path("runs/exp/anchors.json").unlink()
    monkeypatch.delenv("STOP")
    subprocess.run([sys.executable, "spy.py", "--resume", "runs/exp/weights/last.pt"], check=True)
    assert not Path("runs/exp/anchors.json").exists()
    for epoch in (0, 1):
        assert spied()[epoch] == pytest.approx(np.array([anchors_px] * 3), rel=1e-3)


def test_schedules(yolov5, monkeypatch):
    put("spy.py", SPY)
    monkeypatch.setenv("PLAN", '{"start_epoch": 1, "refit_every": 1}')
    subprocess.run([sys.executable, "spy.py", *QUICK, "--epochs", "3"], check=True)
    anchors_px = fitted_px("anchors_epoch1")
    for epoch, expected_px in enumerate([STOCK_PX, anchors_px, anchors_px]):
        assert spied()[epoch] == pytest.approx(np.array([expected_px] * 3), rel=1e-3)
    assert not json.loads(Path("runs/exp/anchors_epoch2.json").read_text())["change"]
    assert_everything_saved_holds(anchors_px)


def test_absorbing_keeps_the_size_that_the_bias_decodes_to():
    torch = module("torch")
    conv, ratio = torch.nn.Conv2d(1, 14, 1), np.array([[0.5, 2], [1.5, 0.1]])
    before = (2 * conv.bias.view(2, 7).sigmoid()).square().detach().numpy().copy()
    before[:, 2:4] *= ratio
    absorb_sigmoid(conv, ratio)
    after = (2 * conv.bias.view(2, 7).sigmoid()).square().detach().numpy()
    assert after == pytest.approx(before.clip(max=(2 * 0.98) ** 2), rel=1e-4)


def test_anchor_free_training_is_checked_and_resized_up_to_the_cap(example):
    module("ultralytics")
    example("anchor-free")
    done = subprocess.run(
        [sys.executable, "train_with_callback.py"], check=True, stdout=subprocess.PIPE, text=True
    )
    assert "imgsz goes from 128 to 256" in done.stdout and "is anchor-free" in done.stdout
    folder = Path(done.stdout.split("Logging results to \x1b[1m")[1].split("\x1b")[0])
    ours = anchor_plugin.check("model.yaml", imgsz=256).to_dict()
    assert json.loads((folder / "anchors.json").read_text())["present"] == json.loads(
        json.dumps(ours["present"])
    )
    assert module("torch").load(folder / "weights/last.pt")["train_args"]["imgsz"] == 256


def test_a_script_with_few_events_loses_autoanchor_and_refuses_schedules(yolov5):
    """As in YOLOv5 6.0 and 6.1. AutoAnchor would replace the placeholders before we saw them."""
    stock = Path(module("yolov5.train").__file__).read_text()
    put("old_train.py", re.sub(r"callbacks.run\('on_(pretrain_routine|train_epoch)_start'\)", "pass", stock))
    put("model.yaml", yaml.safe_dump({**yaml.safe_load(Path("model.yaml").read_text()), "anchors": 3}))
    hyp = Path(module("yolov5").__file__).parent / "data/hyps/hyp.scratch-low.yaml"
    words = ["old_train.py", "--hyp", hyp, *QUICK, "--epochs", "1"]
    refused = subprocess.run([*RUN, "--start-epoch", "1", *words], capture_output=True, text=True)
    assert refused.returncode == 2 and "leave out --start-epoch" in refused.stderr
    assert not Path("runs").exists()
    done = subprocess.run([*RUN, *words], check=True, capture_output=True, text=True)
    assert "AutoAnchor" not in done.stdout + done.stderr.replace("only AutoAnchor mends", "")
    assert_everything_saved_holds(fitted_px())

    put("own.py", SPY.replace("from yolov5 import train", "import old_train as train"))
    plan = {**os.environ, "PLAN": '{"start_epoch": 1}'}
    refused = subprocess.run([sys.executable, "own.py", *words[1:]], capture_output=True, text=True, env=plan)
    assert "AutoAnchor runs before us" in refused.stderr and "leave out --start-epoch" in refused.stderr


def test_the_size_is_chosen_for_a_folder_as_data(example):
    module("ultralytics")
    example("anchor-free")
    for name in ("images", "labels"):
        shutil.move(name, put("set/.keep").parent)
    Path("data.yaml").rename("set/signs.yaml")
    put("train.py", Path("train_with_callback.py").read_text().replace('"data.yaml"', '"set"'))
    done = subprocess.run([sys.executable, "train.py"], check=True, stdout=subprocess.PIPE, text=True)
    assert "imgsz goes from 128 to 256" in done.stdout
