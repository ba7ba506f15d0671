"""Building the compiled driver for a design, and running it."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from ...base import progress
from ...base.errors import CheckError, ToolError
from ...eda import cache, cxx, process
from ...eda.verilator import verilate
from ...eda.verilog import Export
from ...models.traffic import Packet, Traffic, Trip, favourites
from ..harness import Fabric

Settings = Mapping[str, int | Sequence[int]]

_HERE = Path(__file__).parent
_HEADERS = sorted(_HERE.glob("*.h"))
_TRIP_BYTES = 8 * len(Trip._fields)
_FRACTION = 1 << 52
_PATIENCE = 20_000
"""Cycles without a flit in or out that make a deadlock. A fabric's own settings may give another."""


def digest(fabric: Fabric) -> str:
    """A hash of all the C++ that is not generated."""
    return cache.digest_files([*_HEADERS, *sorted(_HERE.glob("*.cpp")), *fabric.sources])


def build(verilog: Export, fabric: Fabric) -> Path:
    """The program that drives ``verilog`` through ``fabric``."""
    with progress.task(f"Compiling {verilog.top}"):
        model = verilate(verilog, fast=True)
        sources = [source for source in fabric.sources if source.suffix == ".cpp"]
        headers = [*model.headers, *_HEADERS, *(source for source in fabric.sources if source not in sources)]
        glue = cxx.Unit(sources, [*model.flags, "-O2"], headers)
        return cxx.program([*model.units, glue, cxx.Unit(sorted(_HERE.glob("*.cpp")), ["-O2"], _HEADERS)])


def settings_for(fabric: Fabric, traffic: Traffic, packets: Sequence[Packet] | None = None) -> Settings:
    """What the driver is told. With ``packets``, it sends those in place of the traffic's own."""
    own, share = favourites(traffic.pattern, fabric.grid, fabric.destinations)
    settings: dict[str, int | Sequence[int]] = {
        "seed": traffic.seed,
        "load": max(1, round(traffic.load * _FRACTION)),
        "flits": traffic.packet_flits,
        "periodic": traffic.process == "periodic",
        "write": traffic.access == "write",
        "favourites": own,
        "favourite_share": round(share * _FRACTION),
        "destinations": fabric.destinations,
        "sink_ready": round(traffic.sink_ready * _FRACTION),
        "warmup": traffic.warmup,
        "cycles": traffic.cycles,
        "drain": max(traffic.cycles // 10, 1000, 4 * traffic.packet_flits),
        "patience": min(ceil(_PATIENCE / traffic.sink_ready), 10**9),
        **fabric.settings,
    }
    if packets is not None:
        settings["packets"] = [field for packet in packets for field in packet]
        settings |= {
            "warmup": 0,
            "cycles": 1 + max((p.created for p in packets), default=0),
            "drain": 1 << 60,
        }
    return settings


def run(program: Path, settings: Settings, on_trips: Callable[[np.ndarray], None]) -> dict[str, Any]:
    """Hand the trips to ``on_trips`` as they come; return ``cycles``, ``drained``, ``cpu_s`` and ``counters``."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+", errors="replace") as said:
        for name, value in settings.items():
            values = [value] if isinstance(value, int) else value
            print(name, len(values), *map(int, values), file=given)
        given.seek(0)
        with subprocess.Popen([program], stdin=given, stdout=subprocess.PIPE, stderr=said) as driver:
            try:
                while chunk := cast(IO[bytes], driver.stdout).read(4096 * _TRIP_BYTES):
                    whole = chunk[: len(chunk) - len(chunk) % _TRIP_BYTES]
                    on_trips(np.frombuffer(whole, np.int64).reshape(-1, len(Trip._fields)))
            except BaseException:
                driver.kill()
                raise
        said.seek(0)
        message = said.read().strip()
    if driver.returncode == 1:
        raise CheckError(message)
    if driver.returncode:
        raise ToolError(
            f"the compiled driver failed with status {driver.returncode}:\n{process.tail(message)}"
        )
    return json.loads(message.splitlines()[-1])
