"""Print the manual's table of arms, and what following our verdict would have gained."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import results
from scipy.stats import spearmanr

MIN_DATASETS = 4  # with fewer, a threshold chosen on the others means nothing


@dataclass(frozen=True)
class Case:
    """One model on one dataset, at the longest schedule that has both the stock and the forced arm."""

    model: str
    dataset: str
    steps: int
    aps: dict[str, list[float]]  # by arm, one for each seed
    autoanchor_fires: bool
    change: bool | None
    score_gain: float

    def gain(self, arm: str) -> float:
        return float(np.mean(self.aps[arm]) - np.mean(self.aps["stock"]))

    def gain_if(self, change: bool | None) -> float:
        return self.gain("forced" if change else "stock")

    def regret_if(self, change: bool | None) -> float:
        return max(map(self.gain, self.aps)) - self.gain_if(change)


def arm_runs(rows: list[results.Row]) -> dict[tuple[str, ...], dict[str, list[float]]]:
    return {
        setting: {
            arm: [float(run["ap"]) for run in runs] for arm, runs in arms.items() if arm in results.ARMS
        }
        for setting, arms in results.latest(rows).items()
    }


def read_cases(rows: list[results.Row]) -> list[Case]:
    verdicts, cases = json.loads(results.VERDICTS.read_text()), {}
    fired = {results.subject(row) for row in rows if row["autoanchor_fires"] == "True"}
    for setting, aps in arm_runs(rows).items():  # longer schedules come later
        if {"stock", "forced"} <= set(aps):
            row = dict(zip(results.SETTING, setting))
            subject = results.subject(row)
            verdict = verdicts.get(subject, {"change": None, "score_gain": np.nan})
            cases[subject] = Case(
                row["model"], row["dataset"], int(row["steps"]), aps, subject in fired, **verdict
            )
    return list(cases.values())


def left_out_regrets(cases: list[Case]) -> list[float]:
    """Each dataset's, under the least gain in score that is best on the others. Ties go to the higher."""
    regrets = []
    for case in cases:
        others = [other for other in cases if other is not case]
        gains = np.sort([other.score_gain for other in others])
        bars = [np.inf, *(gains[1:] + gains[:-1])[::-1] / 2, -np.inf]
        totals = [sum(other.regret_if(other.score_gain > bar) for other in others) for bar in bars]
        regrets.append(case.regret_if(case.score_gain > bars[np.argmin(totals)]))
    return regrets


def seed_spread(rows: list[results.Row], model: str) -> str:
    """The standard deviation of AP between seeds, pooled over the model's repeated runs."""
    arms = [aps for setting, own in arm_runs(rows).items() if setting[0] == model for aps in own.values()]
    repeats = sum(len(aps) - 1 for aps in arms)
    squares = sum(len(aps) * np.var(aps) for aps in arms)
    return f"{np.sqrt(squares / repeats):.1f}, from {repeats} repeats" if repeats else "not measured"


def figures(cases: list[Case]) -> dict[str, str]:
    gains = [case.gain_if(case.change) for case in cases]
    regrets, left_out = [case.regret_if(case.change) for case in cases], left_out_regrets(cases)
    correlation = spearmanr([case.score_gain for case in cases], [case.gain("forced") for case in cases])[0]
    found = {
        "Our default's gain: mean, least": f"{np.mean(gains):+.1f}, {min(gains):+.1f}",
        "The usual tool's: mean, least": "{:+.1f}, {:+.1f}".format(
            *(reduce([case.gain("usual") for case in cases]) for reduce in (np.mean, min))
        ),
        "Regret: mean, worst": f"{np.mean(regrets):.1f}, {max(regrets):.1f}",
        "Left-out regret: mean, worst": f"{np.mean(left_out):.1f}, {max(left_out):.1f}",
        "Rank correlation of the gains in score and AP": f"{correlation:.2f}",
    }
    if cases[0].model == "yolov5n":
        shipped = [case.gain("usual" if case.autoanchor_fires else "stock") for case in cases]
        found["AutoAnchor's mean gain, as shipped"] = f"{np.mean(shipped):+.1f}"
    return found


def line(case: Case) -> str:
    aps = [", ".join(f"{ap:.1f}" for ap in case.aps.get(arm, ())) for arm in results.ARMS]
    verdict = "" if case.change is None else f"{'change' if case.change else 'keep'}, {case.score_gain:.2f}"
    return f"| {' | '.join([case.model, case.dataset, f'{case.steps:,}', *aps, verdict])} |"


def main() -> None:
    rows = results.read(results.RECORD)
    complete: dict[str, list[Case]] = defaultdict(list)
    print("| Model | Dataset | Steps | Stock | Usual tool | Ours, forced | Verdict, gain in score |")
    print("|---" * 7 + "|")
    for case in read_cases(rows):
        print(line(case))
        if "usual" in case.aps and case.change is not None:
            complete[case.model].append(case)
    for model, cases in complete.items():
        if len(cases) >= MIN_DATASETS:
            print(f"\n{model}, {len(cases)} datasets. Spread between seeds: {seed_spread(rows, model)}")
            print(*(f"  {name}: {value}" for name, value in figures(cases).items()), sep="\n")


if __name__ == "__main__":
    main()
