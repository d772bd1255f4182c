_base_ = 'faster_rcnn_base.py'

model = dict(
    roi_head=dict(bbox_head=dict(num_classes=2)),  # word and line
)
train_dataloader = dict(
    dataset=dict(ann_file='train.json', metainfo=dict(classes=('word', 'line'))))
