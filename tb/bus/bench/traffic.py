"""The test plan of the shared bus."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import Any

import cocotb
from cocotbext.wishbone.monitor import WishboneSlave

from ...rtl.bus import BusDesign
from ...rtl.common.arbiter import QOS_WIDTH
from ...rtl.plugin import is_plugin
from .. import job
from ..protocols.wishbone.third_party import PIN_NAMES, CocotbextManager
from .agents import Transfer
from .pieces import bytes_given, check_read, pieces_of
from .rig import PATIENCE, Rig, bus_test, is_patient

DESIGN: BusDesign = job.current().design
TRANSFERS = 400
"""In one test, over all of the managers."""
RESETS = 24
TIMEOUT, GRACE = DESIGN.timeout or 0, DESIGN.grace_cycles
LONGEST_RECOVERY = 10_000
"""That the bench waits out."""
PIPELINED = [DESIGN.is_pipelined(port) for port in DESIGN.manager_ports]

too_long = cocotb.skipif(TIMEOUT + GRACE > LONGEST_RECOVERY, reason="a recovery takes too long to wait for")


def send(
    rig: Rig,
    address: Callable[[], int] | None = None,
    *,
    count: int = TRANSFERS,
    locks: float = 0.0,
    bursts: Sequence[int] = (1, 1, 2, 4, 20),
) -> None:
    """Bursts from every manager. Each stays with one subordinate, unless ``address`` is given."""
    for i, manager in enumerate(rig.managers):
        while len(manager.waiting) < count / len(rig.managers):
            target, lock = rig.rng.randrange(len(rig.subordinates)), rig.rng.random() < locks
            for _ in range(rig.rng.choice(bursts)):
                rig.send(i, address() if address else rig.address_in(target), lock=lock)
            manager.waiting[-1].ends_cycle = lock or rig.rng.random() < 0.5


def anywhere(rig: Rig) -> int:
    """In a window, just outside one, a bit away from one, or any address at all."""
    window, rng = rig.rng.choice(rig.regions), rig.rng
    inside = rng.randint(window.base, window.last)
    flipped = inside ^ 1 << rng.randrange(DESIGN.addr_width)
    choices = [inside, inside, window.base - 1, window.last + 1, flipped, rng.getrandbits(DESIGN.addr_width)]
    return rng.choice(choices) % (1 << DESIGN.addr_width)


@cocotb.test
@cocotb.parametrize(idle=[0.0, 0.4], slow=[False, True])
async def random_traffic(dut: Any, idle: float, slow: bool) -> None:
    await job.start(dut)
    rig = Rig(dut, idle=idle, slow=slow)
    send(rig)
    for _ in range(4):
        rig.set_qos([rig.rng.getrandbits(QOS_WIDTH) for _ in rig.managers])
        await rig.run(50)
    await rig.drain()
    await rig.run(10)


@bus_test(idle=0.1, slow=True)
async def unmapped_addresses(rig: Rig) -> None:
    send(rig, lambda: anywhere(rig))


@bus_test(idle=0.1, slow=True)
async def classic_and_instant_subordinates(rig: Rig) -> None:
    for j, subordinate in enumerate(rig.subordinates):
        subordinate.style = ("instant", "classic", "pipelined")[j % 3]
    send(rig, lambda: anywhere(rig))


@bus_test(idle=0.3, slow=True)
async def locked_cycles(rig: Rig) -> None:
    send(rig, locks=0.5)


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


@cocotb.skipif(len(set(PIPELINED)) > 1, reason="its managers' turns are of two kinds")
@bus_test(drain=False)
async def shares_of_a_full_bus(rig: Rig) -> None:
    """Shared as the arbiter promises: a transfer a cycle in turns of ``max_burst``, or a ``cyc`` a turn."""
    for subordinate in rig.subordinates:
        subordinate.style = "pipelined" if subordinate.has_stall and all(PIPELINED) else "instant"
    weights, turn = DESIGN.weights or [1] * len(rig.managers), DESIGN.max_burst if all(PIPELINED) else 1
    count = min(2 * sum(weights) * turn, 4000)
    for i in range(len(rig.managers)):
        for _ in range(count):
            address = rig.address_in(rig.rng.randrange(len(rig.subordinates)))
            rig.send(i, address, ends_cycle=not all(PIPELINED), strb=1)
    while len(rig.senders) < count and rig.cycle < 4 * count:
        await rig.run(1)

    if not all(PIPELINED):
        assert rig.cycle == 3 * count - 1, f"{len(rig.senders)} cycles of one transfer took {rig.cycle}"
    elif DESIGN.max_open >= 3 and len({each.style for each in rig.subordinates}) == 1:
        assert rig.cycle == count, f"{len(rig.senders)} transfers took {rig.cycle} cycles"
    turns = [len(list(run)) for _, run in groupby(rig.senders)]
    assert all(each % turn == 0 for each in turns[:-1]), f"turns of {turns} transfers"
    if DESIGN.arbiter == "fixed_priority":
        served = set(rig.senders)
        assert served == {0}, f"managers {served} were served before manager 0 had finished"
    elif count < 4000 and not is_plugin(DESIGN.arbiter):
        shares = [Counter(rig.senders)[i] for i in range(len(rig.managers))]
        assert shares == [2 * weight * turn for weight in weights], f"shares of {shares}"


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


@cocotb.test
async def reset_under_traffic(dut: Any) -> None:
    """At every cycle of one short run, which starts again after each reset."""
    await job.start(dut)
    for cycles in range(1, RESETS + 1):
        rig = Rig(dut, idle=0.1, slow=True)
        send(rig, lambda rig=rig: anywhere(rig), count=40, locks=0.2, bursts=[1, 2, 6])
        await rig.run(cycles)
        await job.reset(dut, cycles=1)
    rig = Rig(dut, idle=0.1, slow=True)
    send(rig, count=TRANSFERS // 4)
    await rig.drain()


@cocotb.skipif(not is_patient(DESIGN), reason="their subordinate is too slow for the timeout")
@cocotb.test(timeout_time=PATIENCE * job.PERIOD_NS, timeout_unit="ns")
async def third_party_models(dut: Any) -> None:
    """cocotbext-wishbone's manager and subordinate, which share no code with ours, agree with us."""
    await job.start(dut)
    rig = Rig(dut)
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    target = rig.rng.randrange(len(rig.subordinates))
    sink, lanes = rig.subordinates[target].end, DESIGN.data_width // 8
    transfers = [rig.send(0, rig.address_in(target)) for _ in range(12)]
    requests = [each.shifted for each in transfers]
    pieces = [pieces_of(request, lanes, sink.widths.lanes) for request in requests]
    replies = [
        [rig.rng.getrandbits(sink.widths.data) for piece in each if not piece.write] for each in pieces
    ]
    seen: list[Any] = []
    manager = CocotbextManager(dut, rig.rng.choice(rig.managers).end, timeout=PATIENCE)
    options = {"width": sink.widths.data, "signals_dict": PIN_NAMES}
    WishboneSlave(dut, sink.prefix, dut.clk, datgen=chain(*replies), callback=seen.extend, **options)

    results = await manager.cycle(each.request for each in transfers)
    await job.reset(dut)
    for request, result, own, words in zip(requests, results, pieces, replies, strict=True):
        given = {} if request.write else bytes_given(own, words, sink.widths.lanes)
        assert not (problem := check_read(request, lanes, int(result.datrd), given)), f"{request} {problem}"
    got = [
        (int(each.adr) << sink.address_shift, None if each.datwr is None else int(each.datwr))
        for each in seen
    ]
    assert got == [(r.addr, r.data if r.write else None) for r in chain(*pieces)], (
        f"the subordinate saw {got}"
    )
