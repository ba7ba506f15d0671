"""Random traffic, shares of the bus, resets, and a third party's models."""

import logging
from collections import Counter
from itertools import chain, groupby
from typing import Any

import cocotb
from cocotbext.wishbone.monitor import WishboneSlave

from ....rtl.common.arbiter import QOS_WIDTH
from ....rtl.plugin import is_plugin
from ... import job
from ...protocols.wishbone.third_party import PIN_NAMES, CocotbextManager
from ..pieces import bytes_given, check_read, pieces_of
from ..rig import PATIENCE, Rig, bus_test, is_patient
from .stimulus import DESIGN, TRANSFERS, anywhere, send

RESETS = 24
PIPELINED = [DESIGN.is_pipelined(port) for port in DESIGN.manager_ports]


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
