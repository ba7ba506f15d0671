"""The test plan of the shared bus."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import cocotb
from cocotbext.wishbone.driver import WBOp, WishboneMaster
from cocotbext.wishbone.monitor import WishboneSlave

from ...rtl.bus import BusDesign
from ...rtl.common.arbiter import QOS_WIDTH
from ...rtl.plugin import is_plugin
from .. import job
from .rig import PATIENCE, Rig

DESIGN: BusDesign = job.current().design
TRANSFERS = 400
"""In one test, over all of the managers."""
RESETS = 16
LONGEST_TIMEOUT = 5000
"""That the bench waits out."""
PATIENT = DESIGN.timeout is None or DESIGN.timeout >= 32
"""Whether subordinates can stall and dawdle at random without timing out."""


async def start(dut: Any, *, idle: float = 0.0, slow: bool = False) -> Rig:
    await job.start(dut)
    return new_rig(dut, idle=idle, slow=slow)


def new_rig(dut: Any, *, idle: float, slow: bool, rng: random.Random | None = None) -> Rig:
    rig = Rig(dut, rng or random.Random(cocotb.RANDOM_SEED))
    for manager in rig.managers:
        manager.idle = idle
    for subordinate in rig.subordinates if slow else ():
        subordinate.errors = 0.1
        if PATIENT:
            subordinate.stall, subordinate.slowest = 0.3, rig.rng.choice([1, 3, 12])
    return rig


def send(
    rig: Rig,
    address: Callable[[], int] | None = None,
    *,
    count: int = TRANSFERS,
    locks: float = 0.0,
    bursts: Sequence[int] = (1, 1, 2, 4, 20),
) -> None:
    """Bursts from every manager. Each stays with one subordinate, unless ``address`` is given."""
    for manager in rig.managers:
        while len(manager.waiting) < count / len(rig.managers):
            target, lock = rig.rng.randrange(len(rig.subordinates)), rig.rng.random() < locks
            for _ in range(rig.rng.choice(bursts)):
                manager.waiting.append(
                    rig.transfer(address() if address else rig.address_in(target), lock=lock)
                )
            manager.waiting[-1].ends_cycle = lock or rig.rng.random() < 0.5


def anywhere(rig: Rig) -> int:
    """In a window, just outside one, a bit away from one, or any address at all."""
    window, rng = rig.rng.choice(DESIGN.subordinates), rig.rng
    inside = rng.randrange(window.base, window.end)
    flipped = inside ^ 1 << rng.randrange(DESIGN.addr_width)
    choices = [inside, inside, window.base - 1, window.end, flipped, rng.getrandbits(DESIGN.addr_width)]
    return rng.choice(choices) % (1 << DESIGN.addr_width)


@cocotb.test
@cocotb.parametrize(idle=[0.0, 0.4], slow=[False, True])
async def random_traffic(dut: Any, idle: float, slow: bool) -> None:
    rig = await start(dut, idle=idle, slow=slow)
    send(rig)
    for _ in range(4):
        rig.set_qos([rig.rng.getrandbits(QOS_WIDTH) for _ in rig.managers])
        await rig.run(50)
    await rig.drain()
    await rig.run(10)


@cocotb.test
async def unmapped_addresses(dut: Any) -> None:
    rig = await start(dut, idle=0.1, slow=True)
    send(rig, lambda: anywhere(rig))
    await rig.drain()


@cocotb.test
async def classic_and_instant_subordinates(dut: Any) -> None:
    rig = await start(dut, idle=0.1, slow=True)
    for j, subordinate in enumerate(rig.subordinates):
        subordinate.style = ("instant", "classic", "pipelined")[j % 3]
    send(rig, lambda: anywhere(rig))
    await rig.drain()


@cocotb.test
async def locked_cycles(dut: Any) -> None:
    rig = await start(dut, idle=0.3, slow=True)
    send(rig, locks=0.5)
    await rig.drain()


@cocotb.test
async def aborted_cycles(dut: Any) -> None:
    """A manager that drops ``cyc`` early never sees those replies, and nobody else does."""
    rig = await start(dut, idle=0.1, slow=True)
    rig.subordinates[0].style = "classic"
    for manager in rig.managers:
        manager.abort = 0.04
    for subordinate in rig.subordinates:
        subordinate.may_be_dropped = True
    send(rig)
    await rig.drain()


@cocotb.test
async def shares_of_a_full_bus(dut: Any) -> None:
    """Every cycle carries a transfer, in turns of ``max_burst``, shared as the arbiter promises."""
    rig = await start(dut)
    weights = DESIGN.weights or [1] * DESIGN.managers
    count = min(2 * sum(weights) * DESIGN.max_burst, 4000)
    for manager in rig.managers:
        targets = (rig.rng.randrange(len(rig.subordinates)) for _ in range(count))
        manager.waiting += (rig.transfer(rig.address_in(target)) for target in targets)
    while len(rig.senders) < count and rig.cycle < 4 * count:
        await rig.run(1)

    assert rig.cycle == count or DESIGN.max_open < 3, f"{len(rig.senders)} transfers took {rig.cycle} cycles"
    turns = [len(list(run)) for _, run in groupby(rig.senders)]
    assert all(turn % DESIGN.max_burst == 0 for turn in turns[:-1]), f"turns of {turns} transfers"
    if DESIGN.arbiter == "fixed_priority":
        assert set(rig.senders) == {0}, (
            f"managers {set(rig.senders)} were served before manager 0 had finished"
        )
    elif count < 4000 and not is_plugin(DESIGN.arbiter):
        shares = [Counter(rig.senders)[i] for i in range(DESIGN.managers)]
        assert shares == [2 * weight * DESIGN.max_burst for weight in weights], f"shares of {shares}"


@cocotb.skipif(DESIGN.timeout is None or DESIGN.timeout > LONGEST_TIMEOUT, reason="no timeout to wait for")
@cocotb.test
@cocotb.parametrize(style=["deaf", "mute"])
async def hung_subordinate(dut: Any, style: Any) -> None:
    """Its transfers get ``err``, no sooner than the timeout; the others' go through; and it can recover."""
    rig, timeout = await start(dut), DESIGN.timeout or 0
    numbers = range(len(rig.subordinates))
    for j in rig.rng.sample(numbers, min(len(numbers), max(1, 400 // timeout))):
        hung = rig.subordinates[j]
        hung.style, hung.may_be_dropped = style, True
        for _ in range(2):
            await rig.run(2)
            began = rig.cycle
            rig.rng.choice(rig.managers).waiting.append(first := rig.transfer(rig.address_in(j)))
            await rig.drain()
            waited = first.answered_at - began - (style == "mute")
            assert waited == timeout + 1, f"err came {waited} cycles after {hung.pins.name} hung"
        send(rig, lambda j=j: rig.rng.choice([anywhere(rig), rig.address_in(j)]), count=1, bursts=[3, 6])
        await rig.drain()
        hung.style = "pipelined"
        send(rig, count=TRANSFERS // 20)
        await rig.drain()


@cocotb.skipif(DESIGN.timeout is None or not 32 <= DESIGN.timeout <= 500, reason="no timeout to run close to")
@cocotb.test
async def slow_subordinates_never_time_out(dut: Any) -> None:
    """Each transfer that is taken or answered starts the wait afresh."""
    rig = await start(dut)
    for subordinate in rig.subordinates:
        subordinate.slowest = (DESIGN.timeout or 0) - 1
    send(rig, count=30, bursts=[1, 2, 6])
    await rig.drain()


@cocotb.test
async def reset_under_traffic(dut: Any) -> None:
    """Many times, since each finds only some registers away from their reset values."""
    rig = await start(dut, slow=True)
    for _ in range(RESETS):
        send(rig, lambda rig=rig: anywhere(rig), count=40, locks=0.2, bursts=[1, 2, 6])
        await rig.run(rig.rng.randint(8, 25))
        await job.reset(dut, cycles=1)
        rig = new_rig(dut, idle=0.1, slow=True, rng=rig.rng)
    send(rig, count=TRANSFERS // 4)
    await rig.drain()


@cocotb.skipif(not PATIENT, reason="their subordinate is too slow for the timeout")
@cocotb.test(timeout_time=PATIENCE * job.PERIOD_NS, timeout_unit="ns")
async def third_party_models(dut: Any) -> None:
    """cocotbext-wishbone's manager and subordinate, which share no code with ours, agree with us."""
    await job.start(dut)
    rig = new_rig(dut, idle=0, slow=False)
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    names = {pin: pin for pin in ("cyc", "stb", "we", "adr", "ack")} | {"datwr": "dat_w", "datrd": "dat_r"}
    options = {"width": DESIGN.data_width, "signals_dict": names}
    target = rig.rng.randrange(len(rig.subordinates))
    requests = [rig.transfer(rig.address_in(target)).request for _ in range(12)]
    replies = [rig.rng.getrandbits(DESIGN.data_width) for _ in requests]
    seen: list[Any] = []
    manager = WishboneMaster(dut, rig.rng.choice(rig.managers).pins.name, dut.clk, timeout=100, **options)
    WishboneSlave(
        dut,
        rig.subordinates[target].pins.name,
        dut.clk,
        datgen=iter(replies),
        callback=seen.extend,
        **options,
    )

    results = await manager.send_cycle([WBOp(r.adr, r.dat_w if r.we else None, sel=r.sel) for r in requests])
    await job.reset(dut)
    read = [int(result.datrd) for result, request in zip(results, requests, strict=True) if not request.we]
    assert read == replies[: len(read)], f"read {read}, and the subordinate gave {replies}"
    got = [(int(each.adr), None if each.datwr is None else int(each.datwr)) for each in seen]
    assert got == [(r.adr, r.dat_w if r.we else None) for r in requests], f"the subordinate saw {got}"
