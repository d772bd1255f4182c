"""Train YOLOv5 with fitted anchors. Needs the `yolov5` package, and takes train.py's arguments."""

from yolov5 import train
from yolov5.utils.callbacks import Callbacks

from anchor_plugin.ultralytics import register

train.main(train.parse_opt(), callbacks=register(Callbacks()))
