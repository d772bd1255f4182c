"""Print every arm's finished runs as CSV, beside the plugin's label-only figures for the same anchors."""

from __future__ import annotations

import argparse
import csv
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import plugin
from experiment import ARMS, RULES, Experiment


def arm_rows(experiment: Experiment, arm: str) -> Iterator[dict[str, Any]]:
    """Yield one row for each schedule. The spread is the highest AP less the lowest."""
    runs = experiment.finished_runs(arm)
    options = experiment.rule.PLUGIN_OPTIONS
    fit = plugin.check(experiment.config(arm), experiment.train_split.coco_json, *options)["before"]
    anchors_px = experiment.anchors_px(arm)
    for steps in sorted({run["steps"] for run in runs}):
        repeats = [run for run in runs if run["steps"] == steps]
        aps = [run["ap"] for run in repeats]
        yield {
            "arm": arm,
            "changed": anchors_px != experiment.anchors_px("stock"),
            "steps": steps,
            "ap": round(mean(aps), 1),
            "ap50": round(mean(run["ap50"] for run in repeats), 1),
            "ap_spread": round(max(aps) - min(aps), 1) if len(aps) > 1 else None,
            "score": round(fit["score"], 3),
            "mean_iou": round(fit["mean_iou"], 3),
            "ap_by_seed": " ".join(f"{run['seed']}:{run['ap']}" for run in repeats),
            "anchors_px": json.dumps(anchors_px, separators=(",", ":")),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path, help="as given to run.py")
    parser.add_argument("--work", type=Path, required=True, help="as given to run.py")
    parser.add_argument("--arms", nargs="+", default=ARMS)
    arguments = parser.parse_args()

    rows = []
    for rule, dataset in itertools.product(RULES, arguments.datasets):
        experiment = Experiment(rule, dataset, arguments.work)
        for arm in arguments.arms:
            if experiment.config(arm).exists():
                rows += [{"rule": rule, "dataset": dataset.name, **row} for row in arm_rows(experiment, arm)]
    if not rows:
        parser.error(f"no finished runs in {arguments.work}")
    writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


if __name__ == "__main__":
    main()
