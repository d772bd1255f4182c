"""Train detectors that differ only in their anchors, and print each run's AP. Finished runs are reused."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import sys
from pathlib import Path

import cv2
import torch
from experiment import ARMS, RULES, Experiment


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path, help="folders with train.json and val.json")
    parser.add_argument("--work", type=Path, required=True, help="folder for configs and finished runs")
    parser.add_argument(
        "--resnet18", type=Path, required=True, help="ImageNet weights, as a torch state dict"
    )
    parser.add_argument("--rules", nargs="+", choices=RULES, default=RULES)
    parser.add_argument("--arms", nargs="+", default=ARMS, help="stock, usual, ours, or a name for --anchors")
    parser.add_argument("--anchors", type=json.loads, help="JSON for the rule's config_text")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--schedule", type=float, default=1, help="multiple of the rule's usual steps")
    arguments = parser.parse_args()
    if arguments.anchors and set(arguments.arms) & set(ARMS):
        parser.error("--anchors needs a new name in --arms")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # One thread keeps a run repeatable to the last digit.
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    for rule, dataset in itertools.product(arguments.rules, arguments.datasets):
        experiment = Experiment(rule, dataset, arguments.work)
        steps = round(arguments.schedule * experiment.rule.STEPS)
        for arm, seed in itertools.product(arguments.arms, arguments.seeds):
            with contextlib.redirect_stdout(sys.stderr):
                experiment.write_config(arm, arguments.anchors)
                run = experiment.run(arm, seed, steps, arguments.resnet18)
            anchors_px = json.dumps(run["anchors_px"][:3], separators=(",", ":"))
            scores = f"AP={run['ap']} AP50={run['ap50']} {run['cpu_s']}s"
            print(f"{rule} {dataset.name} {arm} seed={seed} steps={steps} {scores} {anchors_px}", flush=True)


if __name__ == "__main__":
    main()
