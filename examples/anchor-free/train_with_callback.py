"""Train an anchor-free model, at a larger size if the boxes need it. Needs the `ultralytics` package."""

from ultralytics import YOLO

from anchor_plugin.ultralytics import register

model = register(YOLO("model.yaml"), max_imgsz=256)
model.train(data="data.yaml", imgsz=128, epochs=1, batch=8, workers=0, amp=False, plots=False)
