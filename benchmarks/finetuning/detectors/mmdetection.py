"""RetinaNet and Faster R-CNN as MMDetection configs, on an ImageNet ResNet-18 and slimmed for a CPU.

Anchors, assigners and the pipeline (resize and flip) are the stock ones. RetinaNet trains in torchvision.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import mmdet
import numpy as np
import torch
from dataset import Split
from mmdet.registry import DATASETS, MODELS, TASK_UTILS
from mmdet.utils import register_all_modules
from mmengine import Config
from mmengine.dataset import pseudo_collate
from scipy.optimize import differential_evolution

from detectors import Anchors, Detector, retinanet
from detectors.training import batches, descend, seed_everything

STOCK_MODELS = Path(mmdet.__file__).parent / ".mim/configs/_base_/models"
CHANNELS = 64
BATCH_IMAGES = 4
LEARNING_RATE = 1e-3  # for AdamW: the stock SGD barely starts in so few steps
WARMUP_STEPS = 50
MAX_GRADIENT_NORM = 35
MAX_FITTED_BOXES = 2000

register_all_modules()


class MMDetector(Detector):
    """`scales`, `ratios` and `base_sizes` are the anchor generator's."""

    short_steps = 500
    stock_config: ClassVar[str]
    anchor_head: ClassVar[str]

    @abstractmethod
    def model_overrides(self) -> dict[str, Any]:
        """Dotted keys under the config's `model`, and their new values."""

    def write_config(self, anchors: Anchors | None = None) -> Path:
        config = Config.fromfile(STOCK_MODELS / self.stock_config)
        config.default_scope = "mmdet"
        config.model.backbone.update(depth=18, norm_eval=False, init_cfg=None)
        config.model.neck.update(in_channels=[64, 128, 256, 512], out_channels=CHANNELS)
        config.model[self.anchor_head].update(in_channels=CHANNELS, feat_channels=CHANNELS)
        config.merge_from_dict({f"model.{key}": value for key, value in self.model_overrides().items()})
        if anchors:
            generator = config.model[self.anchor_head].anchor_generator
            generator.update(anchors, octave_base_scale=None, scales_per_octave=None)
        config.train_dataloader = {"dataset": self._dataset(self.train)}
        path = self.work / "model.py"
        path.write_text(config.pretty_text)
        return path

    def read_anchors(self, config: Path) -> Anchors:
        generator = TASK_UTILS.build(Config.fromfile(config).model[self.anchor_head].anchor_generator)
        keys = ("scales", "ratios", "base_sizes")
        return {key: np.array(getattr(generator, key), float).round(4).tolist() for key in keys}

    def usual_anchors(self) -> Anchors:
        """Fit as many scales and ratios as the stock config has, for the best mean IoU of centred boxes."""
        stock = self.read_anchors(self.write_config())
        scale_count, ratio_count = len(stock["scales"]), len(stock["ratios"])
        sizes_px = np.concatenate(
            [
                image.boxes_xywh_px[:, 2:] * self.input_px / image.size_wh_px.max()
                for image in self.train.images
            ]
        )
        box_width, box_height = (
            np.random.default_rng(0).permutation(sizes_px)[:MAX_FITTED_BOXES].T[:, :, None]
        )

        def negative_mean_iou(log_parameters: np.ndarray) -> float:
            scales, ratios = np.split(np.exp(log_parameters), [scale_count])
            sides_px = np.outer(stock["base_sizes"], scales).reshape(-1, 1)
            width, height = (sides_px / np.sqrt(ratios)).ravel(), (sides_px * np.sqrt(ratios)).ravel()
            overlap = np.minimum(box_width, width) * np.minimum(box_height, height)
            return -(overlap / (box_width * box_height + width * height - overlap)).max(axis=1).mean()

        # With freer scales the fit hands small boxes to the coarsest levels, where they cannot be learnt.
        scale_range = (0.4 * min(stock["scales"]), 2 * min(stock["scales"]))
        bounds = np.log([scale_range] * scale_count + [(1 / 32, 32)] * ratio_count)
        best = differential_evolution(negative_mean_iou, bounds, seed=0, tol=1e-3).x
        scales, ratios = (sorted(part.round(3).tolist()) for part in np.split(np.exp(best), [scale_count]))
        return stock | {"scales": scales, "ratios": ratios}

    def _dataset(self, split: Split) -> dict[str, Any]:
        flips = [{"type": "RandomFlip", "prob": 0.5}] if split is self.train else []
        return {
            "type": "CocoDataset",
            "data_root": str(split.coco_json.parent),
            "ann_file": split.coco_json.name,
            "data_prefix": {"img": ""},
            "metainfo": {"classes": tuple(split.names)},
            "pipeline": [
                {"type": "LoadImageFromFile"},
                {"type": "LoadAnnotations", "with_bbox": True},
                {"type": "Resize", "scale": (self.input_px, self.input_px), "keep_ratio": True},
                *flips,
                {"type": "PackDetInputs"},
            ],
        }


