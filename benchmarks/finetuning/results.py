"""Print the finished runs as a table, after taking in those of any other results files."""

from __future__ import annotations

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

RECORD = Path(__file__).with_name("results.csv")
VERDICTS = Path(__file__).with_name("verdicts.json")
ARMS = ("stock", "usual", "forced")
SETTING = ("model", "dataset", "input_px", "steps")
COLUMNS = (*SETTING, "seed", "arm", "ap", "ap50", "autoanchor_fires", "ap_by_class", "anchors")

Row = dict[str, Any]


def read(*paths: Path) -> list[Row]:
    texts = (path.read_text() for path in paths if path.exists())
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


def append(path: Path, row: Row) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def key(row: Row) -> tuple[Any, ...]:
    """Leave out the arm's name: a new fit is a new run, and one that changes nothing is not."""
    anchors = json.dumps(json.loads(row["anchors"], parse_int=float), sort_keys=True)
    return (*(str(row[column]) for column in (*SETTING, "seed")), anchors)


def subject(row: Row) -> str:
    """What a verdict is about."""
    return "{model} {dataset} {input_px}".format(**row)


def record_verdict(row: Row, change: bool, score_gain: float) -> None:
    verdicts = json.loads(VERDICTS.read_text())
    verdicts[subject(row)] = {"change": change, "score_gain": round(score_gain, 3)}
    VERDICTS.write_text(json.dumps(verdicts, indent=1, sort_keys=True) + "\n")


def latest(rows: list[Row]) -> dict[tuple[str, ...], dict[str, list[Row]]]:
    """By setting and arm, one run for each seed. Of several sets of anchors, an arm keeps its last."""
    runs: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(dict)
    for row in rows:
        arms = runs[tuple(row[column] for column in SETTING)]
        arms[row["arm"]] = [*(run for run in arms.get(row["arm"], ()) if key(run)[-1] == key(row)[-1]), row]
    return {each: runs[each] for each in sorted(runs, key=lambda each: (*each[:2], *map(int, each[2:])))}


def table(rows: list[Row]) -> str:
    arms = list(dict.fromkeys(row["arm"] for row in rows))
    lines = [[*SETTING, *arms], ["---"] * (len(SETTING) + len(arms))]
    for setting, runs in latest(rows).items():
        lines.append([*setting, *(", ".join(run["ap"] for run in runs.get(arm, ())) for arm in arms)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", type=Path, help=f"files whose new runs to add to {RECORD.name}")
    others = parser.parse_args().others
    for path in others:
        if not path.exists():
            parser.error(f"{path} does not exist")
    known = set(map(key, read(RECORD)))
    for row in read(*others):
        if key(row) not in known:
            known.add(key(row))
            append(RECORD, row)
    print(table(read(RECORD)))


if __name__ == "__main__":
    main()
