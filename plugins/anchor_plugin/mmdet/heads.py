"""The heads of a live model that hold stored generators."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import numpy as np

from anchor_adapters.mmdet.generators import in_config_order
from anchor_adapters.mmdet.tree import Tree
from anchor_core.errors import AnchorError
from anchor_core.family import Family
from anchor_plugin.absorbing import absorb_deltas, absorb_exponential, absorb_sigmoid, shrinkage
from anchor_plugin.mmdet.stored import Stored

SHARED_CONVS = ("rpn_reg", "retina_reg", "conv_reg")


def live_heads(runner: Any) -> list[Any]:
    """The model's first. A semi-supervised model has two, and weight averaging keeps a copy of each."""
    models = [runner.model, *(hook.ema_model for hook in runner.hooks if hasattr(hook, "ema_model"))]
    return [module for model in models for module in model.modules() if generators(module)]


def generators(head: Any) -> dict[str, Stored]:
    """By config key."""
    found = {name: child for name, child in head.named_children() if isinstance(child, Stored)}
    if "prior_generator" in found and not hasattr(head, "head_module"):  # MMYOLO's key, but not MMDetection's
        found["anchor_generator"] = found.pop("prior_generator")
    return found


def set_generators(head: Any, head_config: Tree) -> None:
    for key, generator in generators(head).items():
        generator.rebuild(head_config[key])
    if hasattr(head, "priors_base_sizes"):  # MMYOLO trains from a copy, and caches its grids
        sizes = head.priors_base_sizes
        sizes.copy_(
            sizes.new_tensor(head.prior_generator.base_sizes)
            / sizes.new_tensor(head.featmap_strides)[:, None, None]
        )
        head.featmap_sizes = None


def plan_absorption(head: Any, generator: Tree, old: Family, new: Family) -> list[Callable[[], None]]:
    """The edits that make `head` decode the same boxes. Planning changes nothing, so it may fail safely."""
    ratios = in_config_order(generator, list(map(shrinkage, old.levels, new.levels)))
    coder = head.bbox_coder
    name = type(coder).__name__
    if name == "YOLOBBoxCoder":
        return [partial(absorb_exponential, conv, ratio) for conv, ratio in zip(head.convs_pred, ratios)]
    if name == "YOLOv5BBoxCoder":
        lists = [convs for key, convs in head.head_module.named_children() if key.endswith("convs_pred")]
        return [
            partial(absorb_sigmoid, _last_conv(conv), ratio)
            for convs in lists
            for conv, ratio in zip(convs, ratios)
        ]
    if name == "DeltaXYWHBBoxCoder" and not hasattr(head, "approx_anchor_generator"):
        absorb = partial(absorb_deltas, means=np.array(coder.means), stds=np.array(coder.stds))
        for conv in (getattr(head, key) for key in SHARED_CONVS if hasattr(head, key)):
            return [partial(absorb, conv, np.exp(np.log(ratios).mean(axis=0)))]
        if "SSD" in type(head).__name__:
            return [partial(absorb, _last_conv(conv), ratio) for conv, ratio in zip(head.reg_convs, ratios)]
    raise AnchorError(
        f"{type(head).__name__} cannot change anchors in mid-training: leave out start_epoch and refit_every"
    )


def _last_conv(module: Any) -> Any:
    return [part for part in module.modules() if hasattr(part, "out_channels") and hasattr(part, "weight")][
        -1
    ]
