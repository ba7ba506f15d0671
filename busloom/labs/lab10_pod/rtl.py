"""The tasks on the pod's RTL: the student's two models, and the student's buffers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple, cast

from busloom.app import measure
from busloom.labs import CheckError, Partial, Work, number_from
from busloom.models import schedules
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.rtl.pod import PodDesign
from busloom.tb.native.driver import settings_for
from busloom.tb.pod.algorithms import collective
from busloom.tb.pod.dut_adapter import pod_dut_adapter
from busloom.tb.rig import Rig

from .drawn import Drawn

RING, SWITCH = "ring-allreduce", "switch-allreduce"
TOLERANCE = 0.03

_FREE_KEYS = ("link.credits", "link.max_payload", "link.ack_interval")


class Case(NamedTuple):
    chips: int
    part: int
    """Flits: one chip's share of the data in a ring, and all of the data in a sum."""
    wire_delay: int


def _pod(path: Path) -> PodDesign:
    return cast(PodDesign, load_design(path))


@cache
def _given(work: Work[Drawn]) -> PodDesign:
    return _pod(work.given("pod.toml"))


def measured(work: Work[Drawn], name: str, flits: int, design: PodDesign | None = None) -> int:
    """The cycles that the handout's command prints."""
    return measure(design or _given(work), collective=name, collective_flits=flits).completion_cycles or 0


def _on_another_wire(work: Work[Drawn], schedule: schedules.Schedule, wire_delay: int) -> int:
    """The lab fixes the replay timer and has credits to spare, so another wire needs no other hardware."""
    design, traffic = _given(work), Traffic(load=1, packet_flits=work.drawn.packet_flits)
    wired = design.replace(link=design.link.replace(wire_delay=wire_delay))
    rig = Rig(design, traffic, replace(pod_dut_adapter(wired, traffic), second=design.link))
    with schedule.running(work.seed) as data:
        settings = {**settings_for(rig.adapter, traffic, schedule), **data}
        return rig.run(settings, lambda trips: None, f"under {schedule.name}")["cycles"]


def cases(drawn: Drawn, rng: Random) -> list[Case]:
    """Two of one packet, two of a few, and four in which the links set the time."""
    packet = drawn.packet_flits
    short = [(rng.randint(4, 20), (150, 300)), (rng.randint(packet * 3 // 4, packet), (20, 100))]
    few = [(packet * rng.randint(2, 3), (100, 300)), (packet * rng.randint(4, 10), (20, 100))]
    long = [(packet * packets, (20, 150)) for packets in rng.sample(range(30, 41), 4)]
    return [
        Case(rng.randint(2, drawn.chips), part, rng.randint(*wires)) for part, wires in short + few + long
    ]


def _compare(work: Work[Drawn], name: str, run: Callable[[Case], tuple[tuple[int, ...], int]]) -> None:
    """``run`` gives the arguments and the RTL's cycles. A model of one term alone earns nothing."""
    predict, tried, wrong = work.function("model.py", name), cases(work.drawn, work.rng), []
    for arguments, cycles in map(run, tried):
        predicted = number_from(predict(*arguments), f"{name}{arguments}")
        if not abs(predicted / cycles - 1) <= TOLERANCE:
            wrong.append(f"{name}{arguments} gives {predicted:,.0f}, and the RTL took {cycles:,} cycles")
    if wrong:
        right = 1 - len(wrong) / len(tried)
        raise Partial(right * (right > 0.5), f"{len(wrong)} of {len(tried)} cases are off: {wrong[0]}")


def predicts_the_ring(work: Work[Drawn]) -> None:
    """A smaller ring runs among the first chips. Each has its own link, so the others change nothing."""

    def run(case: Case) -> tuple[tuple[int, ...], int]:
        chips, flits = case.chips, case.chips * case.part
        ring = schedules.collective(RING, flits, [chips], chips, work.drawn.packet_flits)
        return (chips, flits, case.wire_delay), _on_another_wire(work, ring, case.wire_delay)

    _compare(work, "ring_cycles", run)


def predicts_the_switch(work: Work[Drawn]) -> None:
    def run(case: Case) -> tuple[tuple[int, ...], int]:
        summed = collective(_given(work), SWITCH, case.part, Traffic(load=1))
        return (case.part, case.wire_delay), _on_another_wire(work, summed, case.wire_delay)

    _compare(work, "switch_cycles", run)


def meets_both(work: Work[Drawn]) -> None:
    """The small all-reduce alone earns nothing: any small slot meets it."""
    drawn, design = work.drawn, _pod(work.choices("buffers.toml", _FREE_KEYS))
    if (size := design.link.credits * design.link.max_payload) > drawn.budget_bytes:
        raise CheckError(f"buffers.toml takes {size:,} bytes a link; the budget is {drawn.budget_bytes:,}")
    targets = {drawn.small_flits: drawn.small_cycles, drawn.bulk_flits: drawn.bulk_cycles}
    late = {
        flits: f"{flits:,} flits take {cycles:,} cycles, not {most:,}"
        for flits, most in targets.items()
        if (cycles := measured(work, SWITCH, flits, design)) > most
    }
    if late:
        raise Partial(0.4 * (drawn.bulk_flits not in late), "; ".join(late.values()))
