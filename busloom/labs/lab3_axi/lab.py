"""Lab 3: AXI."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from busloom.app import measure
from busloom.labs import CheckError, Choice, Lab, Number, Partial, Question, Task, Work
from busloom.rtl import load_design
from busloom.rtl.axi import AxiDesign

from . import bridge
from .drawn import Drawn
from .samples import handshakes

_TUNABLE = ("max_open", "arbiter", "weights")
_ARBITERS = ("round_robin", "fixed_priority", "qos", "weighted")
_ROUND_TRIP = 7
"""Cycles for which the crossbar counts a single beat as open, on the way to a memory with a slice."""


def _accepted(work: Work[Drawn], keys: dict[str, Any], **traffic: Any) -> float:
    return measure(work.given("soc.toml"), overrides=keys, cycles=100_000, **traffic).points[0].accepted


def _one_open(work: Work[Drawn], beats: int) -> float:
    """A student's own managers set the limit themselves, so that they can think between transactions."""
    if not (think := work.drawn.think_cycles):
        return _accepted(work, {"max_open": 1}, load=1, pattern="straight", packet_flits=beats)
    return _accepted(work, {}, pattern="straight", packet_flits=beats, outstanding=1, think_cycles=think)


def _uniform(**keys: Any) -> Callable[[Work[Drawn]], float]:
    return lambda work: _accepted(
        work, keys, load=1, packet_flits=work.drawn.beats, sink_ready=work.drawn.ready
    )


def _urgent_run(work: Work[Drawn]) -> int:
    """The most addresses of QoS 9 that a subordinate takes between two of QoS 2."""
    cycles = bridge.watch(work, "soc.toml", "urgent", arbiter="qos")
    lengths = [0]
    for channel in (f"{port}_axi_{each}" for port in ("m00", "m01") for each in ("aw", "ar")):
        levels = [cycle[f"{channel}qos"] for cycle in handshakes(cycles, channel)]
        runs = [(level, len(list(run))) for level, run in groupby(levels)]
        lengths += [length for level, length in runs[1:-1] if level == 9]
    return max(lengths)


def _tuned(work: Work[Drawn]) -> None:
    theirs, given = load_design(work.file("tuned.toml")), load_design(work.given("tuned.toml"))
    assert isinstance(given, AxiDesign)
    free = {"name", *_TUNABLE}
    if not isinstance(theirs, AxiDesign) or theirs.model_dump(exclude=free) != given.model_dump(exclude=free):
        raise CheckError(f"tuned.toml: change only {', '.join(_TUNABLE)}")
    if theirs.arbiter not in _ARBITERS:
        raise CheckError("tuned.toml: use one of the built-in arbiters")
    (point,) = measure(theirs, 1, pattern="incast", packet_flits=1, seed=work.seed).points
    (display, cpu), (for_display, for_cpu) = point.accepted_by_source, work.drawn.needs
    if display < for_display or cpu < for_cpu:
        wanted = f"they need {for_display} and {for_cpu}"
        raise CheckError(f"the display gets {display:.3f} beats a cycle and the CPU {cpu:.3f}; {wanted}")
    if theirs.max_open is None or theirs.max_open > _ROUND_TRIP:
        raise Partial(0.5, "both get their shares, but max_open is more than a round trip can use")


def tasks(drawn: Drawn) -> list[Task | Question]:
    own, reads, writes = drawn.is_own, drawn.read_fault, drawn.write_fault
    changing = (
        [*drawn.payloads["ar"], "arvalid", *drawn.payloads["r"], "rvalid"] if own else drawn.payloads["r"]
    )
    stalled = "a read's address or data" if own else "the read data"
    partner = "a subordinate that waits for address and data"
    partner = "a manager that leaves its reads waiting" if writes.waits_for == "reads" else partner
    return [
        Number(
            "single_beats",
            4,
            "Step 1: beats a cycle with one transaction open, in bursts of 1",
            lambda work: _one_open(work, 1),
            0.0006 if own else 0.01,
        ),
        Number(
            "bursts_of_16",
            4,
            "Step 1: and in bursts of 16",
            lambda work: _one_open(work, 16),
            0.006 if own else 0.015,
        ),
        Number(
            "open_for_full_rate",
            6,
            "Step 1: how many single beats must be open for one in every cycle?",
            lambda work: round(1 / _one_open(work, 1)),
        ),
        Number(
            "one_id",
            5,
            f"Step 2: beats a cycle under uniform traffic in bursts of {drawn.beats}, with id_buckets = 1",
            _uniform(id_buckets=1),
            0.006 if own else 0.025,
        ),
        Number(
            "many_ids", 5, "Step 2: and with the file's id_buckets = 4", _uniform(), 0.006 if own else 0.025
        ),
        Number(
            "urgent_run",
            6,
            "Step 3: at most how many addresses of QoS 9 does the memory take between two of QoS 2?",
            _urgent_run,
            1,
        ),
        Task("tuned", 20, "Step 4: tuned.toml gives the display and the CPU their shares, cheaply", _tuned),
        Choice(
            "changed_signal",
            4,
            f"Step 5: which signal changes while {stalled} is stalled?",
            list(changing),
            lambda work: reads.signal,
        ),
        Task(
            "reads_hold",
            12,
            f"Step 5: {stalled} holds still while it is stalled",
            lambda work: bridge.passes(work, "random_bursts"),
        ),
        Choice(
            "withheld_signal",
            5,
            "Step 6: in the deadlock, which signal should the bridge have raised?",
            ["awvalid", "wvalid", "arvalid", *["bvalid", "rvalid"] * own],
            lambda work: f"{writes.channel}valid",
        ),
        Number("beats_held", 4, "Step 6: how many W beats are stuck within the bridge?", bridge.beats_held),
        Task(
            "writes_flow",
            15,
            f"Step 6: no deadlock with {partner}",
            lambda work: bridge.passes(work, writes.tests),
        ),
        Task(
            "whole_bench",
            10,
            "Step 6: the bridge passes every test of the AXI bench",
            lambda work: bridge.passes(work, ""),
            needs=["reads_hold", "writes_flow"],
        ),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++", "icarus", "yosys"])
