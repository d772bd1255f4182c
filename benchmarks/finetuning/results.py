"""Print the finished runs as a table, after taking in those of any other results files."""

from __future__ import annotations

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

RECORD = Path(__file__).with_name("results.csv")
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


def table(rows: list[Row]) -> str:
    """List each seed's AP. An arm that has had several sets of anchors shows its latest."""
    arms = list(dict.fromkeys(row["arm"] for row in rows))
    runs: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        runs[tuple(row[column] for column in SETTING)][row["arm"]].append(row)
    lines = [[*SETTING, *arms], ["---"] * (len(SETTING) + len(arms))]
    for setting in sorted(runs, key=lambda setting: (*setting[:2], *map(int, setting[2:]))):
        cells = [runs[setting][arm] for arm in arms]
        latest = [[run["ap"] for run in cell if key(run)[-1] == key(cell[-1])[-1]] for cell in cells]
        lines.append([*setting, *map(", ".join, latest)])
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
