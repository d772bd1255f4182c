"""One rule on one dataset: each arm's config, and the cache of finished runs."""

from __future__ import annotations

import hashlib
import importlib
import json
import time
from pathlib import Path
from typing import Any

import plugin
from tiles import read_split
from training import evaluate, seed_everything, train

RULES = ("max_iou", "side_ratio", "one_best_anchor")
ARMS = ("stock", "usual", "ours")


class Experiment:
    """An arm is a config file. Runs are filed under the anchors in it, so equal arms share them."""

    def __init__(self, rule: str, dataset: Path, work: Path) -> None:
        self.rule = importlib.import_module(f"rules.{rule}")
        self.train_split = read_split(dataset.resolve() / "train.json")
        self.val_split = read_split(dataset.resolve() / "val.json")
        self.folder = work / rule / dataset.resolve().name
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        if not self.config("stock").exists():
            self.config("stock").write_text(self.rule.config_text(self.train_split))

    def config(self, arm: str) -> Path:
        return self.folder / f"{arm}{self.rule.SUFFIX}"

    def write_config(self, arm: str, anchors: Any = None) -> None:
        """Write an arm's config. Ours is always asked for again, since the plugin may have changed."""
        config, stock, split = self.config(arm), self.config("stock"), self.train_split
        if anchors:
            config.write_text(self.rule.config_text(split, anchors))
        elif arm == "ours":
            config.write_text(plugin.patched_text(stock, split.coco_json, *self.rule.PLUGIN_OPTIONS))
        elif arm == "usual" and not config.exists():
            config.write_text(self.rule.usual_text(stock, split))

    def anchors_px(self, arm: str) -> list[list[list[float]]]:
        return [
            level.astype(float).round(2).tolist() for level in self.rule.read_anchors_px(self.config(arm))
        ]

    def finished_runs(self, arm: str) -> list[dict[str, Any]]:
        paths = sorted(self.folder.glob(f"runs/{self._digest(arm)}-*.json"))
        return [json.loads(path.read_text()) for path in paths]

    def run(self, arm: str, seed: int, steps: int, resnet18_weights: Path) -> dict[str, Any]:
        """Train and evaluate an arm, unless these anchors have had this seed and schedule already."""
        path = self.folder / "runs" / f"{self._digest(arm)}-{steps}-{seed}.json"
        if not path.exists():
            result: dict[str, Any] = {"seed": seed, "steps": steps, "anchors_px": self.anchors_px(arm)}
            start_s = time.process_time()
            seed_everything(seed)
            detector = self.rule.build(self.config(arm), self.train_split, resnet18_weights)
            train(detector, self.train_split, steps, seed)
            ap, ap50 = evaluate(detector, self.val_split)
            result.update(ap=round(ap, 2), ap50=round(ap50, 2), cpu_s=round(time.process_time() - start_s))
            path.write_text(json.dumps(result))
        return json.loads(path.read_text())

    def _digest(self, arm: str) -> str:
        return hashlib.sha256(json.dumps(self.anchors_px(arm)).encode()).hexdigest()[:12]
