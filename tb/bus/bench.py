"""The test plan of the shared bus."""

import logging
import random
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import Any

import cocotb
from cocotbext.wishbone.driver import WBOp, WishboneMaster
from cocotbext.wishbone.monitor import WishboneSlave

from ...rtl.bus import BusDesign
from .. import job
from .rig import Rig

DESIGN: BusDesign = job.current().design
TRANSFERS = 600
"""In one test, over all of the managers."""
LONGEST_TIMEOUT = 5000
"""That the bench waits out."""
PATIENT = DESIGN.timeout is None or DESIGN.timeout >= 32
"""Whether subordinates can stall and dawdle at random without timing out."""


async def start(dut: Any, *, idle: float = 0.0, slow: bool = False) -> Rig:
    await job.start(dut)
    return new_rig(dut, idle=idle, slow=slow)


def new_rig(dut: Any, *, idle: float, slow: bool) -> Rig:
    rig = Rig(dut, random.Random(cocotb.RANDOM_SEED))
    for manager in rig.managers:
        manager.idle = idle
    for subordinate in rig.subordinates if slow else ():
        subordinate.errors = 0.1
        if PATIENT:
            subordinate.stall, subordinate.slowest = 0.3, rig.rng.choice([1, 3, 12])
    return rig


def send(
    rig: Rig, address: Callable[[], int] | None = None, *, count: int = TRANSFERS, locks: float = 0.0
) -> None:
    """Bursts from every manager. Each stays with one subordinate, unless ``address`` is given."""
    for manager in rig.managers:
        while len(manager.waiting) < count / len(rig.managers):
            target, lock = rig.rng.randrange(len(rig.subordinates)), rig.rng.random() < locks
            for _ in range(rig.rng.choice([1, 1, 2, 4, 20])):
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
    elif count < 4000:
        shares = [Counter(rig.senders)[i] for i in range(DESIGN.managers)]
        assert shares == [2 * weight * DESIGN.max_burst for weight in weights], f"shares of {shares}"


@cocotb.skipif(DESIGN.timeout is None or DESIGN.timeout > LONGEST_TIMEOUT, reason="no timeout to wait for")
@cocotb.test
@cocotb.parametrize(style=["deaf", "mute"])
async def hung_subordinate(dut: Any, style: Any) -> None:
    """Its transfers get ``err``, no sooner than the timeout; the others' go through; and it can recover."""
    rig = await start(dut)
    hung = rig.subordinates[0]
    hung.style, hung.may_be_dropped = style, True
    rig.managers[0].waiting.append(first := rig.transfer(rig.address_in(0)))
    await rig.drain()
    assert DESIGN.timeout and 0 < first.answered_at - DESIGN.timeout <= 3, (
        f"err came in cycle {first.answered_at}"
    )
    send(rig, lambda: anywhere(rig), count=12)
    await rig.drain()
    hung.style = "pipelined"
    send(rig, count=TRANSFERS // 6)
    await rig.drain()


@cocotb.test
async def reset_under_traffic(dut: Any) -> None:
    before = await start(dut, slow=True)
    send(before, locks=0.2)
    await before.run(before.rng.randint(20, 80))
    for agent in (*before.managers, *before.subordinates):
        for pin in ("cyc", "stb") if agent.pins.name.startswith("s") else ("ack", "err"):
            agent.pins.set(pin, 0)
    await job.reset(dut, cycles=1)
    after = new_rig(dut, idle=0.1, slow=True)
    send(after, count=TRANSFERS // 3)
    await after.drain()


@cocotb.skipif(not PATIENT, reason="their subordinate is too slow for the timeout")
@cocotb.test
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
