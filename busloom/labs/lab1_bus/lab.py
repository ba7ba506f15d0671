"""Lab 1: bus contention."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from busloom.base.sources import read_table
from busloom.labs import CheckError, Choice, Lab, Number, Question, Task, Work
from busloom.models.measurement import Measurement
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.tb.measure import measure_once

from . import rules


def _obeys(stem: str, *wanted: Callable[[int], rules.Rule], stalls: bool) -> Callable[[Work], None]:
    return lambda work: rules.exercise(work, work.plugin(stem), wanted, stalls=stalls)


@cache
def _measured(work: Work, load: float, **keys: Any) -> Measurement:
    design = load_design(work.given("bus.toml"), keys)
    cycles = 2_000_000 if load < 1 / 4 else 400_000  # a mean latency near the limit settles slowly
    return measure_once(design, Traffic(load=load, cycles=cycles, seed=work.seed))


class _Figure(Number):
    """A wrong one may have been measured on another bus than the grader's."""

    def is_right(self, work: Work, text: str) -> bool:
        if super().is_right(work, text):
            return True
        theirs = work.folder / "bus.toml"
        if theirs.is_file() and not read_table(theirs).get("pipelined"):
            raise CheckError(
                "your bus.toml is not pipelined; add `pipelined = true` under `kind`, and measure again"
            )
        return False


def _shares_are(stem: str, wanted: Sequence[float]) -> Callable[[Work], None]:
    def check(work: Work) -> None:
        shares = _measured(work, 1, arbiter=work.plugin(stem)).accepted_by_source
        if any(abs(share - want) > 0.01 for share, want in zip(shares, wanted, strict=True)):
            got, due = (", ".join(f"{share:.3f}" for share in each) for each in (shares, wanted))
            raise CheckError(f"at load 1 the managers get {got} transfers a cycle, not {due}")

    return check


def _share(manager: int, load: float, **keys: Any) -> Callable[[Work], float]:
    return lambda work: _measured(work, load, **keys).accepted_by_source[manager]


def _latency(name: str, load: float, relative: float) -> _Figure:
    def mean(work: Work) -> float:
        return _measured(work, load).latency_mean or 0

    title = f"Step 2: the mean latency at load {load}"
    return _Figure(name, 4, title, mean, relative=relative, unit="cycles")


def _under_priority(name: str, title: str, manager: int, load: float) -> _Figure:
    return _Figure(name, 5, title, _share(manager, load, arbiter="fixed_priority"), 0.025)


def _what_priority_changes(work: Work) -> str:
    fair, fixed = _measured(work, 0.22), _measured(work, 0.22, arbiter="fixed_priority")
    ratios = {
        "throughput": fixed.accepted / fair.accepted,
        "mean": (fixed.latency_mean or 0) / (fair.latency_mean or 1),
        "p99": (fixed.latency_p99 or 0) / (fair.latency_p99 or 1),
    }
    return max(ratios, key=lambda name: abs(ratios[name] - 1))


def tasks(drawn: object) -> list[Task | Question]:
    return [
        _Figure("share_of_4", 4, "Step 1: what does each of 4 managers get at load 1?", _share(0, 1), 0.005),
        _Figure("share_of_7", 4, "Step 1: and each of 7?", _share(0, 1, managers=7), 0.005),
        _latency("latency_light", 0.05, relative=0.04),
        _latency("latency_heavy", 0.22, relative=0.15),
        _under_priority(
            "last_at_030", "Step 3: under fixed priority, what does manager 3 get at load 0.3?", 3, 0.3
        ),
        _under_priority("third_at_045", "Step 3: and what does manager 2 get at load 0.45?", 2, 0.45),
        Choice(
            "priority_changes",
            4,
            "Step 3: at load 0.22, which figure does fixed priority change by the largest factor?",
            ["throughput", "mean", "p99"],
            _what_priority_changes,
        ),
        Task(
            "grants",
            10,
            "Step 4: one grant, to a requester, whenever there is one",
            _obeys("arbiter", stalls=True),
        ),
        Task(
            "fair",
            15,
            "Step 4: nobody waits more than count - 1 turns",
            _obeys("arbiter", rules.takes_turns, stalls=False),
            needs=["grants"],
        ),
        Task(
            "stalls",
            10,
            "Step 4: the order moves on only with accept, and starts again at a reset",
            _obeys("arbiter", rules.takes_turns, rules.holds_still, rules.restarts, stalls=True),
            needs=["fair"],
        ),
        Task(
            "equal_shares",
            10,
            "Step 5: on the real bus, each manager gets a quarter",
            _shares_are("arbiter", [1 / 4] * 4),
            needs=["grants"],
        ),
        Task(
            "cpu_first",
            15,
            "Step 6: the CPU goes first, and still nobody starves",
            _obeys("cpu_first", rules.favours_cpu, rules.holds_still, stalls=True),
        ),
        Task(
            "cpu_share",
            10,
            "Step 6: on the real bus the CPU gets 3/4, and the others share the rest",
            _shares_are("cpu_first", [3 / 4, 1 / 12, 1 / 12, 1 / 12]),
        ),
    ]


LAB = Lab(tasks, tools=["verilator", "c++"])
