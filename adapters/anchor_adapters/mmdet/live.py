"""The model in an mmengine runner, through its heads that hold stored generators."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np

from anchor_adapters.absorbing import absorb_deltas, absorb_exponential, absorb_sigmoid
from anchor_adapters.files import read_config
from anchor_adapters.framework import Live
from anchor_adapters.labels.dataset import Dataset, ReadOptions
from anchor_adapters.mmdet.config import MmdetConfig
from anchor_adapters.mmdet.datasets import live_leaves, numbered, read_live
from anchor_adapters.mmdet.generators import in_config_order
from anchor_adapters.mmdet.head import Head
from anchor_adapters.mmdet.hooking import portable
from anchor_adapters.mmdet.tree import Tree, at
from anchor_core import AnchorError, Array, Family

SHARED_CONVS = ("rpn_reg", "retina_reg", "conv_reg")


class LiveMmdet(MmdetConfig, Live):
    def __init__(self, runner: Any, skip_transform: Sequence[str] = ()) -> None:
        """Its config is the runner's, with any anchors that came with loaded weights."""
        # A semi-supervised model has two heads, and weight averaging keeps a copy of each.
        models = [runner.model, *(hook.ema_model for hook in runner.hooks if hasattr(hook, "ema_model"))]
        self.heads = [module for model in models for module in model.modules() if generators(module)]
        self._runner, tree = runner, runner.cfg.to_dict()
        if self.heads:
            in_force = {key: dict(own.settings) for key, own in generators(self.heads[0]).items()}
            Head.find(tree).settings.update(in_force)
        super().__init__(Path(runner.cfg.filename or "config.py"), "", (), skip_transform, tree)

    def read_data(self, options: ReadOptions) -> list[Dataset]:
        leaves = live_leaves(self._runner.train_dataloader.dataset)
        datasets = [read_live(leaf, type(leaf).__name__, options) for leaf in leaves]
        return numbered(datasets) if len(datasets) == len(self._pipelines) else datasets

    def edit_for(self, anchors: Family) -> tuple[str, str]:
        with suppress(AnchorError, OSError):  # a config made in code has no file to show the edit on
            own = MmdetConfig(self.path, read_config(self.path))
            return own.text, own.edit(anchors)
        return "", ""

    def absorption(self, anchors: Family) -> list[Callable[[], None]]:
        """The edits that make each head decode the same boxes. Planning changes nothing, so it may fail."""
        ratios = [np.divide(a.anchors_px, b.anchors_px) for a, b in zip(self.anchors.levels, anchors.levels)]
        ratios = in_config_order(self.head.generator, ratios)
        return [edit for head in self.heads for edit in _absorption(head, ratios)]

    def set_anchors(self, anchors: Family, *, absorb: bool) -> None:
        edits = self.absorption(anchors) if absorb else []
        for path, value in self.head.changes(anchors).items():
            at(self.tree, path[:-1])[path[-1]] = value
        for edit in edits:
            edit()
        for head in self.heads:
            set_generators(head, self.head.settings)

    def publish(self) -> dict[Path, str]:
        """mmengine holds the config four times, and each copy is some tool's source."""
        for head in self.heads:  # loading a checkpoint sets the generators, but not what is made from them
            set_generators(head, self.head.settings)
        runner, name = self._runner, self._runner.cfg.filename
        if not self.heads or portable(self.tree) == runner.cfg.to_dict():
            return {}
        runner.cfg = type(runner.cfg)(portable(self.tree), cfg_text="-", filename=name)
        runner.message_hub.update_info("cfg", text := runner.cfg.pretty_text)
        dump = Path(runner.work_dir, Path(name).name if name else f"{runner.timestamp}.py")
        return dict.fromkeys([dump, *Path(runner.log_dir).glob("vis_data/config.py")], text)


def generators(head: Any) -> dict[str, Any]:
    """By config key."""
    found = {name: child for name, child in head.named_children() if hasattr(child, "rebuild")}
    if "prior_generator" in found and not hasattr(head, "head_module"):  # MMYOLO's key, but not MMDetection's
        found["anchor_generator"] = found.pop("prior_generator")
    return found


def set_generators(head: Any, head_config: Tree) -> None:
    for key, generator in generators(head).items():
        generator.rebuild(head_config[key])
    if hasattr(head, "priors_base_sizes"):  # MMYOLO trains from a copy, and caches its grids
        sizes = head.priors_base_sizes
        strides_px = sizes.new_tensor(head.featmap_strides)[:, None, None]
        sizes.copy_(sizes.new_tensor(head.prior_generator.base_sizes) / strides_px)
        head.featmap_sizes = None


def _absorption(head: Any, ratios: Sequence[Array]) -> list[Callable[[], None]]:
    coder = head.bbox_coder
    name = type(coder).__name__
    if name == "YOLOBBoxCoder":
        return [partial(absorb_exponential, conv, ratio) for conv, ratio in zip(head.convs_pred, ratios)]
    if name == "YOLOv5BBoxCoder":
        lists = [convs for key, convs in head.head_module.named_children() if key.endswith("convs_pred")]
        pairs = [pair for convs in lists for pair in zip(convs, ratios)]
        return [partial(absorb_sigmoid, _last_conv(conv), ratio) for conv, ratio in pairs]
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
    *_, last = (
        each for each in module.modules() if hasattr(each, "out_channels") and hasattr(each, "weight")
    )
    return last
