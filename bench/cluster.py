"""The cluster model's accuracy on measurements left out of its fit, and its speed.

python -m bench.cluster [--data FOLDER] [-o FOLDER]
"""

import argparse
import csv
import json
import re
import resource
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from busloom.app.cluster import chain, questions
from busloom.app.cluster.health import check
from busloom.app.cluster.tables import Measured, read
from busloom.app.report.charts import Chart, Series, save
from busloom.app.system import load_system
from busloom.base.files import write_whole
from busloom.models.cluster import health
from busloom.models.cluster.arrays import Values
from busloom.models.cluster.catalogue import DATA
from busloom.models.cluster.collective_rows import machine_of
from busloom.models.cluster.collectives import bus_factor
from busloom.models.cluster.constants import Constants, fitted, unfitted
from busloom.models.cluster.fitting import Errors
from busloom.models.cluster.logs import Log, Point, Sweep
from busloom.models.cluster.tables import Row

from .memory import peak_mb

TARGETS = {
    "ring collectives, 16 MiB and up": "10 / 30",
    "ring collectives, all sizes": "20",
    "all-to-all and send/receive, 16 MiB and up": "20",
    "dense training step": "8",
    "mixture-of-experts training step": "20",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with collectives.csv, training.csv and inference.csv"
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("build/bench"), help="where the plots go")
    parser.add_argument(
        "--record", action="store_true", help="measure the default designs into recorded.json; then fit again"
    )
    arguments = parser.parse_args()
    if arguments.record:
        record()
        return
    speed()
    if arguments.data is None:
        print("\nFor accuracy, give --data a folder of measurements.")
        return
    table = next(arguments.data.rglob("collectives.csv"), None)
    if table is None:
        parser.error(f"no collectives.csv under {arguments.data}")
    accuracy(table.parent, arguments.output)
    verdicts(table.parent)


def record() -> None:
    measured = chain.measure_system(load_system({}), everything=True)
    fabric = measured.machine.fabric_gbs / measured.system.chip.peak_gbs(measured.machine.gpu)
    switch = {name: getattr(measured.machine.up, name) for name in ("permutation", "uniform")}
    text = json.dumps({"format": 1, "fabric": round(fabric, 6), "switch": switch}, indent=2)
    write_whole(DATA / "recorded.json", text + "\n")
    print(text)


def speed() -> None:
    found = questions.plan("llama-405b")
    peak = peak_mb(resource.getrusage(resource.RUSAGE_SELF))
    started = time.process_time()
    questions.train("llama-405b", overrides={"cluster.gpus": 102_400, "training.global_batch": 25_600})
    rows = [
        ("`plan llama-405b`: 16,384 GPUs", f"{found.cpu_s:.2f} CPU s, {peak:.0f} MB", "5 s, 500 MB"),
        ("Plans priced a CPU second", f"{found.fitting / found.cpu_s:,.0f}", "20,000"),
        ("`train` on 102,400 GPUs", f"{time.process_time() - started:.2f} CPU s", "1 s"),
    ]
    _table(("Speed, without start-up", "Measured", "Target"), rows)


def accuracy(data: Path, output: Path) -> None:
    collectives = Measured(read(data / "collectives.csv"), unfitted())
    origins = collectives.column("origin")
    k = collectives.fit(unfitted())
    training, serving = (Measured(read(data / name), k) for name in ("training.csv", "inference.csv"))
    frameworks, systems = training.column("framework"), serving.column("system")
    families = np.array([_family(row) for row in training.table.rows])
    trials = {
        "source": (collectives, origins, collectives.leave_out(unfitted(), _folds(origins))),
        "GPU type": (
            training,
            training.column("set"),
            training.leave_out(k, _folds(training.column("gpu"), frameworks)),
        ),
        "model family": (
            training,
            training.column("set"),
            training.leave_out(k, _folds(families, frameworks)),
        ),
        "GPU": (serving, systems, serving.leave_out(k, _folds(systems))),
    }

    summary, details = [], []
    for left_out, (measured, sources, predicted) in trials.items():
        inside = measured.errors(measured.rows.predict(fitted()))
        for label, errors in measured.errors(predicted).items():
            summary.append(
                (label, left_out, *_cells(errors), TARGETS.get(label, ""), f"{inside[label].median:.1f}")
            )
        for source in np.unique(sources):
            by_class = measured.errors(predicted, sources == source)
            details += [(label, left_out, source, *_cells(errors)) for label, errors in by_class.items()]
    _table(
        ("Error in time, %", "Left out", "Rows", "Median", "p90", "Worst", "Target", "Median in the fit"),
        summary,
    )
    details.sort(key=lambda row: [line[:2] for line in summary].index(row[:2]))
    _table(("By source", "Left out", "Source", "Rows", "Median", "p90", "Worst"), details)

    units = {"source": "collectives, µs", "GPU type": "training steps, s", "GPU": "serving, ms"}
    save(
        [_scatter(f"{what}: each {name} left out", *trials[name]) for name, what in units.items()],
        output / "accuracy.png",
    )
    print(f"\nPredicted against measured: {output / 'accuracy.png'}")


