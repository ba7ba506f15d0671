"""Subordinates that hang or reply late, and managers that abort."""

from typing import Any

import cocotb

from ..agents import Transfer
from ..rig import Rig, bus_test
from .stimulus import DESIGN, TRANSFERS, send

TIMEOUT, GRACE = DESIGN.timeout or 0, DESIGN.grace_cycles
LONGEST_RECOVERY = 10_000
"""That the bench waits out."""

too_long = cocotb.skipif(TIMEOUT + GRACE > LONGEST_RECOVERY, reason="a recovery takes too long to wait for")


@too_long
@bus_test(idle=0.1, slow=True)
async def aborted_cycles(rig: Rig) -> None:
    """A manager that drops ``cyc`` early never sees those replies, and nobody else does."""
    for manager in rig.managers:
        manager.abort = 0.04
    for subordinate in rig.subordinates:
        subordinate.may_be_dropped = True
        if not subordinate.has_stall:  # one that forgets would rest after each abort
            subordinate.style, subordinate.slowest = "latching", min(subordinate.slowest, GRACE - 1)
    send(rig)


def some_subordinates(rig: Rig) -> list[int]:
    """As many as there is time to wait for."""
    count = len(rig.subordinates)
    return rig.rng.sample(range(count), min(count, max(1, 200 // (TIMEOUT + GRACE))))


def offer(rig: Rig, manager: int, target: int, **fields: Any) -> Transfer:
    return rig.send(manager, rig.address_in(target), ends_cycle=True, write=0, **fields)


@cocotb.skipif(not TIMEOUT, reason="it has no timeout")
@too_long
@cocotb.parametrize(style=["stalling", "silent"])
@bus_test()
async def hung_subordinate(rig: Rig, style: Any) -> None:
    """Its transfer gets ``err`` at the timeout, the others' go through meanwhile, and it is tried again."""
    for j in some_subordinates(rig):
        hung = rig.subordinates[j]
        hung.style, hung.may_be_dropped = style, True
        await rig.run(2)
        began, first = rig.cycle, offer(rig, 0, j)
        await rig.drain()
        waited = (first.done or 0) - began - (hung.acts_as == "silent") - (len(first.pieces) > 1)
        assert waited == TIMEOUT + 1, f"err came {waited} cycles after {hung.pins.name} hung"

        hung.style = "pipelined"
        began, second = rig.cycle, offer(rig, 0, j)
        if len(rig.managers) > 1 and len(rig.subordinates) > 1:
            await rig.run(2)
            beside = offer(rig, -1, j - 1, strb=1)
            await rig.drain()
            assert (beside.done or 0) - began < 12 or GRACE < 12, "another subordinate had to wait for it"
        await rig.drain()
        assert second.acknowledged, f"{hung.pins.name} was not tried again"
        send(rig, count=TRANSFERS // 20)
        await rig.drain()


@cocotb.skipif(not TIMEOUT, reason="it has no timeout")
@too_long
@cocotb.parametrize(style=["pipelined", "latching"])
@bus_test()
async def late_replies(rig: Rig, style: Any) -> None:
    """A subordinate that ignores ``cyc`` replies after the timeout, with every manager waiting for it."""
    for j in some_subordinates(rig):
        late = rig.subordinates[j]
        late.style, late.ignores_cyc, late.may_be_dropped = style, True, True
        # Only the replies of one that is pipelined can be counted, however late they are.
        latest = TIMEOUT + GRACE + (TIMEOUT // 2 + 2 if late.acts_as == "pipelined" else -1)
        for delay in (TIMEOUT, TIMEOUT + 1, TIMEOUT + 2, TIMEOUT + min(4, GRACE - 1), latest):
            late.delays.append(delay)
            for manager in [*range(len(rig.managers))] * 2:
                offer(rig, manager, j)
            await rig.drain()
            last = offer(rig, 0, j)
            await rig.drain()
            assert last.acknowledged, f"{late.pins.name} is still not served after its late reply"


@too_long
@cocotb.parametrize(style=["pipelined", "latching"])
@bus_test(idle=0.1)
async def replies_after_aborts(rig: Rig, style: Any) -> None:
    """Subordinates that ignore ``cyc`` finish the transfers that managers have left."""
    for manager in rig.managers:
        manager.abort = 0.08
    for subordinate in rig.subordinates:
        subordinate.style, subordinate.ignores_cyc, subordinate.may_be_dropped = style, True, True
        subordinate.slowest = min(8, GRACE - 1)
    send(rig, count=TRANSFERS // 4, bursts=[1, 2, 4])


@too_long
@bus_test()
async def abandoned_subordinate(rig: Rig) -> None:
    """Even with no timeout, dropping ``cyc`` frees the bus from a subordinate that never replies."""
    j = rig.rng.randrange(len(rig.subordinates))
    dead = rig.subordinates[j]
    dead.style, dead.may_be_dropped = "silent", True
    offer(rig, 0, j)
    await rig.run(2)
    rig.managers[0].abort = 1
    await rig.run(1)
    rig.managers[0].abort = 0
    rig.managers[0].waiting.clear()
    if len(rig.subordinates) > 1:
        beside = offer(rig, -1, j - 1)
        await rig.drain()
        assert beside.acknowledged, f"{dead.pins.name} took another subordinate with it"
    while dead.pins["cyc"] and rig.cycle < 2 * (TIMEOUT + GRACE) + 8:
        await rig.run(1)
    dead.style, again = "pipelined", offer(rig, 0, j)
    await rig.drain()
    assert again.acknowledged, f"{dead.pins.name} was not tried again"


@cocotb.skipif(DESIGN.timeout is None or not 32 <= DESIGN.timeout <= 500, reason="no timeout to run close to")
@bus_test()
async def slow_subordinates_never_time_out(rig: Rig) -> None:
    """Each transfer that is taken or answered starts the wait afresh."""
    for subordinate in rig.subordinates:
        subordinate.slowest = (DESIGN.timeout or 0) - 1
    send(rig, count=30, bursts=[1, 2, 6])
