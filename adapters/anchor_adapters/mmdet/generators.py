"""MMDetection's anchor generators as families, and back."""

from collections.abc import Sequence
from typing import Any

from anchor_adapters.framework import UnknownAnchors
from anchor_adapters.mmdet.tree import Tree, kind, pair
from anchor_adapters.values import MAX_LEVELS, MAX_PER_AXIS, plain, positive
from anchor_core import AnchorError, Family, FreePairs, Level, Pair, anchor_counts
from anchor_core.anchors.scales import Cell, ScalesRatios, octave
from anchor_core.anchors.ssd import SsdSizes

MODELLED = [f"{prefix}AnchorGenerator" for prefix in ("", "Legacy", "SSD", "LegacySSD", "YOLO")]
# The first level's minimum and maximum, in percent of the input, by input size and the range's lower end.
SSD_FIRST_PERCENT = {(300, 0.15): (7, 15), (300, 0.2): (10, 20), (512, 0.1): (4, 10), (512, 0.15): (7, 15)}


def read_family(generator: Tree) -> Family:
    name = kind(generator)
    if name not in MODELLED:
        raise UnknownAnchors(f"we do not model {name}, so nothing was changed")
    strides_px = positive("strides", _sorted(generator, _strides(generator)), MAX_LEVELS)
    if name == "YOLOAnchorGenerator":
        rows = _sorted(generator, generator["base_sizes"])
        anchors = [tuple(pair(positive("base_sizes", pair(size))) for size in row) for row in rows]
        return FreePairs(tuple(map(Level, strides_px, anchors)))
    if name in ("SSDAnchorGenerator", "LegacySSDAnchorGenerator"):
        legacy = name.startswith("Legacy")
        min_sizes_px, max_sizes_px = (
            positive("sizes", _sorted(generator, row)) for row in _ssd_px(generator)
        )
        rows = _sorted(generator, generator["ratios"])
        ratios = tuple(positive("ratios", own) if own else () for own in rows)
        centres_px = tuple(pair((stride - 1) / 2) for stride in strides_px if legacy)
        cell = Cell(generator.get("scale_major", True), centres_px)
        return SsdSizes(strides_px, min_sizes_px, max_sizes_px, ratios, not legacy, cell)

    bases_px = positive("base_sizes", _sorted(generator, generator.get("base_sizes") or _strides(generator)))
    offset, is_octave = generator.get("center_offset", 0), generator.get("scales") is None
    if is_octave == (generator.get("octave_base_scale") is None):
        raise AnchorError("give either `scales` or `octave_base_scale`, and set the other to None")
    centres: Sequence[Pair] = [pair(offset * (base - 1)) for base in bases_px]
    if generator.get("centers"):
        centres = [pair(centre) for centre in _sorted(generator, generator["centers"])]
    count = min(generator["scales_per_octave"], MAX_PER_AXIS + 1) if is_octave else 0
    return ScalesRatios(
        strides_px=strides_px,
        base_sizes_px=bases_px,
        scales=positive(
            "scales", octave(generator["octave_base_scale"], count) if is_octave else generator["scales"]
        ),
        ratios=positive("ratios", generator["ratios"]),
        is_octave=is_octave,
        # An offset is a share of the base size, so new bases would move the anchors too.
        has_free_bases=bool(generator.get("base_sizes")) and not offset,
        cell=Cell(generator.get("scale_major", True), tuple(centres) if name.startswith("Legacy") else ()),
    )


def generator_values(generator: Tree, family: Any) -> Tree:
    """The keys to set, so that `generator` gives `family`, which is of the kind that it was read as."""
    shared: Tree = {}
    if kind(generator) == "YOLOAnchorGenerator":
        if len(set(anchor_counts(family.levels))) > 1:
            raise AnchorError(
                "MMDetection needs as many anchors on every level: make -k a multiple of the levels"
            )
        rows = {"base_sizes": [[tuple(plain(size)) for size in level.anchors_px] for level in family.levels]}
    elif kind(generator).endswith("SSDAnchorGenerator"):
        sizes = {"min_sizes": plain(family.min_sizes_px), "max_sizes": plain(family.max_sizes_px)}
        rows = {**(sizes if family.has_free_sizes else {}), "ratios": plain(family.ratios)}
    else:
        shared = {"scales": plain(family.scales)}
        if family.is_octave:
            shared = {"octave_base_scale": plain(family.scales[0]), "scales_per_octave": len(family.scales)}
        shared["ratios"] = list(family.ratios)
        rows = {"base_sizes": plain(family.base_sizes_px)} if family.has_free_bases else {}
    values = {**shared, **{key: in_config_order(generator, row) for key, row in rows.items()}}
    return {key: value for key, value in values.items() if plain(generator.get(key)) != plain(value)}


def _strides(generator: Tree) -> list[float]:
    return [min(pair(stride)) for stride in generator["strides"]]


def _order(generator: Tree) -> list[int]:
    strides_px = _strides(generator)
    return sorted(range(len(strides_px)), key=strides_px.__getitem__)


def _sorted(generator: Tree, per_level: Sequence[Any]) -> list[Any]:
    """Finest level first. MMDetection's YOLO configs list the coarsest first."""
    if len(per_level) != len(generator["strides"]):
        raise AnchorError(
            f"{len(generator['strides'])} strides need a list of as many entries, not {per_level}"
        )
    return [per_level[number] for number in _order(generator)]


def in_config_order(generator: Tree, per_level: Sequence[Any]) -> list[Any]:
    by_place = dict(zip(_order(generator), per_level))
    return [by_place[number] for number in range(len(per_level))]


def _ssd_px(generator: Tree) -> tuple[Sequence[float], Sequence[float]]:
    if generator.get("min_sizes"):
        return generator["min_sizes"], generator["max_sizes"]
    input_px = generator.get("input_size", 300)
    low, high = generator.get("basesize_ratio_range", (0.15, 0.9))
    if (input_px, low) not in SSD_FIRST_PERCENT:
        raise AnchorError(f"SSD has no sizes for input {input_px} and a range from {low}: give `min_sizes`")
    step = (int(high * 100) - int(low * 100)) // (len(generator["strides"]) - 2)
    starts = range(int(low * 100), int(high * 100) + 1, step)
    percents = [SSD_FIRST_PERCENT[input_px, low], *((start, start + step) for start in starts)]
    return [input_px * low // 100 for low, _ in percents], [input_px * high // 100 for _, high in percents]
