"""Lab 2: crossbars."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from busloom.app import measure, synth
from busloom.labs import CheckError, Choice, Lab, Number, Partial, Question, Task, Work, number_from

from . import rules
from .drawn import Drawn

_CYCLES = 100_000
"""As in the handout's commands."""
_LEAST_MODEL_CYCLES, _LEAST_MODEL_SAMPLES = 10_000, 120_000
_OUTPUT_BUFFER = 2
_FULL_MARKS_AT = 0.88


@cache
def _accepted(work: Work[Drawn], ready: float, pattern: str = "uniform", **keys: Any) -> float:
    traffic: dict[str, Any] = {"pattern": pattern, "packet_flits": 1, "sink_ready": ready, "cycles": _CYCLES}
    return measure(work.given("switch.toml"), 1, overrides=keys, seed=work.seed, **traffic).points[0].accepted


def _rate(pattern: str = "uniform", **keys: Any) -> Callable[[Work[Drawn]], float]:
    return lambda work: _accepted(work, work.drawn.ready, pattern, **keys)


def _luts(ports: int) -> Callable[[Work[Drawn]], int]:
    keys = {"inputs": ports, "outputs": ports}
    return lambda work: synth(work.given("switch.toml"), "ecp5", overrides=keys, clock=False)["luts"]


def _effect_of_depth(work: Work[Drawn]) -> str:
    gain = _rate(queue_depth=256)(work) - _rate()(work)
    return "same" if abs(gain) < 0.01 else "higher" if gain > 0 else "lower"


def _blocked_throughput(ports: int, ready: float, seed: int) -> float:
    """For sizes that would take too long to build: the heads that wait for each output of many switches."""
    rng, shape = np.random.default_rng(seed), (max(400 // ports, 10), ports)
    waiting, buffered, served = np.zeros(shape, int), np.zeros(shape, int), [np.full(shape[0], ports)]
    for _ in range(2_500):
        waiting += rng.multinomial(served[-1], [1 / ports] * ports)
        goes = (waiting > 0) & (buffered < _OUTPUT_BUFFER)
        buffered -= (buffered > 0) & (rng.random(shape) < ready)
        buffered += goes
        waiting -= goes
        served.append(goes.sum(axis=1))
    return float(np.mean(served[500:])) / ports


def _model(work: Work[Drawn]) -> None:
    model, drawn = work.function("model.py", "throughput"), work.drawn
    truths = {4: _rate()(work), 8: _rate(inputs=8, outputs=8)(work)}
    for ports in (work.rng.choice([2, 3]), work.rng.choice([5, 6]), work.rng.randint(20, 40)):
        truths[ports] = _blocked_throughput(ports, drawn.ready, work.seed)
    for number, (ports, truth) in enumerate(truths.items()):
        cycles = max(_LEAST_MODEL_CYCLES, _LEAST_MODEL_SAMPLES // ports)
        found = number_from(model(ports, cycles, random.Random(work.seed)), f"model.py: for {ports} ports it")
        if not abs(found - truth) <= drawn.model_error:
            problem = f"it gives {found:.3f}, which is not within {drawn.model_error} of the switch"
            share = 0.25 if number >= 2 and not drawn.is_own else 0
            raise Partial(share, f"model.py: for {ports} ports {problem}")


def _beats_fifo(work: Work[Drawn]) -> None:
    theirs, fifo = _accepted(work, 1, queues="voq", matcher=work.plugin("matcher")), _accepted(work, 1)
    problem = (
        f"the switch accepts {theirs:.3f}; FIFOs give {fifo:.3f}, and full marks start at {_FULL_MARKS_AT}"
    )
    if theirs <= fifo:
        raise CheckError(problem)
    if theirs < _FULL_MARKS_AT:
        raise Partial((theirs - fifo) / (_FULL_MARKS_AT - fifo), problem)


def tasks(drawn: Drawn) -> list[Task | Question]:
    within = 0.007 if drawn.is_own else 0.012
    fairness = [rules.lone_contests] * drawn.is_own + [rules.steady_requests]
    return [
        Number("fifo_4", 4, "Step 1: what does each input of the 4×4 switch accept?", _rate(), within),
        Number("fifo_8", 4, "Step 1: and of an 8×8?", _rate(inputs=8, outputs=8), within),
        Number(
            "permutation", 4, "Step 1: and of the 4×4 under the pattern neighbor?", _rate("neighbor"), within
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
            _rate(queues="voq"),
            within if drawn.is_own else 0.015,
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
            "Step 4: no steady request starves" + ", and turns go in your orders" * drawn.is_own,
            lambda work: rules.exercise(work, *fairness),
            needs=["legal"],
        ),
        Task(
            "full_match",
            12,
            "Step 4: when all ask for everything, every port is soon busy",
            lambda work: rules.exercise(work, rules.all_requests),
            needs=["legal"],
        ),
        Task(
            "throughput",
            15,
            "Step 5: your matcher in the real switch",
            _beats_fifo,
            needs=["legal", "no_starving"] if drawn.is_own else ["legal"],
        ),
        Number("luts_2", 4, "Step 6: the ECP5 LUTs of the 2×2 switch with FIFOs", _luts(2), relative=0.1),
        Number("luts_4", 4, "Step 6: of the 4×4", _luts(4), relative=0.1),
        Number("luts_8", 4, "Step 6: of the 8×8", _luts(8), relative=0.1),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++", "yosys"])
