"""The strides of a head's levels.

Known modules and joins fix how the maps' sizes relate. What they leave open is read from the other modules'
arguments, and that reading stands only where the comments or the depth of the backbone bear it out.
Neither is enough alone: a 2 may be no stride, and comments are copied from model to model.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from anchor_adapters.editing.yaml_document import Document
from anchor_adapters.ultralytics.heads import Head
from anchor_adapters.ultralytics.layers import JOINS, Layer, stated_strides_px
from anchor_core import AnchorError

IMAGE = -1
PLAIN_STRIDES_PX = [8, 16, 32]
USUAL_STRIDES_PX = ([16, 32], PLAIN_STRIDES_PX, [4, 8, 16, 32], [8, 16, 32, 64])
BACKBONE_STRIDE_PX = 32  # where nearly every backbone ends
MAX_STRIDE_PX = 512


class Maps:
    """Each layer's output, then the image. The maps of one group have known sizes against each other."""

    def __init__(self, layers: int) -> None:
        self._group, self._halvings = list(range(layers + 1)), [0.0] * (layers + 1)

    def factor(self, source: int, output: int) -> float | None:
        if self._group[source] != self._group[output]:
            return None
        return round(math.pow(2, min(self._halvings[output] - self._halvings[source], 99)), 9)

    def tie(self, source: int, output: int, factor: float) -> bool:
        """Make the output's stride so many times the source's. False if it is already another."""
        if (known := self.factor(source, output)) is not None:
            return math.isclose(known, factor, rel_tol=1e-6)
        shift = self._halvings[source] + math.log2(factor) - self._halvings[output]
        for member in [n for n, group in enumerate(self._group) if group == self._group[output]]:
            self._group[member] = self._group[source]
            self._halvings[member] += shift
        return True

    def strides_px(self, outputs: Iterable[int]) -> list[float]:
        """0 for one that is still open."""
        strides_px = [self.factor(IMAGE, output) or 0.0 for output in outputs]
        return [int(stride) if stride.is_integer() else stride for stride in strides_px]


