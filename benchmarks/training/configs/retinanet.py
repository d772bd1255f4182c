# RetinaNet with its stock anchors, assigner and losses. The neck and head are slimmed for a CPU.
# The benchmark fills in the dataset and the class count, and brings its own training loop.
default_scope = "mmdet"
model = {
    "type": "RetinaNet",
    "data_preprocessor": {
        "type": "DetDataPreprocessor",
        "mean": [123.675, 116.28, 103.53],
        "std": [58.395, 57.12, 57.375],
        "bgr_to_rgb": True,
    },
    "backbone": {"type": "ResNet", "depth": 18, "frozen_stages": 1, "norm_eval": False},
    "neck": {
        "type": "FPN",
        "in_channels": [64, 128, 256, 512],
        "out_channels": 64,
        "start_level": 1,
        "add_extra_convs": "on_input",
        "num_outs": 5,
    },
    "bbox_head": {
        "type": "RetinaHead",
        "in_channels": 64,
        "feat_channels": 64,
        "stacked_convs": 2,
        "anchor_generator": {
            "type": "AnchorGenerator",
            "octave_base_scale": 4,
            "scales_per_octave": 3,
            "ratios": [0.5, 1.0, 2.0],
            "strides": [8, 16, 32, 64, 128],
        },
        "bbox_coder": {"type": "DeltaXYWHBBoxCoder"},
        "loss_cls": {"type": "FocalLoss", "use_sigmoid": True},
        "loss_bbox": {"type": "L1Loss"},
    },
    "train_cfg": {
        "assigner": {"type": "MaxIoUAssigner", "pos_iou_thr": 0.5, "neg_iou_thr": 0.4, "min_pos_iou": 0},
        "allowed_border": -1,
        "pos_weight": -1,
    },
    "test_cfg": {
        "nms_pre": 1000,
        "score_thr": 0.01,
        "nms": {"type": "nms", "iou_threshold": 0.5},
        "max_per_img": 100,
    },
}
train_dataloader = {
    "dataset": {
        "type": "CocoDataset",
        "data_prefix": {"img": ""},
        "pipeline": [
            {"type": "LoadImageFromFile"},
            {"type": "LoadAnnotations", "with_bbox": True},
            {"type": "RandomResize", "scale": (192, 192), "ratio_range": (0.67, 1.5), "keep_ratio": True},
            {"type": "RandomCrop", "crop_size": (192, 192)},
            {"type": "FilterAnnotations", "min_gt_bbox_wh": (2, 2)},
            {"type": "RandomFlip", "prob": 0.5},
            {"type": "Pad", "size": (192, 192), "pad_val": {"img": (114, 114, 114)}},
            {"type": "PackDetInputs"},
        ],
    },
}
