"""Lab 2: crossbars."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from busloom.app.blocks.synth import synth
from busloom.labs import CheckError, Choice, Lab, Number, Partial, Question, Task, Work
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.rtl.plugin import load, running
from busloom.tb.measure import measure_once

from . import rules

_MODEL_CYCLES, _MODEL_ERROR = 10_000, 0.02
_FULL_MARKS_AT = 0.88


@cache
def _accepted(work: Work, pattern: str = "uniform", **keys: Any) -> float:
    traffic = Traffic.parse({"load": 1, "pattern": pattern, "packet_flits": 1, "seed": work.seed})
    return measure_once(load_design(work.given("switch.toml"), keys), traffic.replace(cycles=50_000)).accepted


def _luts(ports: int) -> Callable[[Work], int]:
    keys = {"inputs": ports, "outputs": ports}
    return lambda work: synth(work.given("switch.toml"), "ecp5", overrides=keys, clock=False)["luts"]


def _effect_of_depth(work: Work) -> str:
    gain = _accepted(work, queue_depth=256) - _accepted(work)
    return "same" if abs(gain) < 0.01 else "higher" if gain > 0 else "lower"


def _blocked_throughput(ports: int, seed: int) -> float:
    """For sizes that would take too long to build: the lengths of the outputs' queues of heads."""
    rng, waiting, served = np.random.default_rng(seed), np.zeros(ports, int), [ports]
    for _ in range(2 * _MODEL_CYCLES):
        waiting += rng.multinomial(served[-1], [1 / ports] * ports)
        served.append(int(np.count_nonzero(waiting)))
        waiting -= waiting > 0
    return float(np.mean(served)) / ports


def _model(work: Work) -> None:
    reference = f"{work.file('model.py')}:throughput"
    model = load(reference)
    truths = {4: _accepted(work), 8: _accepted(work, inputs=8, outputs=8)}
    for ports in (work.rng.choice([2, 3]), work.rng.choice([5, 6]), work.rng.randint(20, 40)):
        truths[ports] = _blocked_throughput(ports, work.seed)
    for number, (ports, truth) in enumerate(truths.items()):
        with running(reference):
            found = model(ports, _MODEL_CYCLES, random.Random(work.seed))
        if not isinstance(found, int | float) or not abs(found - truth) <= _MODEL_ERROR:
            problem = (
                f"for {ports} ports it gives {found!r:.40}, which is not within {_MODEL_ERROR} of the switch"
            )
            raise Partial(0.25 if number >= 2 else 0, f"model.py: {problem}")


def _beats_fifo(work: Work) -> None:
    fifo, theirs = _accepted(work), _accepted(work, queues="voq", matcher=work.plugin("matcher"))
    problem = (
        f"the switch accepts {theirs:.3f}; FIFOs give {fifo:.3f}, and full marks start at {_FULL_MARKS_AT}"
    )
    if theirs <= fifo:
        raise CheckError(problem)
    if theirs < _FULL_MARKS_AT:
        raise Partial((theirs - fifo) / (_FULL_MARKS_AT - fifo), problem)


def tasks(drawn: object) -> list[Task | Question]:
    return [
        Number("fifo_4", 4, "Step 1: what does each input of the 4×4 switch accept?", _accepted, 0.012),
        Number(
            "fifo_8", 4, "Step 1: and of an 8×8?", lambda work: _accepted(work, inputs=8, outputs=8), 0.012
        ),
        Number(
            "permutation",
            4,
            "Step 1: and of the 4×4 under the pattern neighbor?",
            lambda work: _accepted(work, "neighbor"),
            0.012,
        ),
        Choice(
            "deep_queues",
            4,
            "Step 1: with queues of 256 flits in place of 16, the throughput is",
            ["lower", "same", "higher"],
            _effect_of_depth,
        ),
        Task("model", 16, "Step 2: model.py predicts the switch, whatever its size", _model),
        Number(
            "voq_4",
            5,
            "Step 3: what does the 4×4 accept with virtual output queues?",
            lambda work: _accepted(work, queues="voq"),
            0.015,
        ),
        Task(
            "legal",
            12,
            "Step 4: the match is legal, and not empty if anyone asks",
            lambda work: rules.exercise(work, rules.any_requests),
        ),
        Task(
            "no_starving",
            12,
            "Step 4: no steady request starves",
            lambda work: rules.exercise(work, rules.steady_requests),
            needs=["legal"],
        ),
        Task(
            "full_match",
            12,
            "Step 4: when all ask for everything, every port is soon busy",
            lambda work: rules.exercise(work, rules.all_requests),
            needs=["legal"],
        ),
        Task("throughput", 15, "Step 5: your matcher in the real switch", _beats_fifo, needs=["legal"]),
        Number("luts_2", 4, "Step 6: the ECP5 LUTs of the 2×2 switch with FIFOs", _luts(2), relative=0.1),
        Number("luts_4", 4, "Step 6: of the 4×4", _luts(4), relative=0.1),
        Number("luts_8", 4, "Step 6: of the 8×8", _luts(8), relative=0.1),
    ]


LAB = Lab(tasks, tools=["verilator", "c++", "yosys"])
