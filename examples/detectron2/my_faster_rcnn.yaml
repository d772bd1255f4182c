_BASE_: rcnn_fpn_base.yaml
MODEL:
  DEVICE: cpu
  ROI_HEADS:
    NUM_CLASSES: 2  # word and line

DATASETS:
  TRAIN: ("drawn",)
DATALOADER:
  NUM_WORKERS: 0
SOLVER:
  IMS_PER_BATCH: 1
  MAX_ITER: 3
