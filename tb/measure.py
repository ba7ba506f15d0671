"""Measuring a design's throughput and latency with the compiled driver."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base import progress
from ..base.errors import CheckError
from ..eda import cache, tools
from ..models.measurement import Measurement, Statistics
from ..models.traffic import Packet, Traffic, Trip
from ..rtl.design import Design
from .harness import harness_of
from .native import driver

ZERO_LOAD = 0.005
_ZERO_LOAD_PACKETS = 2_000
_ZERO_LOAD_CYCLES = 50_000


def measure(design: Design, traffic: Traffic) -> Measurement:
    """``design`` under ``traffic``, from the cache if it is there. Wrong or lost data is a ``CheckError``."""
    loaded = _measure(design, traffic)
    wanted = _ZERO_LOAD_PACKETS * traffic.packet_flits / ZERO_LOAD / len(loaded.accepted_by_source)
    cycles = int(max(100, min(wanted, _ZERO_LOAD_CYCLES)))
    idle = _measure(
        design, traffic.replace(load=ZERO_LOAD, process="bernoulli", cycles=cycles, warmup=1000, seed=0)
    )
    return replace(loaded, zero_load_latency=idle.latency_mean)


def trips(design: Design, traffic: Traffic, packets: Sequence[Packet] | None = None) -> list[Trip]:
    """Every trip that the traffic's packets, or else ``packets``, make; in the order of their arrival."""
    harness = harness_of(design)
    fabric = harness.fabric(design, traffic)
    settings = driver.settings_for(fabric, traffic, packets)
    found: list[Trip] = []
    program = driver.build(harness.verilog(design, fabric.view), fabric)
    driver.run(program, settings, lambda rows: found.extend(Trip(*row) for row in rows.tolist()))
    return found


def _measure(design: Design, traffic: Traffic) -> Measurement:
    harness = harness_of(design)
    fabric = harness.fabric(design, traffic)
    settings = driver.settings_for(fabric, traffic)
    verilog = harness.verilog(design, fabric.view)
    inputs = {
        "kind": design.kind,
        "design": design.model_dump(mode="json"),
        "traffic": traffic.model_dump(mode="json"),
        "simulator": f"verilator {tools.require(tools.VERILATOR).version}",
        "verilog_sha256": verilog.sha256,
    }

    def simulate(folder: Path) -> None:
        program = driver.build(verilog, fabric)
        statistics = Statistics(traffic, int(np.prod(fabric.grid)))
        total, started = traffic.warmup + traffic.cycles, time.thread_time()
        with progress.task(f"Measuring {design.name} at load {traffic.load:g}", total) as advance:

            def on_trips(rows: np.ndarray) -> None:
                statistics.add(rows)
                advance(min(total, int(rows[:, -1].max(initial=0))))

            try:
                run = driver.run(program, settings, on_trips)
            except CheckError as error:
                raise CheckError(
                    f"{design.name} failed at load {traffic.load:g}, seed {traffic.seed}, {error}"
                ) from None
        run["cpu_s"] += time.thread_time() - started
        measurement = Measurement(**inputs, **run, **statistics.summary(), offered=traffic.load)
        (folder / "measurement.json").write_text(json.dumps(measurement.to_json()))

    code = [driver.digest(fabric), cache.digest_source("models/measurement.py", "tb/measure.py")]
    folder = cache.entry("measurements", [inputs, settings, code], simulate)
    return Measurement.from_json(json.loads((folder / "measurement.json").read_text()))
