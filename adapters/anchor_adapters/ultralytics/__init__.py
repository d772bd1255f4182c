"""Model and dataset YAMLs: YOLOv5, YOLOv3 and YOLOv7 with anchors, and anchor-free `ultralytics`."""