class Network:
    def __init__(self, model: Document) -> None:
        self._model, self._head = model, Head.of(model)
        self._body = self._head.body
        self._sources = [self._numbered(n, layer) for n, layer in enumerate([*self._body, self._head.layer])]
        self._backbone_layers = min(len(model.values["backbone"]), len(self._body))
        self._open = [n for n, layer in enumerate(self._body) if layer.factor is None]
        self._unknown = ", ".join(dict.fromkeys(self._body[n].module for n in self._open))

    def strides_px(self) -> tuple[list[float], list[str]]:
        maps = self._known_maps()
        if all(maps.strides_px(self._sources[-1])):
            levels_px = self._levels_px(maps)
            if not _are_sane(levels_px):
                raise self._unsure(maps)
            return levels_px, []
        maps, plain = (self._guessed_maps(reads_arguments=reads) for reads in (True, False))
        levels_px = (
            self._confirmed_px(maps)
            or self._with_deeper_stem_px(maps)
            or self._confirmed_px(plain)
            or self._with_whole_backbone_px(maps, plain)
        )
        if not _are_sane(levels_px):
            raise self._unsure(maps)
        basis = "the layers" + " and the comments" * (sorted(levels_px) in self._stated_px(len(levels_px)))
        return levels_px, [
            f"{self._unknown} {'are' if ',' in self._unknown else 'is'} not known to us. We take the strides "
            f"to be {_listed(levels_px)}, from {basis}: if not, give --strides"
        ]

    def _numbered(self, number: int, layer: Layer) -> list[int]:
        if not all(-max(number, 1) <= source < number for source in layer.sources):
            raise self._model.error(
                "head",
                f"layer {number} takes {layer.sources}, which are not all before it: mend that or, if the "
                "backbone counts as several layers, give the heads' strides with --strides",
            )
        return [source if source >= 0 else number + source for source in layer.sources]

    def _known_maps(self) -> Maps:
        maps = Maps(len(self._body))
        for number, (layer, sources) in enumerate(zip(self._body, self._sources)):
            # CBFuse resizes to its last input, and an attention pool passes the layer before it on.
            source = {"CBFuse": sources[-1], "ImagePoolingAttn": number - 1}.get(layer.module, sources[0])
            if factor := layer.factor:
                maps.tie(source, number, factor)
            if layer.module in JOINS and not all(maps.tie(number, each, 1) for each in sources):
                raise self._model.error(
                    "head",
                    f"layer {number} seems to join maps of different sizes: "
                    "give the heads' strides with --strides",
                )
        return maps

    def _guessed_maps(self, *, reads_arguments: bool) -> Maps:
        """The surest guesses come first, so that the joins correct the others."""
        maps = self._known_maps()
        merges = [n for n in self._open if len(self._sources[n]) > 1]
        for number in merges:  # an input was resized to fit, so this is a join by another name
            if any(self._body[source].factor not in (None, 1) for source in self._sources[number]):
                for source in self._sources[number]:
                    maps.tie(number, source, 1)

        # A block follows its downsampler, and the joins reach the later layers: so go from last to first.
        likely = {n: self._body[n].likely_factor if reads_arguments else 1 for n in reversed(self._open)}
        kinds = {n: self._body[n].kind for n in likely if n not in merges}
        shown: dict[str, float] = {}
        for number in sorted(kinds, key=likely.__getitem__):
            for other in list(kinds):  # what the joins show of one layer holds for its kind
                if other != number and (factor := maps.factor(self._sources[other][0], other)):
                    shown.setdefault(kinds.pop(other), factor)
            if number in kinds:
                maps.tie(self._sources[number][0], number, shown.get(kinds[number], likely[number]))
        for number in merges:
            maps.tie(self._sources[number][0], number, 1)
        return maps

    def _confirmed_px(self, maps: Maps) -> list[float]:
        levels_px = self._levels_px(maps)
        if len(set(levels_px)) < len(levels_px):  # each level may be a blend of them all
            blends = [self._sources[n] for n in self._open if len(self._sources[n]) > 1]
            blended_px = sorted({stride for sources in blends for stride in maps.strides_px(sources)})
            return blended_px if blended_px in self._stated_px(len(levels_px), ordered=True) else []
        # A stem that we do not know may hide a stride, and make 8 to 64 look like 4 to 32.
        least_px = BACKBONE_STRIDE_PX if self._stem else 1
        if not least_px <= self._backbone_px(maps) <= max([BACKBONE_STRIDE_PX, *levels_px]):
            return []
        usual_px = [PLAIN_STRIDES_PX] if self._stem else USUAL_STRIDES_PX
        return levels_px if sorted(levels_px) in (self._stated_px(len(levels_px)) or usual_px) else []

    def _with_deeper_stem_px(self, maps: Maps) -> list[float]:
        """A first layer often holds several stages. Then the backbone must come to end where most do."""
        stem, read_px = self._stem, self._levels_px(maps)
        hidden = BACKBONE_STRIDE_PX / self._backbone_px(maps)
        is_end_used = any(self._backbone_layers - 1 in sources for sources in self._sources)
        if not stem or hidden <= 1 or not is_end_used or sorted(read_px) in USUAL_STRIDES_PX:
            return []
        # Where its arguments or its comment give it a stride, the comment must give this one.
        if (stem.stated_px or stem.likely_factor > 1) and stem.stated_px != [stem.likely_factor * hidden]:
            return []
        levels_px: list[float] = [round(stride * hidden) for stride in read_px]
        stated_px = self._stated_px(len(levels_px))
        return levels_px if stated_px and all(each == sorted(levels_px) for each in stated_px) else []

    def _with_whole_backbone_px(self, maps: Maps, plain: Maps) -> list[float]:
        """If known modules alone take the backbone to its full depth, no other can hold a stride."""
        levels_px, inner = self._levels_px(maps), [n for n in self._open if n < self._backbone_layers]
        depth_px = max([BACKBONE_STRIDE_PX, *map(max, self._stated_px(len(levels_px)))])
        is_whole = (
            all(maps.factor(self._sources[n][0], n) == 1 for n in inner)
            and self._backbone_px(maps) >= depth_px
            and levels_px == self._levels_px(plain)
            and len(set(levels_px)) == len(levels_px)
        )
        return levels_px if is_whole else []

    @property
    def _stem(self) -> Layer | None:
        """The first layer that may shrink the image, unless we know it."""
        first = next(layer for layer in self._body if layer.factor != 1)
        return None if first.factor else first

    def _levels_px(self, maps: Maps) -> list[float]:
        return self._head.levels_px(maps.strides_px(self._sources[-1]))

    def _backbone_px(self, maps: Maps) -> float:
        return max(1, *maps.strides_px(range(self._backbone_layers)))

    def _stated_px(self, levels: int, *, ordered: bool = False) -> list[list[int]]:
        """What the comments on the anchors' rows say, and the one on the head."""
        rows = stated_strides_px(self._model, "anchors")
        claims = [[row[0] for row in rows if len(row) == 1], self._head.layer.stated_px]
        return [
            each if ordered else sorted(each) for each in claims if 0 < len(set(each)) == len(each) == levels
        ]

    def _unsure(self, maps: Maps) -> AnchorError:
        inputs_px, levels_px = maps.strides_px(self._sources[-1]), self._levels_px(maps)
        problem = f"the strides come out as {_listed(inputs_px)}"
        if not levels_px:
            problem += f", and we do not know which inputs of {self._head.module} are levels"
            problem += ", or whether it uses its anchors. If it does" * self._head.has_anchors
        else:
            other_px = [each for each in self._stated_px(len(levels_px)) if each != sorted(levels_px)]
            problem += f" where the comments say {_listed(other_px[0])}" if other_px else ""
            problem += f", and we do not know {self._unknown}" if self._unknown else ""
        return self._model.error("head", f"{problem}: give the heads' strides with --strides")


def head_strides_px(model: Document) -> tuple[list[float], list[str]]:
    """In the order of the head's inputs, with a note if they rest on modules that we do not know."""
    return Network(model).strides_px()


def _are_sane(strides_px: list[float]) -> bool:
    return bool(strides_px) and all(1 <= stride <= MAX_STRIDE_PX for stride in strides_px)


def _listed(strides_px: Iterable[float]) -> str:
    return ", ".join(f"{stride:g}" for stride in strides_px)
