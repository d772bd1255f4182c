"""IoU on the real grid: MMDetection's RetinaNet, with its own pipeline, assigner, loss and NMS."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import DATASETS, MODELS, TASK_UTILS
from mmdet.utils import register_all_modules
from mmengine import Config
from mmengine.dataset import pseudo_collate
from scipy.optimize import differential_evolution
from tiles import INPUT_PX, Split
from training import Detector, forward_bf16

SUFFIX = ".py"
STEPS = 600
PLUGIN_OPTIONS = ()

TEMPLATE = Path(__file__).parents[1] / "configs" / "retinanet.py"
MAX_FITTED_BOXES = 2000

register_all_modules()


def config_text(split: Split, anchors: dict[str, list[float]] | None = None) -> str:
    """`anchors` holds the generator's `scales` and `ratios`, and optionally its `base_sizes`."""
    config = Config.fromfile(TEMPLATE)
    config.model.bbox_head.num_classes = len(split.categories)
    config.train_dataloader.dataset.update(
        data_root=str(split.coco_json.parent),
        ann_file=split.coco_json.name,
        metainfo={"classes": tuple(split.categories.values())},
    )
    if anchors:
        config.model.bbox_head.anchor_generator.update(
            anchors, octave_base_scale=None, scales_per_octave=None
        )
    return config.pretty_text


def usual_text(stock_config: Path, split: Split) -> str:
    """Fit three scales and three ratios for the best mean IoU of boxes centred on anchors."""
    strides_px = Config.fromfile(stock_config).model.bbox_head.anchor_generator.strides
    sizes_px = np.random.default_rng(0).permutation(split.box_sizes_px())[:MAX_FITTED_BOXES]
    box_width, box_height = sizes_px.T[:, :, None]

    def negative_mean_iou(log_parameters: np.ndarray) -> float:
        scales, ratios = np.exp(log_parameters).reshape(2, 3)
        sides_px = np.outer(strides_px, scales).reshape(-1, 1)
        width, height = (sides_px / np.sqrt(ratios)).ravel(), (sides_px * np.sqrt(ratios)).ravel()
        overlap = np.minimum(box_width, width) * np.minimum(box_height, height)
        return -(overlap / (box_width * box_height + width * height - overlap)).max(axis=1).mean()

    # The scale range is that of Zlocha et al.'s anchor-optimization. Given a wider one, the fit hands small
    # boxes to the coarsest levels and the detector learns nothing.
    bounds = np.log([(1.6, 8)] * 3 + [(1 / 32, 32)] * 3)
    best = differential_evolution(negative_mean_iou, bounds, seed=0, tol=1e-3).x
    scales, ratios = np.sort(np.exp(best).reshape(2, 3)).round(3).tolist()
    return config_text(split, {"scales": scales, "ratios": ratios})


def read_anchors_px(config: Path) -> list[np.ndarray]:
    generator = TASK_UTILS.build(Config.fromfile(config).model.bbox_head.anchor_generator)
    return [(corners[:, 2:] - corners[:, :2]).numpy() for corners in generator.base_anchors]


def build(config: Path, split: Split, resnet18_weights: Path) -> Detector:
    return RetinaNet(Config.fromfile(config), resnet18_weights)


class RetinaNet(Detector):
    learning_rate = 1e-3

    def __init__(self, config: Config, resnet18_weights: Path) -> None:
        super().__init__()
        config.model.backbone.init_cfg = {"type": "Pretrained", "checkpoint": str(resnet18_weights)}
        self.model = MODELS.build(config.model)
        self.model.init_weights()
        self.dataset = DATASETS.build(config.train_dataloader.dataset)

    def loss(self, tile_indices: Sequence[int]) -> torch.Tensor:
        samples = pseudo_collate([self.dataset[index] for index in tile_indices])
        batch = self.model.data_preprocessor(samples, training=True)
        losses = self.model.bbox_head.loss_by_feat(
            *self._outputs(batch["inputs"]),
            [sample.gt_instances for sample in batch["data_samples"]],
            [sample.metainfo for sample in batch["data_samples"]],
        )
        return self.model.parse_losses(losses)[0]

    def detect(self, rgb: torch.Tensor) -> torch.Tensor:
        preprocessor = self.model.data_preprocessor
        outputs = self._outputs((rgb - preprocessor.mean) / preprocessor.std)
        metadata = [{"img_shape": (INPUT_PX, INPUT_PX)}]
        found = self.model.bbox_head.predict_by_feat(*outputs, batch_img_metas=metadata)[0]
        return torch.column_stack([found.bboxes, found.scores, found.labels])

    def _outputs(self, images: torch.Tensor) -> list[list[torch.Tensor]]:
        return [[level.float() for level in branch] for branch in forward_bf16(self.model, images)]