class RetinaNet(MMDetector):
    stock_config = "retinanet_r50_fpn.py"
    anchor_head = "bbox_head"

    def model_overrides(self) -> dict[str, Any]:
        return {"bbox_head.num_classes": len(self.train.names)}

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        return self.train_together([anchors], steps, seed)[0]

    def train_together(self, arms: Sequence[Anchors], steps: int, seed: int) -> list[np.ndarray]:
        return retinanet.train_together(
            (self.train, self.val), self.input_px, self.weights, arms, steps, seed
        )


class FasterRCNN(MMDetector):
    stock_config = "faster-rcnn_r50_fpn.py"
    anchor_head = "rpn_head"

    def model_overrides(self) -> dict[str, Any]:
        return {
            "roi_head.bbox_head.num_classes": len(self.train.names),
            "roi_head.bbox_head.in_channels": CHANNELS,
            "roi_head.bbox_head.fc_out_channels": 256,
            "roi_head.bbox_roi_extractor.out_channels": CHANNELS,
            # A quarter or so of the stock counts, which are meant for ten times the pixels.
            "train_cfg.rcnn.sampler.num": 128,
            "train_cfg.rpn_proposal.nms_pre": 500,
            "train_cfg.rpn_proposal.max_per_img": 300,
            "test_cfg.rpn.max_per_img": 300,
        }

    def train_and_detect(self, anchors: Anchors, steps: int, seed: int) -> np.ndarray:
        seed_everything(seed)
        config = Config.fromfile(self.write_config(anchors))
        model = self._pretrained(config).to(memory_format=torch.channels_last).train()
        # Channels last is faster on a CPU, but MMCV's RoIAlign would misread it without a word.
        model.neck.register_forward_hook(lambda _, __, levels: tuple(level.contiguous() for level in levels))
        dataset = DATASETS.build(config.train_dataloader.dataset)
        optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, betas=(0.9, 0.99), weight_decay=0)

        for step, batch in enumerate(batches(len(dataset), BATCH_IMAGES, steps, seed)):
            share = min(1, (step + 1) / WARMUP_STEPS) * (1 + math.cos(math.pi * step / steps)) / 2
            optimizer.param_groups[0]["lr"] = share * LEARNING_RATE
            samples = model.data_preprocessor(pseudo_collate([dataset[index] for index in batch]), True)
            images = samples["inputs"].contiguous(memory_format=torch.channels_last)
            loss, _ = model.parse_losses(model.loss(images, samples["data_samples"]))
            descend(loss, model, optimizer, MAX_GRADIENT_NORM)
        return self._detect(model.eval())

    def _pretrained(self, config: Config) -> torch.nn.Module:
        model = MODELS.build(config.model)
        model.init_weights()
        tensors = torch.load(self.weights, weights_only=True)
        model.backbone.load_state_dict({key: tensors[key] for key in model.backbone.state_dict()})
        return model

    @torch.no_grad()
    def _detect(self, model: torch.nn.Module) -> np.ndarray:
        dataset = DATASETS.build(self._dataset(self.val))
        tables = []
        for index in range(len(dataset)):
            sample = model.test_step(pseudo_collate([dataset[index]]))[0]
            found = sample.pred_instances
            rows = torch.column_stack([found.bboxes, found.scores, found.labels]).numpy()
            tables.append(np.insert(rows, 0, sample.img_id, axis=1))
        return np.concatenate(tables)
