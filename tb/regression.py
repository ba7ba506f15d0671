"""Running cocotb benches, and reading what became of each test."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..base import progress
from ..base.errors import CheckError, ToolError
from ..base.files import write_whole
from ..base.outputs import locked
from ..base.records import Hidden, Record
from ..eda import process, tools
from ..eda.verilog import Export, export
from ..models.traffic import Packet, Traffic, Trip
from ..rtl.design import Design
from . import job
from .coverage.tally import CODE_FILE, HITS_FILE, Tally
from .harness import Bench
from .kinds import harness_of
from .simulators import SIMULATORS, WAVES_FILE
from .waves import remove_waves, save_views

_RESULTS_FILE = "results.xml"


class Outcome(Record):
    """What became of one cocotb test."""

    design: str
    bench: str
    test: str
    simulator: str
    seed: int
    failure: str
    """Empty unless it failed."""
    seconds: float
    log: Path
    waves: Path | None
    skipped: Hidden[str] = ""
    """Why it does not apply to this design. Empty if it ran."""
    ended_ns: Hidden[float] = 0


class _Case(NamedTuple):
    """A test that ran, as cocotb reports it."""

    name: str
    failure: str
    seconds: float
    start_ns: float
    stop_ns: float


def run_bench(
    design: Design,
    bench: Bench,
    folder: Path,
    *,
    simulator: str = "verilator",
    alter: Callable[[Export], Export] | None = None,
    **options: Any,
) -> list[Outcome]:
    """``run_verilog`` on a design's Verilog, or on what ``alter`` makes of it, such as a mutant."""
    # First, so that external Verilog is read by this simulator if it is the only one.
    tools.require(next(tool for tool in tools.TOOLS if tool.name == simulator))
    verilog = export(design, bench.view)
    verilog = alter(verilog) if alter else verilog
    return run_verilog(design.name, verilog, bench, folder, design=design, simulator=simulator, **options)


def run_verilog(
    name: str,
    verilog: Export,
    bench: Bench,
    folder: Path,
    *,
    design: Design | None = None,
    simulator: str,
    seed: int = 1,
    waves: bool = False,
    only: str = "",
    packets: Sequence[Packet] = (),
    first_failure: bool = False,
    tally: Tally | None = None,
    list_skipped: bool = False,
) -> list[Outcome]:
    """Run the tests of ``bench`` whose names hold ``only``, leaving the log and waves in ``folder``.

    With ``first_failure``, no test runs after one has failed. Coverage is added to ``tally``, if given.
    With ``list_skipped``, the tests that ran are followed by those that do not apply.
    """
    with progress.task(f"Building {name} for {simulator}"):
        simulation = SIMULATORS[simulator](verilog, waves, tally is not None)

    folder, plan = folder.absolute(), harness_of(design).plan(design) if design and tally else None
    wanted = f"{re.escape(bench.module)}\\..*{re.escape(only)}" if only else ""
    env = simulation.env | {
        job.VARIABLE: str(folder / "job.json"),
        "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path),
        "COCOTB_TEST_MODULES": f"{__package__}.chosen_tests",
        "COCOTB_TEST_FILTER": wanted,
        "COCOTB_MAX_FAILURES": str(int(first_failure)),
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_RESULTS_FILE": _RESULTS_FILE,
    }
    log, vcd = folder / "sim.log", folder / WAVES_FILE
    # Two runs into one folder would read each other's job and results.
    with locked(folder), progress.task(f"Simulating {name} {bench.name}".strip()):
        given = job.Job(design, verilog, bench.module, bench.options, packets, watched=bool(plan))
        write_whole(folder / "job.json", json.dumps(given.to_json()))
        for stale in (_RESULTS_FILE, job.TRIPS_FILE, job.SKIPPED_FILE, HITS_FILE, CODE_FILE, log.name):
            (folder / stale).unlink(missing_ok=True)
        remove_waves(vcd)
        cases = _simulate(simulator, simulation.command, env, log)
        skipped = _skipped(folder / job.SKIPPED_FILE, wanted) if list_skipped else []
        failed = [case for case in cases if case.failure]
        if waves and cases:
            save_views(vcd, verilog, marker=round(1000 * failed[0].stop_ns) if failed else None)
        if tally and plan:
            failed_ns = [(case.start_ns, case.stop_ns) for case in failed]
            tally.add_hits(plan(design, verilog, bench.options), folder, failed_ns)
        if design and tally and simulation.counts_code and cases:
            own = {file.name for file in export(design).files}  # not those of a bench around it
            tally.add_code([file for file in verilog.files if file.name in own], folder)
    if first_failure and failed:  # cocotb reports the tests that it did not run as failures
        cases = cases[: cases.index(failed[0]) + 1]
    shown = vcd if waves else None
    return [
        Outcome(name, bench.name, c.name, simulator, seed, c.failure, c.seconds, log, shown, "", c.stop_ns)
        for c in cases
    ] + [Outcome(name, bench.name, test, simulator, seed, "", 0, log, None, why) for test, why in skipped]


