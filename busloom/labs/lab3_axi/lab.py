"""Lab 3: AXI."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

from busloom.labs import CheckError, Choice, Lab, Number, Partial, Question, Task, Work
from busloom.models.measurement import Measurement
from busloom.models.traffic import Traffic
from busloom.rtl import Design, load_design
from busloom.rtl.axi import AxiDesign
from busloom.rtl.plugin import is_plugin
from busloom.tb.measure import measure_once

from . import bridge
from .samples import handshakes

_TUNABLE = ("max_open", "arbiter", "weights")
_DISPLAY_SHARE, _CPU_SHARE = 0.7, 0.2


def _soc(work: Work, **keys: Any) -> Design:
    return load_design(work.given("soc.toml"), keys)


@cache
def _measured(work: Work, pattern: str, beats: int, **keys: Any) -> Measurement:
    traffic = Traffic.parse({"load": 1, "pattern": pattern, "packet_flits": beats, "seed": work.seed})
    return measure_once(_soc(work, **keys), traffic.replace(cycles=100_000))


def _rate(pattern: str, beats: int, **keys: Any) -> Callable[[Work], float]:
    return lambda work: _measured(work, pattern, beats, **keys).accepted


def _round_trip(work: Work) -> int:
    return round(1 / _rate("straight", 1, max_open=1)(work))


def _urgent_run(work: Work) -> int:
    """The most addresses of QoS 9 that a subordinate takes between two of QoS 2."""
    cycles = bridge.watch(work, _soc(work, arbiter="qos"), "urgent")
    lengths = [0]
    for channel in (f"{port}_axi_{each}" for port in ("m00", "m01") for each in ("aw", "ar")):
        levels = [cycle[f"{channel}qos"] for cycle in handshakes(cycles, channel)]
        runs = [(level, len(list(run))) for level, run in groupby(levels)]
        lengths += [length for level, length in runs[1:-1] if level == 9]
    return max(lengths)


def _tuned(work: Work) -> None:
    theirs, given = load_design(work.file("tuned.toml")), load_design(work.given("tuned.toml"))
    assert isinstance(given, AxiDesign)
    free = {"name", *_TUNABLE}
    if not isinstance(theirs, AxiDesign) or theirs.model_dump(exclude=free) != given.model_dump(exclude=free):
        raise CheckError(f"tuned.toml: change only {', '.join(_TUNABLE)}")
    if is_plugin(theirs.arbiter):
        raise CheckError("tuned.toml: use one of the built-in arbiters")
    traffic = Traffic(load=1, pattern="incast", packet_flits=1, seed=work.seed)
    display, cpu = measure_once(theirs, traffic).accepted_by_source
    if display < _DISPLAY_SHARE or cpu < _CPU_SHARE:
        wanted = f"they need {_DISPLAY_SHARE} and {_CPU_SHARE}"
        raise CheckError(f"the display gets {display:.3f} beats a cycle and the CPU {cpu:.3f}; {wanted}")
    if theirs.max_open is None or theirs.max_open > _round_trip(work):
        raise Partial(0.5, "both get their shares, but max_open is more than a round trip can use")


def tasks(drawn: object) -> list[Task | Question]:
    return [
        Number(
            "single_beats",
            4,
            "Step 1: beats a cycle with one transaction open, in bursts of 1",
            _rate("straight", 1, max_open=1),
            0.01,
        ),
        Number("bursts_of_16", 4, "Step 1: and in bursts of 16", _rate("straight", 16, max_open=1), 0.015),
        Number(
            "open_for_full_rate",
            6,
            "Step 1: how many single beats must be open for one in every cycle?",
            _round_trip,
        ),
        Number(
            "one_id",
            5,
            "Step 2: beats a cycle under uniform traffic in bursts of 4, with id_buckets = 1",
            _rate("uniform", 4, id_buckets=1),
            0.025,
        ),
        Number("many_ids", 5, "Step 2: and with the file's id_buckets = 4", _rate("uniform", 4), 0.025),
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
            "Step 5: which signal changes while the read data is stalled?",
            bridge.R_PAYLOAD,
            bridge.changed_while_stalled,
        ),
        Task(
            "reads_hold",
            12,
            "Step 5: read data holds still while it is stalled",
            lambda work: bridge.passes(work, "random_bursts"),
        ),
        Choice(
            "withheld_signal",
            5,
            "Step 6: in the deadlock, which signal should the bridge have raised?",
            bridge.OFFERS,
            bridge.withheld,
        ),
        Number("beats_held", 4, "Step 6: how many W beats are stuck within the bridge?", bridge.beats_held),
        Task(
            "writes_flow",
            15,
            "Step 6: no deadlock with a subordinate that waits for address and data",
            lambda work: bridge.passes(work, "subordinate_waits"),
        ),
        Task(
            "whole_bench",
            10,
            "Step 6: the bridge passes every test of the AXI bench",
            lambda work: bridge.passes(work, ""),
            needs=["reads_hold", "writes_flow"],
        ),
    ]


LAB = Lab(tasks, tools=["verilator", "c++", "icarus", "yosys"])
