"""Small torchvision detectors, and asking them what they do."""

from frameworks.pytorch.agreeing import unfilled
from support import module

BUILDERS = [
    *"fasterrcnn_resnet50_fpn fasterrcnn_resnet50_fpn_v2 fasterrcnn_mobilenet_v3_large_fpn".split(),
    *"fasterrcnn_mobilenet_v3_large_320_fpn maskrcnn_resnet50_fpn maskrcnn_resnet50_fpn_v2".split(),
    *"keypointrcnn_resnet50_fpn retinanet_resnet50_fpn retinanet_resnet50_fpn_v2".split(),
    *"ssd300_vgg16 ssdlite320_mobilenet_v3_large".split(),
]
KINDS = ("FasterRCNN", "RetinaNet", "SSD")


def detection():
    return module("torchvision.models.detection")


def stock(builder):
    with unfilled():
        return getattr(detection(), builder)(weights=None, weights_backbone=None)


def small(kind, **options):
    torch = module("torch")
    torch.manual_seed(0)
    if kind == "SSD":
        return detection().ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=3)
    body, options = module("torchvision.models").resnet18(), {"min_size": 192, "max_size": 256, **options}
    layers = {f"layer{n}": str(n - 1) for n in range(1 if kind == "FasterRCNN" else 2, 5)}
    extra = module("torchvision.ops.feature_pyramid_network").LastLevelP6P7(32, 32)
    backbone = detection().backbone_utils.BackboneWithFPN(
        body, layers, [64, 128, 256, 512][-len(layers) :], 32, None if kind == "FasterRCNN" else extra
    )
    own = {"box_score_thresh": 0.0, "rpn_post_nms_top_n_test": 50, "box_batch_size_per_image": 32}
    model = getattr(detection(), kind)(backbone, 3, score_thresh=0.0, **own, **options)
    return model


def owner(model):
    return getattr(model, "rpn", model)


def built_anchors(model, image_wh_px=(640, 480)):
    """Its anchors for one image, its maps' rows and columns, and the width and height of its input."""
    torch = module("torch")
    images, _ = model.eval().transform([torch.zeros(3, *image_wh_px[::-1])])
    # Shapes alone are needed, which the meta device works out with no arithmetic.
    state = {**dict(model.backbone.named_parameters()), **dict(model.backbone.named_buffers())}
    state = {name: tensor.to("meta") for name, tensor in state.items()}
    maps = torch.func.functional_call(model.backbone, state, images.tensors.to("meta"))
    cells = [tuple(each.shape[-2:]) for each in (maps.values() if isinstance(maps, dict) else [maps])]
    [anchors] = owner(model).anchor_generator(images, [torch.zeros(1, 1, *each) for each in cells])
    return anchors, cells, tuple(images.tensors.shape[:1:-1])


def coco_dataset(folder, transforms=None):
    datasets = module("torchvision.datasets")
    return datasets.wrap_dataset_for_transforms_v2(
        datasets.CocoDetection(folder, folder / "train.json", transforms=transforms)
    )


def to_tensors(*first):
    v2 = module("torchvision.transforms.v2")
    return v2.Compose([v2.ToImage(), *first, v2.ToDtype(module("torch").float32, scale=True)])
