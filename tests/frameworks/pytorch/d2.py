"""Asking Detectron2 what it makes of a config."""

from frameworks.pytorch.agreeing import unfilled
from support import module

ZOO_NAMES = {
    "rcnn": "COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml",
    "retina": "COCO-Detection/retinanet_R_50_FPN_1x.yaml",
}


def zoo(name="."):
    return module("detectron2.model_zoo").get_config_file(name)


def loaded(path):
    config = module("detectron2.config")
    if str(path).endswith(".py"):
        return config.LazyConfig.load(str(path))
    cfg = config.get_cfg()
    cfg.merge_from_file(str(path))
    return cfg


def parts(cfg):
    """Its generator and its matcher. The head is built too, and must agree."""
    if "model" in cfg:
        owner, build = (
            cfg.model.get("proposal_generator") or cfg.model,
            module("detectron2.config").instantiate,
        )
        generator = build(owner.anchor_generator)
        assert {owner.head.num_anchors} == set(generator.num_anchors)
        return generator, build(owner.anchor_matcher)
    modeling = module("detectron2.modeling")
    with unfilled():
        model = modeling.META_ARCH_REGISTRY.get(cfg.MODEL.META_ARCHITECTURE)(cfg)
    owner = getattr(model, "proposal_generator", model)
    return owner.anchor_generator, owner.anchor_matcher


def built_anchors(generator, input_wh_px=(1066, 800)):
    """For one image, and its maps' rows and columns."""
    torch, (w, h) = module("torch"), input_wh_px
    cells = [(-(-h // stride_px), -(-w // stride_px)) for stride_px in generator.strides]
    return torch.cat([each.tensor for each in generator([torch.zeros(1, 1, *each) for each in cells])]), cells
