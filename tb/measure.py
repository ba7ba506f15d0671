"""Measuring a design's throughput and latency with the compiled driver."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ..base import progress
from ..base.errors import CheckError
from ..eda import cache, tools
from ..models.measurement import Measurement, Statistics, columns_of
from ..models.schedules import Schedule
from ..models.traffic import Packet, Traffic, Trip
from ..rtl.design import Design
from .harness import Fabric, harness_of
from .native import driver

ZERO_LOAD = 0.005
_ZERO_LOAD_PACKETS = 2_000
_ZERO_LOAD_CYCLES = 50_000


class Rig:
    """A design in the compiled driver. It is built when it is first run."""

    def __init__(self, design: Design, traffic: Traffic, fabric: Fabric | None = None) -> None:
        harness = harness_of(design)
        self.design, self.traffic = design, traffic
        self.fabric = fabric or harness.fabric(design, traffic)
        self.sources = prod(self.fabric.grid)
        self.settings = driver.settings_for(
            self.fabric, traffic
        )  # it refuses a pattern before any tool starts
        self.verilog = harness.verilog(design, self.fabric.view)

    def run(
        self, settings: driver.Settings, on_trips: Callable[[np.ndarray], None], doing: str
    ) -> dict[str, Any]:
        """As ``driver.run``, but the CPU time includes that of ``on_trips``, and a deadlock is explained."""
        program = driver.build(self.verilog, self.fabric)
        started = time.thread_time()
        try:
            run = driver.run(program, settings, on_trips)
        except CheckError as error:
            stalled = isinstance(error, driver.StallError)
            reason = driver.explain(error, program, self.fabric, settings) if stalled else error
            raise CheckError(f"{self.design.name} failed {doing}, {reason}") from None
        return run | {"cpu_s": run["cpu_s"] + time.thread_time() - started}

    def trips(self, settings: driver.Settings, doing: str) -> tuple[np.ndarray, dict[str, Any]]:
        """A row for each ``Trip``, in the order of arrival, and what ``run`` gives."""
        chunks = [np.zeros((0, len(Trip._fields)), np.int64)]
        run = self.run(settings, chunks.append, doing)
        return np.concatenate(chunks), run

    def cached(
        self, traffic: dict[str, Any], settings: driver.Settings, simulate: Callable[[], dict[str, Any]]
    ) -> Measurement:
        """The measurement whose results ``simulate`` gives, kept by all that it depends on."""
        inputs: dict[str, Any] = {
            "kind": self.design.kind,
            "design": self.design.model_dump(mode="json"),
            "traffic": traffic,
            "simulator": f"verilator {tools.require(tools.VERILATOR).version}",
            "verilog_sha256": self.verilog.sha256,
        }

        def build(folder: Path) -> None:
            (folder / "measurement.json").write_text(
                json.dumps(Measurement(**inputs, **simulate()).to_json())
            )

        code = [driver.digest(self.fabric), cache.digest_source("models/measurement.py", "tb/measure.py")]
        folder = cache.entry("measurements", [inputs, settings, code], build)
        return Measurement.from_json(json.loads((folder / "measurement.json").read_text()))


def measure(design: Design, traffic: Traffic) -> Measurement:
    """``design`` under ``traffic``, from the cache if it is there. Wrong or lost data is a ``CheckError``."""
    loaded = measure_once(design, traffic)
    senders = len(traffic.pairs) or len(loaded.accepted_by_source)
    wanted = _ZERO_LOAD_PACKETS * traffic.mean_flits / ZERO_LOAD / senders
    cycles = int(max(100, min(wanted, _ZERO_LOAD_CYCLES)))
    idle = traffic.replace(load=ZERO_LOAD, process="bernoulli", cycles=cycles, warmup=1000, seed=0)
    return replace(loaded, zero_load_latency=measure_once(design, idle).latency_mean)


def measure_schedule(design: Design, schedule: Schedule, traffic: Traffic | None = None) -> Measurement:
    """``design`` carrying every packet of ``schedule``; its ``cycles`` end with the last one's arrival.

    Of ``traffic``, only ``access``, ``sink_ready`` and ``seed`` count.
    """
    kept = traffic.model_dump(include={"access", "sink_ready", "seed"}) if traffic else {}
    rig = Rig(design, Traffic(load=1, packet_flits=max(packet.flits for packet in schedule.packets), **kept))
    settings = driver.settings_for(rig.fabric, rig.traffic, schedule.packets, schedule.needs)

    def simulate() -> dict[str, Any]:
        with progress.task(f"Running {schedule.name} on {design.name}"):
            rows, run = rig.trips(settings, f"under {schedule.name}")
        statistics = Statistics(
            rig.traffic.model_copy(update={"warmup": 0, "cycles": run["cycles"]}), rig.sources
        )
        statistics.add(rows)
        columns = columns_of(rows)
        offered = columns.flits.sum() / (columns.created.max() + 1) / rig.sources
        return {**run, **statistics.summary(), "offered": min(1.0, float(offered))}

    return rig.cached({"schedule": schedule.name, **kept}, settings, simulate)


def trips(design: Design, traffic: Traffic, packets: Sequence[Packet] | None = None) -> list[Trip]:
    """Every trip that the traffic's packets, or else ``packets``, make; in the order of their arrival."""
    rig = Rig(design, traffic)
    rows, _ = rig.trips(driver.settings_for(rig.fabric, traffic, packets), _conditions(traffic))
    return [Trip(*row) for row in rows.tolist()]


def measure_once(design: Design, traffic: Traffic, fabric: Fabric | None = None) -> Measurement:
    """One run, with no zero-load latency. ``fabric`` may have its own settings, such as wire faults."""
    rig, total = Rig(design, traffic, fabric), traffic.warmup + traffic.cycles

    def simulate() -> dict[str, Any]:
        statistics = Statistics(traffic, rig.sources)
        with progress.task(f"Measuring {design.name} at load {traffic.load:g}", total) as advance:

            def on_trips(rows: np.ndarray) -> None:
                statistics.add(rows)
                advance(min(total, int(rows[:, -1].max(initial=0))))

            run = rig.run(rig.settings, on_trips, _conditions(traffic))
        return {**run, **statistics.summary(), "offered": traffic.load}

    return rig.cached(traffic.model_dump(mode="json"), rig.settings, simulate)


def _conditions(traffic: Traffic) -> str:
    return f"at load {traffic.load:g}, seed {traffic.seed}"
