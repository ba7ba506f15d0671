"""A student's all-reduce: whether it gives every rank the sum, and how long it takes on the mesh's RTL."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from busloom.labs import CheckError, Partial, Work
from busloom.labs.networks import CYCLES_SHOWN, mesh, watch
from busloom.models.schedules import Schedule
from busloom.models.traffic import Packet, Traffic
from busloom.tb.measure import measure_schedule

from .drawn import Drawn

MESH = "mesh_4x4"
CHUNK_FLITS, MOST_CYCLES = 4, 190

_MOST_SENDS = 100_000


class _Send(NamedTuple):
    source: int
    dest: int
    chunk: int
    action: str


@cache
def _steps(work: Work, name: str, ranks: int) -> list[list[_Send]]:
    """What the function ``name`` gives, if that is an all-reduce."""
    call, answer = f"{name}({ranks})", work.function("allreduce.py", name)(ranks)
    try:
        steps = [[_Send(*send) for send in step] for step in answer] if isinstance(answer, tuple) else None
    except TypeError:
        steps = None
    if steps is None or sum(map(len, steps)) > _MOST_SENDS:
        raise CheckError(f"{call} must give a list of steps, each a list of (source, dest, chunk, action)")

    held = {(rank, chunk): Counter([rank]) for rank in range(ranks) for chunk in range(ranks)}
    for number, step in enumerate(steps):
        before = dict(held)
        for send in step:
            if any(each not in range(ranks) for each in send[:3]) or send.action not in ("add", "copy"):
                rule = f'ranks and chunks are 0 to {ranks - 1}, and the action "add" or "copy"'
                raise CheckError(f"{call}: step {number} has {tuple(send)!r:.60}; {rule}")
            kept = held[send.dest, send.chunk] if send.action == "add" else Counter()
            held[send.dest, send.chunk] = kept + before[send.source, send.chunk]
    for (rank, chunk), parts in held.items():
        for other in (other for other in range(ranks) if parts[other] != 1):
            fault = (
                f"holds rank {other}'s data {parts[other]} times"
                if parts[other]
                else f"lacks rank {other}'s data"
            )
            raise CheckError(f"{call}: at the end, chunk {chunk} of rank {rank} {fault}")
    return steps


def _require_lean(steps: list[list[_Send]], call: str, ranks: int, most_steps: int) -> None:
    rank, sent = Counter(send.source for step in steps for send in step).most_common(1)[0]
    if len(steps) > most_steps:
        raise Partial(0.4, f"{call} is an all-reduce, but of {len(steps)} steps; {most_steps} are enough")
    if sent > 2 * (ranks - 1):
        raise Partial(0.4, f"{call} is right, but rank {rank} sends {sent} chunks, not {2 * ranks - 2}")


def is_a_ring(work: Work) -> None:
    for ranks in (2, 4, work.rng.randint(5, 12), work.rng.randint(13, 24)):
        steps = _steps(work, "ring", ranks)
        for number, step in enumerate(steps):
            for send in (send for send in step if send.dest != (send.source + 1) % ranks):
                raise CheckError(
                    f"ring({ranks}): in step {number}, {send.source} sends to {send.dest}, not the next rank"
                )
        _require_lean(steps, f"ring({ranks})", ranks, 2 * (ranks - 1))


def halves_and_doubles(work: Work) -> None:
    for power in range(1, 6):
        ranks = 1 << power
        steps = _steps(work, "halving_doubling", ranks)
        for number, step in enumerate(steps):
            partners = Counter(source for source, _ in {send[:2] for send in step})
            for rank in (rank for rank, count in partners.items() if count > 1):
                raise Partial(
                    0.4, f"halving_doubling({ranks}): in step {number}, rank {rank} has several partners"
                )
        _require_lean(steps, f"halving_doubling({ranks})", ranks, 2 * power)


def is_fast_on_the_mesh(work: Work[Drawn]) -> None:
    """A rank starts a step when it has had as many packets as the steps before send to it."""
    design, packets, needs, received = mesh(MESH), [], [], Counter[int]()
    node = work.drawn.placement
    for step in _steps(work, "halving_doubling", design.stream_ports):
        packets += [Packet(node[int(send.source)], node[int(send.dest)], CHUNK_FLITS, 0) for send in step]
        needs += [received[send.source] for send in step]
        received.update(send.dest for send in step)
    schedule = Schedule("halving_doubling", packets, needs)
    watch(work, design, Traffic(load=1, warmup=0, cycles=CYCLES_SHOWN), schedule)
    if (cycles := measure_schedule(design, schedule).cycles) > MOST_CYCLES:
        raise CheckError(f"the last packet arrived in cycle {cycles}; the target is {MOST_CYCLES}")
