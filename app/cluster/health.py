"""Checking a cluster against the model, from the log of an nccl-tests or rccl-tests run."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...base.files import check_not_input, user_path, write_whole
from ...base.sources import Overrides, Source
from ...models.cluster import health
from ...models.cluster.catalogue import GPUS
from ...models.cluster.collectives import bus_factor, operation_named
from ...models.cluster.constants import calibration_text, fitted
from ...models.cluster.health import Verdict
from ...models.cluster.logs import Sweep, read_log
from ...models.cluster.machine import Machine
from ..figures import picture_path
from ..report.charts import Chart, Series, save
from ..result import Result
from ..system import SystemSource, load_system
from .chain import measure_system


@dataclass(frozen=True)
class Health(Result):
    tables: list[tuple[Sweep, Verdict | None]]
    """A table has no verdict if it has no rows, or times a collective that the model lacks."""
    plot: Path | None
    calibration: Path | None
    warnings: list[str]

    @property
    def healthy(self) -> bool:
        return all(verdict.healthy for _, verdict in self.tables if verdict)

    def to_json(self) -> dict[str, Any]:
        fault = next((verdict for _, verdict in self.tables if verdict and not verdict.healthy), None)
        return {
            "tables": [_table_json(sweep, verdict) for sweep, verdict in self.tables],
            "healthy": self.healthy,
            "level": fault and fault.level,
            "cause": fault and fault.cause,
            "plot": self.plot and str(self.plot),
            "calibration": self.calibration and str(self.calibration),
            "warnings": self.warnings,
        }


def check(
    log: Source,
    system: SystemSource | None = None,
    *,
    overrides: Overrides = (),
    collective: str | None = None,
    plot: Source | None = None,
    save_calibration: Source | None = None,
) -> Health:
    """Compares each table of ``log`` with ``system``, or else with the healthy machine that is nearest.

    ``collective`` names what a log timed where the log leaves doubt.
    """
    path = user_path(log)
    plot_path = None if plot is None else picture_path(plot, key="--plot")
    saved = None if save_calibration is None else user_path(save_calibration).absolute()
    if system is None and (overrides or saved):
        problem = "a log does not say what its links should give; name the hardware with --system"
        raise InputError(problem, key="--save" if saved else "--set")
    for output, key in ((plot, "--plot"), (save_calibration, "--save")):
        check_not_input(output, [log, system if isinstance(system, str | os.PathLike) else None], key=key)
    found = read_log(path)
    chain = None if system is None else measure_system(load_system(system, overrides))
    k = chain.system.constants() if chain else fitted()

    tables: list[tuple[Sweep, Verdict | None]] = []
    warnings: list[str] = []
    for sweep in found.sweeps:
        if collective:
            sweep.collective, sweep.guessed = operation_named(collective, key="--collective"), False
        verdict = None
        if health.can_judge(sweep):
            machine = (
                health.as_run(chain.machine, sweep) if chain else health.likeliest_machine(found, sweep, k)
            )
            verdict = health.judge(found, sweep, machine, k)
        tables.append((sweep, verdict))
        warnings += _warnings(sweep, verdict, guessed_machine=chain is None)

    verdicts = [verdict for _, verdict in tables if verdict]
    if not verdicts and (saved or plot_path):
        raise InputError("has no table that the model can be compared with", file=path)
    if plot_path:
        save([_chart(verdict) for verdict in verdicts[:12]], plot_path)
    if saved:
        earlier = {name: value for name, value in k.items() if value != fitted()[name]}
        write_whole(saved, calibration_text(earlier | health.calibrate(verdicts, k), path.name))
    return Health(tables, plot_path, saved, list(dict.fromkeys(warnings)))


def _described(machine: Machine) -> str:
    nics = (
        f", with {machine.nics_per_node} × {machine.nic_gbs * 8:g} Gb/s a node" if machine.has_network else ""
    )
    return f"{machine.nodes} × {machine.gpus_per_node} {machine.gpu.name} on {machine.scale_up.name}{nics}"


def _warnings(sweep: Sweep, verdict: Verdict | None, *, guessed_machine: bool) -> list[str]:
    if not verdict:
        why = "has no rows" if not sweep.points else "is not one that the model covers"
        return [f"The {sweep.collective} table {why}, so it was not judged."]
    named, machine = GPUS.within(sweep.gpu), verdict.machine
    doubts = []
    if sweep.guessed:
        doubts.append(
            f"The log does not name its collective; taken as {sweep.collective}. "
            "Use --collective if it is not."
        )
    if max(sweep.points).size_bytes < health.LARGE_BYTES:
        doubts.append("The sweep stops below 16 MiB, so only a gross fault would show.")
    if named and named.name != machine.gpu.name:
        doubts.append(f"The log is from {sweep.gpu!r}, but the system has {machine.gpu.name}.")
    if guessed_machine and (machine.has_network or not named):
        doubts.append(
            f"Taken as {_described(machine)}, the nearest healthy machine. "
            "If yours should be faster, give --system."
        )
    if verdict.share > 2:
        doubts.append(
            f"{sweep.collective} is {verdict.share:.1f} times as fast as the model; is the system right?"
        )
    return doubts


def _predicted_gbs(verdict: Verdict) -> list[float]:
    sweep = verdict.sweep
    factor = bus_factor(sweep.collective, sweep.ranks)
    return [
        float(point.size_bytes * factor / time / 1e3)
        for point, time in zip(sweep.points, verdict.predicted_us, strict=True)
    ]


def _table_json(sweep: Sweep, verdict: Verdict | None) -> dict[str, Any]:
    table = {"collective": sweep.collective, "ranks": sweep.ranks, "nodes": sweep.nodes, "gpu": sweep.gpu}
    table |= {
        "rows": len(sweep.points),
        "nonzero_size_rows": sum(point.size_bytes > 0 for point in sweep.points),
    }
    return table | {
        "peak_busbw_gbs": sweep.peak_busbw_gbs,
        "predicted_peak_busbw_gbs": verdict and max(_predicted_gbs(verdict)),
        "share_of_prediction": verdict and verdict.share,
        "healthy": verdict and verdict.healthy,
        "level": (verdict and verdict.level) or None,
        "cause": (verdict and verdict.cause) or None,
        "compared_with": verdict and _described(verdict.machine),
    }


def _chart(verdict: Verdict) -> Chart:
    sweep = verdict.sweep
    rows = [
        (point.size_bytes, point.busbw_gbs, gbs)
        for point, gbs in zip(sweep.points, _predicted_gbs(verdict), strict=True)
    ]
    sizes, measured, predicted = zip(*sorted(row for row in rows if row[0]), strict=True)
    series = [Series("model", sizes, predicted), Series("log", sizes, measured, "points")]
    title = f"{sweep.collective} on {sweep.ranks} ranks: {'healthy' if verdict.healthy else 'unhealthy'}"
    return Chart(title, "size", "bus bandwidth, GB/s", series, x_scale="bytes")
