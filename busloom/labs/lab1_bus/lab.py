"""Lab 1: bus contention."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from busloom.app import measure
from busloom.labs import CheckError, Choice, Lab, Number, Question, Task, Work
from busloom.models import Measurement
from busloom.rtl import load_design

from . import rules
from .drawn import MANAGERS, Drawn

_SHORT, _LONG = 400_000, 2_000_000
"""Cycles, as in the handout's commands, whose runs the grader repeats."""


def _obeys(stem: str, *wanted: rules.RuleFor, stalls: bool) -> Callable[[Work[Drawn]], None]:
    return lambda work: rules.exercise(work, work.plugin(stem), wanted, stalls=stalls)


def _measured(work: Work[Drawn], keys: Mapping[str, Any], **traffic: Any) -> Measurement:
    return measure(work.given("bus.toml"), overrides=keys, **traffic).points[0]


class _Figure(Number):
    """A wrong one may have been measured on another bus than the grader's."""

    def is_right(self, work: Work, text: str) -> bool:
        if super().is_right(work, text):
            return True
        theirs = work.folder / "bus.toml"
        if theirs.is_file() and not load_design(theirs).model_dump().get("pipelined"):
            raise CheckError(
                "your bus.toml is not pipelined; add `pipelined = true` under `kind`, and measure again"
            )
        return False


def _shares_are(stem: str, wanted: Sequence[float]) -> Callable[[Work[Drawn]], None]:
    def check(work: Work[Drawn]) -> None:
        keys = {"arbiter": work.plugin(stem)}
        shares = _measured(work, keys, load=1, cycles=_SHORT, seed=work.seed).accepted_by_source
        if any(abs(share - want) > 0.01 for share, want in zip(shares, wanted, strict=True)):
            got, due = (", ".join(f"{share:.3f}" for share in each) for each in (shares, wanted))
            raise CheckError(f"at load 1 the managers get {got} transfers a cycle, not {due}")

    return check


def _share(drawn: Drawn, managers: int, title: str) -> _Figure:
    def accepted(work: Work[Drawn]) -> float:
        return _measured(work, {"managers": managers}, load=1, sink_ready=drawn.ready, cycles=_SHORT).accepted

    return _Figure(f"share_of_{managers}", 4, title, accepted, 0.002 if drawn.is_own else 0.005)


def _latency(drawn: Drawn, name: str, load: float, relative: float) -> _Figure:
    def mean(work: Work[Drawn]) -> float:
        traffic = {"load": load, "sink_ready": drawn.ready, "packet_flits": drawn.packet, "cycles": _LONG}
        return _measured(work, {}, **traffic).latency_mean or 0

    title = f"Step 2: the mean latency at load {load}"
    return _Figure(name, 4, title, mean, relative=relative, unit="cycles")


def _under_priority(drawn: Drawn, name: str, title: str, manager: int, offers: str) -> _Figure:
    def accepted(work: Work[Drawn]) -> float:
        point = _measured(work, {"arbiter": "fixed_priority"}, flows=work.given(offers), cycles=_LONG)
        return point.accepted_by_source[manager]

    return _Figure(name, 5, title, accepted, 0.005 if drawn.is_own else 0.025)


def _what_priority_changes(work: Work[Drawn]) -> str:
    fair, fixed = (
        _measured(work, {"arbiter": policy}, load=0.22, cycles=_LONG)
        for policy in ("round_robin", "fixed_priority")
    )
    ratios = {
        "throughput": fixed.accepted / fair.accepted,
        "mean": (fixed.latency_mean or 0) / (fair.latency_mean or 1),
        "p99": (fixed.latency_p99 or 0) / (fair.latency_p99 or 1),
    }
    return max(ratios, key=lambda name: abs(ratios[name] - 1))


def tasks(drawn: Drawn) -> list[Task | Question]:
    fairness = "the turns go round in your order" if drawn.order else "nobody waits more than count - 1 turns"
    cpu_share = f"{drawn.cpu_turns}/{drawn.cpu_turns + 1}"
    return [
        _share(drawn, MANAGERS, "Step 1: what does each of 4 managers get at load 1?"),
        _share(drawn, 7, "Step 1: and each of 7?"),
        _latency(drawn, "latency_light", drawn.light, relative=0.03 if drawn.is_own else 0.04),
        _latency(drawn, "latency_heavy", drawn.heavy, relative=0.05 if drawn.is_own else 0.15),
        _under_priority(
            drawn,
            "last_at_030",
            "Step 3: under fixed priority, what does manager 3 get at load 0.3?",
            3,
            "offers_030.csv",
        ),
        _under_priority(
            drawn, "third_at_045", "Step 3: and what does manager 2 get at load 0.45?", 2, "offers_045.csv"
        ),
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
            f"Step 4: {fairness}",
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
            _shares_are("arbiter", [1 / MANAGERS] * MANAGERS),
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
            f"Step 6: on the real bus the CPU gets {cpu_share}, and the others share the rest",
            _shares_are("cpu_first", drawn.cpu_shares),
        ),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++"])