def replay(design: Design, traffic: Traffic, packets: Sequence[Packet], *, simulator: str) -> list[Trip]:
    """The trips that ``packets`` make under cocotb; the compiled driver must give the same."""
    bench = harness_of(design).fabric(design, traffic).replay
    with tempfile.TemporaryDirectory() as folder:
        for outcome in run_bench(design, bench, Path(folder), simulator=simulator, packets=packets):
            if outcome.failure:
                raise CheckError(f"{design.name}: {outcome.failure}")
        return [Trip(*trip) for trip in json.loads((Path(folder) / job.TRIPS_FILE).read_text())]


def _simulate(simulator: str, command: process.Command, env: dict[str, str], log: Path) -> list[_Case]:
    result = process.run(command, cwd=log.parent, env=env, check=False)
    write_whole(log, result.stdout)

    def broke(how: str) -> ToolError:
        problem = f"{simulator} {process.ending(result.returncode)} {how}; see {log}"
        return ToolError(f"{problem}\n{process.tail(result.stdout)}")

    try:
        elements = ElementTree.parse(log.parent / _RESULTS_FILE).iter("testcase")
    except (OSError, ElementTree.ParseError):
        if "No tests left after filtering" in result.stdout:
            return []
        raise broke("and left no results") from None
    cases = [_case(element) for element in elements if element.find("skipped") is None]
    # cocotb knows nothing of the Verilog's own $error. Verilator tells by its status; Icarus only prints it.
    if not any(case.failure for case in cases):
        if error := re.search(r"^ERROR: .*:\d+:.*", result.stdout, re.MULTILINE):
            raise ToolError(f"the Verilog raised an error in {simulator}; see {log}\n{error[0]}")
        if result.returncode:
            raise broke("though no test failed")
    return cases


def _skipped(path: Path, wanted: str) -> list[tuple[str, str]]:
    """The name of each skipped test that cocotb's filter would have let through, and the reason."""
    tests = json.loads(path.read_text()) if path.exists() else []
    return [(name, reason) for module, name, reason in tests if re.search(wanted, f"{module}.{name}")]


def _case(element: ElementTree.Element) -> _Case:
    faults = (*element.iter("failure"), *element.iter("error"))
    failure = next((fault.get("message") or fault.get("type") or "failed" for fault in faults), "")
    if failure == "SimTimeoutError":  # cocotb gives it no message
        failure = "it did not finish within its limit of simulated time, so the design has probably hung"
    properties = {each.get("name"): each.attrib["value"] for each in element.iter("property")}
    start_ns, stop_ns = (float(properties.get(f"sim_time_{end}", 0)) for end in ("start", "stop"))
    return _Case(element.attrib["name"], failure, float(element.get("time", 0)), start_ns, stop_ns)
