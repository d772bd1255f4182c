"""Faults that a hand edit leaves in an MMDetection config."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches

from anchor_adapters.mmdet.head import GENERATOR_KEYS, SQUARE_KEY, Head
from anchor_adapters.mmdet.tree import ConfigSource, dotted, kind, walk
from anchor_adapters.mmdet.version2 import is_version2
from anchor_adapters.values import plain
from anchor_core import Finding, anchor_counts

COMMON_KEYS, VERSION3_KEYS = "type strides", "_scope_ use_box_type"
SSD_KEYS = "ratios basesize_ratio_range input_size scale_major"
KEYS = {
    "YOLOAnchorGenerator": "base_sizes",
    "SSDAnchorGenerator": f"{SSD_KEYS} min_sizes max_sizes",
    "LegacySSDAnchorGenerator": SSD_KEYS,
}
PLAIN_KEYS = "ratios scales base_sizes scale_major octave_base_scale scales_per_octave centers center_offset"


def config_faults(head: Head, source: ConfigSource, name: str) -> list[Finding]:
    fatal = [Finding(key, f"{name}: {problem}", stops_training=True) for key, problem in _mismatches(head)]
    return [*fatal, *_idle_overrides(head, source, name)]


def _mismatches(head: Head) -> Iterator[tuple[str, str]]:
    generator, settings, counts = head.generator, head.settings, anchor_counts(head.family().levels)
    known = f"{COMMON_KEYS} {KEYS.get(kind(generator), PLAIN_KEYS)}".split()
    known += [] if is_version2(head.config) else VERSION3_KEYS.split()
    for key in (key for key in generator if key not in known):
        guess = "".join(f": write `{each}`" for each in get_close_matches(str(key), known, 1))
        yield "key", f"{kind(generator)} takes no `{key}`{guess or ': remove it'}"
    neck = head.config["model"].get("neck") or {}
    if kind(neck) in ("FPN", "PAFPN") and neck.get("num_outs") != len(counts):
        yield "levels", f"{len(counts)} strides, but the neck's `num_outs` is {neck.get('num_outs')}"
    if kind(generator) == "YOLOAnchorGenerator" and len(set(counts)) > 1:
        yield "filters", f"the levels have {counts} anchors, and MMDetection needs equal counts"
    declared = (settings.get("head_module") or {}).get("num_base_priors", 3)
    if "head_module" in settings and declared != counts[0]:
        yield "filters", f"`num_base_priors` is {declared}, but each level has {counts[0]} anchors"
    if SQUARE_KEY in settings and settings[SQUARE_KEY]["scales"][0] != generator.get("octave_base_scale"):
        yield "filters", "the square generator's scale must equal `octave_base_scale`"


def _idle_overrides(head: Head, source: ConfigSource, name: str) -> Iterator[Finding]:
    generator, place = head.generator, dotted(head.generator_path)
    for path, node in walk(head.config["model"], ("model",)):
        if str(path[-1]).endswith(GENERATOR_KEYS) and not kind(node):
            yield Finding("idle", f"{name}: {dotted(path)} has no effect: use {place}", {"value": node})
    variable = head.config.get("anchors")
    if variable is not None and plain(variable) != plain(generator.get("base_sizes")):
        for found in source.find_all(("anchors",)):
            where = f"{name}:{found.node.lineno}"
            problem = f"this variable has no effect, as it does not reach {place}"
            yield Finding("idle", f"{where}: {problem}", {"value": plain(variable)})
    for key, value in generator.items():
        for found in source.find_all((*head.generator_path, key)):
            where = f"{name}:{found.node.lineno}"
            if key == "basesize_ratio_range" and generator.get("min_sizes"):
                yield Finding("idle", f"{where}: `{key}` has no effect beside `min_sizes`", is_fault=False)
            with suppress(ValueError, TypeError):  # only a literal can be compared
                if (written := plain(ast.literal_eval(found.node))) != plain(value):
                    problem = f"this `{key}` has no effect, as {value} overrides it"
                    yield Finding("idle", f"{where}: {problem}", {"value": written})
