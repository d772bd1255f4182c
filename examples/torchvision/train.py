"""Fit a built model's anchors, train it for a few steps, and load its weights into a new one."""

import torch
from torchvision import datasets
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn
from torchvision.transforms import v2

import anchor_plugin
from anchor_plugin.torchvision import restore


def build():
    return fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None, num_classes=3)


to_tensors = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
train_set = datasets.CocoDetection(".", "train.json", transforms=to_tensors)
train_set = datasets.wrap_dataset_for_transforms_v2(train_set)

model = build()
print(anchor_plugin.patch(model, data=train_set).text())

optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for image, target in map(train_set.__getitem__, range(3)):
    target["labels"] += 1  # 0 is the background
    optimizer.zero_grad()
    sum(model([image], [target]).values()).backward()
    optimizer.step()
torch.save(model.state_dict(), "weights.pth")

restore(build(), torch.load("weights.pth"))  # load_state_dict would refuse these weights