def verdicts(data: Path) -> None:
    """How `check` judges whole sweeps, told the hardware or left to guess it."""
    k, rows = fitted(), []
    sweeps = _sweeps(data / "collectives.csv") + _sweeps(data / "unhealthy.csv")
    for role in dict.fromkeys(sweep[0].text("role", "healthy") for sweep in sweeps):
        passed = np.array([_passes(sweep, k) for sweep in sweeps if sweep[0].text("role", "healthy") == role])
        rows.append((role, len(passed), *passed.sum(axis=0)))
    _table(("Sweeps", "Count", "Pass with `--system`", "Pass without"), rows)

    with (data / "logs/index.csv").open() as file:
        index = list(csv.DictReader(file))
    right = 0
    for expected in index:
        sweeps_read = [sweep for sweep, _ in check(data / "logs" / expected["file"]).tables]
        right += (
            ";".join(sweep.collective for sweep in sweeps_read) == expected["collective"]
            and {sweep.ranks for sweep in sweeps_read} == {int(expected["ranks"])}
            and sum(len(sweep.points) for sweep in sweeps_read) == int(expected["data_rows"])
            and max(sweep.peak_busbw_gbs for sweep in sweeps_read)
            == float(expected["peak_busbw_out_of_place"])
        )
    print(f"\nLogs read as their index says: {right} of {len(index)}")


def _family(row: Row) -> str:
    """``LLAMA3_70B`` and ``LLAMA3.1_405B`` are one family."""
    return re.split(r"[^a-z ]", row.text("model").lower())[0]


def _folds(values: Values, within: Values = None) -> list[Values]:
    """The rows of each value. A framework keeps some rows, since its own efficiency needs them."""
    within = np.zeros(len(values)) if within is None else within
    groups = [within == each for each in np.unique(within)]
    return [
        rows & (values == value)
        for rows in groups
        for value in np.unique(values[rows])
        if len(set(values[rows])) > 1
    ]


def _sweeps(path: Path) -> list[list[Row]]:
    sweeps: dict[str, list[Row]] = {}
    for row in read(path).rows:
        sweeps.setdefault(row.text("sweep_id"), []).append(row)
    return list(sweeps.values())


def _passes(rows: list[Row], k: Constants) -> tuple[bool, bool]:
    first, machine = rows[0], machine_of(rows[0], set())
    sweep = Sweep(
        first.text("collective"), machine.gpus, machine.gpus_per_node, first.text("gpu"), machine.launch
    )
    for row in rows:
        size, time_us = row.count("size_bytes", most=1 << 62), row.number("time_us")
        algbw = size / time_us / 1e3
        sweep.points.append(Point(size, time_us, algbw, algbw * bus_factor(sweep.collective, sweep.ranks)))
    log = Log([sweep], machine.gpu.vendor == "amd", set())
    guessed = health.likeliest_machine(log, sweep, k)
    told = guessed if machine.has_network and not first.number("nic_gbps", 0) else machine
    return health.judge(log, sweep, told, k).healthy, health.judge(log, sweep, guessed, k).healthy


def _scatter(title: str, measured: Measured, sources: Values, predicted: Values) -> Chart:
    known = (measured.times > 0) & np.isfinite(predicted)
    ends = [measured.times[known].min(), measured.times[known].max()]
    series = [Series("", ends, ends, "wires")]
    for source in np.unique(sources):
        if (rows := known & (sources == source)[:, None]).any():
            series.append(Series(source, measured.times[rows].tolist(), predicted[rows].tolist(), "points"))
    return Chart(title, "measured", "predicted", series, "log")


def _cells(errors: Errors) -> tuple[str, ...]:
    return f"{errors.rows:,}", f"{errors.median:.1f}", f"{errors.p90:.1f}", f"{errors.worst:.0f}"


def _table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
