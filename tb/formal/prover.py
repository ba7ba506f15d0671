"""Running one proof."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base import progress
from ...base.files import write_whole
from ...eda.model_check import TRACE_FILE, ModelChecker
from ...eda.verilog import Export, export, save
from ...rtl.design import Design
from ..harness import Proof
from .monitor import BROKEN, REACHED, Monitor


@dataclass(frozen=True)
class Finding:
    """What became of one proof."""

    design: str
    proof: str
    status: Literal["proved", "bounded", "failed"]
    """``proved`` is for all time, and ``bounded`` for ``depth`` cycles after power-up."""
    depth: int | None
    checks: int
    covers: int
    seconds: float
    failure: str = ""
    waves: Path | None = None


def run_proof(
    design: Design,
    proof: Proof,
    folder: Path,
    *,
    seconds: int,
    alter: Callable[[Export], Export] | None = None,
) -> Finding:
    """Give each engine up to ``seconds``. A failure leaves its waveform in ``folder``."""
    started, waves = time.monotonic(), folder / f"{proof.name}.vcd"
    waves.unlink(missing_ok=True)
    with progress.task(f"Proving {design.name} {proof.name}"), tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        subject = save(proof.subject(), design.name, work) if proof.subject else export(design)
        monitor = Monitor(subject, proof.sliced)
        proof.properties(monitor)
        watcher = save(monitor.top(), f"{design.name}__monitor", work)
        checks, covers = (
            [p.name for p in watcher.pins if p.name.startswith(kind)] for kind in (BROKEN, REACHED)
        )

        checker = ModelChecker(alter(subject) if alter else subject, watcher, work, seconds=seconds)
        verdict, failure = checker.never(checks, for_all_time=proof.converges), ""
        if verdict.raised:
            failure = f"{verdict.raised.removeprefix(BROKEN)} is broken in cycle {verdict.depth}"
            write_whole(waves, (work / TRACE_FILE).read_bytes())
        elif unreached := checker.unreached(covers):
            failure = f"it may be vacuous: no run was found in which {unreached[0].removeprefix(REACHED)}"
    status = "failed" if failure else "proved" if verdict.depth is None else "bounded"
    elapsed, trace = time.monotonic() - started, waves if verdict.raised else None
    return Finding(
        design.name, proof.name, status, verdict.depth, len(checks), len(covers), elapsed, failure, trace
    )
