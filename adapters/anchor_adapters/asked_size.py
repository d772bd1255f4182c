"""--imgsz for a model whose input size lies in the user's pipelines, and is not ours to write."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from anchor_adapters.framework import Model, Size, asked_wh_px
from anchor_core import Resize
from anchor_core.errors import BadOption


@dataclass(frozen=True)
class AskedSize:
    own: Resize
    imgsz: Size | None

    @cached_property
    def resize(self) -> Resize:
        """To judge by."""
        own_px = self.own.input_wh_px
        wh_px = asked_wh_px(self.imgsz, own_px) if self.imgsz else own_px
        is_own = sorted(wh_px) == sorted(own_px) if self.own.mode == "keep-ratio" else wh_px == own_px
        return self.own if is_own else self.own.at(wh_px)

    @property
    def is_other(self) -> bool:
        return self.resize != self.own

    def sizing(self, own: str) -> str:
        w, h = self.resize.input_wh_px
        return f"{own}; here all scaled to {w:g}x{h:g} (--imgsz)" if self.is_other else own

    def comment(self, model: Model) -> str:
        """A line of Python to go above anchors that were fitted at another size."""
        return f"# {model.how_to_resize(self.resize.input_wh_px)}.\n" if self.is_other else ""

    def require_own(self, model: Model) -> None:
        if self.is_other:
            how = model.how_to_resize(self.resize.input_wh_px)
            raise BadOption(f"{model.path} trains at another size. {how}, then leave out --imgsz")
