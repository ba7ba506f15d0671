"""Running cocotb benches, and reading what became of each test."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ..base import progress
from ..base.errors import CheckError, ToolError
from ..base.files import write_whole
from ..base.outputs import locked
from ..eda import process
from ..eda.verilog import Export
from ..models.traffic import Packet, Traffic, Trip
from ..rtl.design import Design
from . import job
from .harness import Bench, harness_of
from .simulators import SIMULATORS, WAVES_FILE
from .waves import remove_waves, save_views

_RESULTS_FILE = "results.xml"


@dataclass(frozen=True)
class Outcome:
    """What became of one cocotb test."""

    design: str
    bench: str
    test: str
    simulator: str
    seed: int
    failure: str
    """Empty if it passed."""
    seconds: float
    log: Path
    waves: Path | None


def run_bench(
    design: Design,
    bench: Bench,
    folder: Path,
    *,
    simulator: str = "verilator",
    seed: int = 1,
    waves: bool = False,
    only: str = "",
    packets: Sequence[Packet] = (),
    alter: Callable[[Export], Export] | None = None,
    plusargs: Sequence[str] = (),
    first_failure: bool = False,
) -> list[Outcome]:
    """Run the tests of ``bench`` whose names hold ``only``, leaving the log and waves in ``folder``.

    ``alter`` gives other Verilog to run in place of the design's, such as a copy with a planted fault.
    With ``first_failure``, no test runs after one has failed.
    """
    verilog = harness_of(design).verilog(design, bench.view)
    verilog = alter(verilog) if alter else verilog
    with progress.task(f"Building {design.name} for {simulator}"):
        simulation = SIMULATORS[simulator](verilog, waves)

    folder = folder.absolute()
    env = simulation.env | {
        job.VARIABLE: str(folder / "job.json"),
        "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path),
        "COCOTB_TEST_MODULES": bench.module,
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_RESULTS_FILE": _RESULTS_FILE,
    }
    if only:  # cocotb runs the tests that a filter names even if they are marked to be skipped
        env["COCOTB_TEST_FILTER"] = f"{re.escape(bench.module)}\\..*{re.escape(only)}"
    if first_failure:
        env["COCOTB_MAX_FAILURES"] = "1"
    log = folder / "sim.log"
    # Two runs into one folder would read each other's job and results.
    with locked(folder), progress.task(f"Simulating {design.name} {bench.name}".strip()):
        given = job.Job(design, verilog, bench.options, packets)
        write_whole(folder / "job.json", json.dumps(given.to_json()))
        for stale in (_RESULTS_FILE, job.TRIPS_FILE, log.name):
            (folder / stale).unlink(missing_ok=True)
        remove_waves(folder / WAVES_FILE)
        result = process.run([*simulation.command, *plusargs], cwd=folder, env=env, check=False)
        write_whole(log, result.stdout)
        try:
            cases = list(ElementTree.parse(folder / _RESULTS_FILE).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            if only and "No tests left after filtering" in result.stdout:
                return []
            problem = f"{simulator} {process.ending(result.returncode)} and left no results; see {log}"
            raise ToolError(f"{problem}\n{process.tail(result.stdout)}") from None
        if waves:
            failed_at = (_end_ps(case) for case in cases if _failure(case))
            save_views(folder / WAVES_FILE, verilog, marker=next(failed_at, None))
    return [
        Outcome(
            design.name,
            bench.name,
            case.attrib["name"],
            simulator,
            seed,
            _failure(case),
            float(case.get("time", 0)),
            log,
            folder / WAVES_FILE if waves else None,
        )
        for case in cases
        if case.find("skipped") is None
    ]


def replay(design: Design, traffic: Traffic, packets: Sequence[Packet], *, simulator: str) -> list[Trip]:
    """The trips that ``packets`` make under cocotb; the compiled driver must give the same."""
    bench = harness_of(design).fabric(design, traffic).replay
    with tempfile.TemporaryDirectory() as folder:
        for outcome in run_bench(design, bench, Path(folder), simulator=simulator, packets=packets):
            if outcome.failure:
                raise CheckError(f"{design.name}: {outcome.failure}")
        return [Trip(*trip) for trip in json.loads((Path(folder) / job.TRIPS_FILE).read_text())]


def _failure(case: ElementTree.Element) -> str:
    for fault in (*case.iter("failure"), *case.iter("error")):
        return fault.get("message") or fault.get("type") or "failed"
    return ""


def _end_ps(case: ElementTree.Element) -> int:
    properties = {each.get("name"): each.attrib["value"] for each in case.iter("property")}
    return round(1000 * float(properties.get("sim_time_stop", 0)))
