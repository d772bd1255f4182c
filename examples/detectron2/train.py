"""Fit the anchors as training starts. Run it where `examples/run detectron2` left its copy."""

from detectron2.config import get_cfg
from detectron2.data.datasets import register_coco_instances
from detectron2.engine import DefaultTrainer

import anchor_plugin

register_coco_instances("drawn", {}, "train.json", ".")
cfg = get_cfg()
cfg.merge_from_file("my_faster_rcnn.yaml")
print(anchor_plugin.patch(cfg).text())  # it also writes output/config.yaml, to predict with

trainer = DefaultTrainer(cfg)
trainer.resume_or_load()
trainer.train()
