"""Prints what model.py says of some networks, under uniform traffic or under the flows of one CSV file.

python estimate.py mesh.toml tree.toml shift.csv
"""

import csv
import sys
import tomllib
from pathlib import Path

import model  # pyright: ignore[reportMissingImports]

NODES = range(64)


def read_network(file: str) -> dict:
    return {"rows": 1, "concentration": 1} | tomllib.loads(Path(file).read_text(encoding="utf-8-sig"))


def read_flows(file: str) -> list[tuple[int, int, float]]:
    rows = csv.DictReader(Path(file).read_text(encoding="utf-8-sig").splitlines())
    return [(int(row["source"]), int(row["destination"]), float(row["rate"])) for row in rows]


def main(files: list[str]) -> None:
    tables = [file for file in files if file.endswith(".csv")]
    flows = read_flows(tables[0]) if tables else [(a, b, 1 / len(NODES)) for a in NODES for b in NODES]
    for file in (file for file in files if file not in tables):
        network = read_network(file)
        print(file)
        for name, arguments in (("mean_hops", [flows]), ("channel_load", [flows]), ("area", [])):
            try:
                print(f"  {name:14}{getattr(model, name)(network, *arguments):,.3f}")
            except NotImplementedError:
                print(f"  {name:14}not written yet")


if __name__ == "__main__":
    main(sys.argv[1:])
