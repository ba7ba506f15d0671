"""What follows when the bus has given up on a subordinate, to the cycle: its rest, and the trial after it."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import TypeVar

import cocotb

from ..agents import Subordinate, Transfer
from ..rig import PATIENCE, Rig, bus_test
from .stimulus import DESIGN
from .timeouts import GRACE, TIMEOUT, offer, too_long

_Case = TypeVar("_Case")

MANAGERS, SUBORDINATES = range(DESIGN.manager_count), range(len(DESIGN.subordinates))
RECOVERY = (TIMEOUT or GRACE) + GRACE
"""Cycles from a transfer that gets no reply to the next one."""
BUDGET = 1500
"""Cycles after which a test starts no further case."""
MOST_RETRIES = 16
SETTLING = 4
"""Cycles in which a request or a reply crosses the bus's ports."""
_NEVER = 1 << 62

has_no_time = cocotb.skipif(
    min(GRACE // 2, TIMEOUT or GRACE) < 2 * SETTLING, reason="its waits are too short"
)


def some(rig: Rig, cases: Sequence[_Case], cycles_each: int) -> list[_Case]:
    return rig.rng.sample(cases, min(len(cases), 1 + BUDGET // cycles_each))


def ask(rig: Rig, manager: int, target: int) -> Transfer:
    """One byte, which is one piece at any subordinate."""
    return offer(rig, manager, target, strb=1)


async def until(rig: Rig, happens: Callable[[], object], what: str) -> int:
    """The cycle that it happens in, which is not the present one."""
    for _ in range(PATIENCE + 3 * RECOVERY):
        await rig.run(1)
        if happens():
            return rig.cycle
    raise AssertionError(f"cycle {rig.cycle}: deadlock; {what} never came")


async def next_request(rig: Rig, subordinate: Subordinate) -> int:
    what = f"a request to {subordinate.pins.name}"
    return await until(rig, lambda: "request" in subordinate.checker.offered, what)


async def abort(rig: Rig, manager: int) -> None:
    rig.managers[manager].abort = 1
    await rig.run(1)
    rig.managers[manager].abort = 0
    rig.managers[manager].waiting.clear()


async def give_up(rig: Rig, manager: int, target: int, count: int = 1, *, lock: bool = False) -> int:
    """Have the subordinate begin ``count`` transfers and keep their replies. Gives the cycle of its rest."""
    silent = rig.subordinates[target]
    silent.ignores_cyc = silent.may_be_dropped = True
    silent.delays += [_NEVER] * count
    for number in range(1, count + 1):
        rig.send(manager, rig.address_in(target), lock=lock, ends_cycle=number == count, write=0, strb=1)
    await until(rig, lambda: not silent.delays, f"a request to {silent.pins.name}")
    if not TIMEOUT:
        await abort(rig, manager)
    if silent.checker.in_cycle:
        await until(rig, lambda: not silent.checker.in_cycle, f"the fall of cyc at {silent.pins.name}")
    begins = rig.cycle + count
    await rig.run(count + SETTLING)
    return begins


def most_open(rig: Rig, manager: int, target: int) -> int:
    """But few enough for their late replies to fit into a rest."""
    overlaps = rig.managers[manager].pipelined and rig.subordinates[target].has_stall
    return min(DESIGN.max_open, GRACE // 4) if overlaps else 1


def delay(transfer: Transfer) -> int:
    """From its subordinate's reply to its manager's."""
    assert transfer.done and transfer.replied_at, f"{transfer.request} failed before its reply"
    return transfer.done - transfer.replied_at


async def usual_delay(rig: Rig, manager: int, target: int) -> int:
    transfer = ask(rig, manager, target)
    await rig.drain()
    return delay(transfer)


@too_long
@has_no_time
@bus_test()
async def forgotten_transfers(rig: Rig) -> None:
    """It rests for ``grace``. If pipelined, it then gets one transfer, whose reply is held twice as long."""
    for j, is_crowded in some(rig, list(product(SUBORDINATES, (False, True))), RECOVERY + 2 * GRACE):
        forgetful, name, i = rig.subordinates[j], rig.subordinates[j].pins.name, rig.rng.choice(MANAGERS)
        usual = {each: await usual_delay(rig, each, j) for each in (MANAGERS if is_crowded else [i])}
        began = await give_up(rig, i, j, most_open(rig, i, j) if is_crowded else 1)
        forgetful.owed.clear()
        forgetful.errors = is_crowded
        transfers = {each: ask(rig, each, j) for each in usual}
        rested = await next_request(rig, forgetful) - began
        assert rested == GRACE + 1, f"{name} was tried again after {rested} cycles"
        await rig.drain()
        in_order = sorted(usual, key=lambda each: transfers[each].replied_at or 0)
        first, *later = (delay(transfers[each]) - usual[each] for each in in_order)
        assert first == 2 * GRACE * forgetful.has_stall, f"{name}'s reply was held for {first} cycles"
        assert not any(later) and await usual_delay(rig, i, j) == usual[i], f"{name} is still doubted"


@too_long
@has_no_time
@bus_test()
async def late_replies_end_a_rest(rig: Rig) -> None:
    """The last of them does, and no earlier one."""
    for j, is_crowded in some(rig, list(product(SUBORDINATES, (False, True))), 2 * RECOVERY):
        late, i = rig.subordinates[j], rig.rng.choice(MANAGERS)
        usual = await usual_delay(rig, i, j)
        await give_up(rig, i, j, count := most_open(rig, i, j) if is_crowded else 1)
        again = ask(rig, i, j)
        await rig.run(SETTLING)
        began = rig.cycle + count
        late.reply_at_last()
        waited = await next_request(rig, late) - began
        assert waited == 2, f"{late.pins.name} was tried again {waited} cycles after its last late reply"
        await rig.drain()
        assert delay(again) == usual, f"{late.pins.name} is doubted with no reply missing"


@too_long
@has_no_time
@bus_test()
async def replies_after_a_rest_are_counted(rig: Rig) -> None:
    """A pipelined subordinate replies to many trials at last. Only the reply after those is passed on."""
    retries = min(MOST_RETRIES, BUDGET // RECOVERY)
    for j in some(rig, [j for j in SUBORDINATES if rig.subordinates[j].has_stall], 8 * RECOVERY):
        late, i = rig.subordinates[j], rig.rng.choice(MANAGERS)
        usual = await usual_delay(rig, i, j)
        for count in [most_open(rig, i, j), *[1] * retries]:
            await give_up(rig, i, j, count)
        last = ask(rig, i, j)
        await next_request(rig, late)
        late.reply_at_last()
        await rig.drain()
        assert delay(last) == usual, f"{late.pins.name} is doubted with no reply missing"


@cocotb.skipif(
    not any(each.speaks.split_transactions for each in DESIGN.subordinates), reason="none has stall"
)
@has_no_time
@bus_test()
async def a_request_that_was_not_taken_leaves_no_rest(rig: Rig) -> None:
    """Not at a subordinate that has shown itself to be pipelined."""
    for j, stalling in enumerate(rig.subordinates):
        if stalling.has_stall:
            await usual_delay(rig, 0, j)
            stalling.style, stalling.may_be_dropped = "stalling", True
            ask(rig, 0, j)
            await next_request(rig, stalling)
            await abort(rig, 0)
            stalling.style, began = "pipelined", rig.cycle
            ask(rig, 0, j)
            waited = await next_request(rig, stalling) - began
            assert waited <= SETTLING, f"{stalling.pins.name} rested for {waited} cycles"
            await rig.drain()


@cocotb.skipif(min(len(MANAGERS), len(SUBORDINATES)) < 2, reason="nobody else could use the bus")
@too_long
@has_no_time
@bus_test()
async def a_manager_gives_way_once(rig: Rig) -> None:
    """It lets another use the bus during one rest of its subordinate, and keeps the bus during the next."""
    for i, j in some(rig, list(product(MANAGERS, SUBORDINATES)), 2 * RECOVERY):
        late, other = rig.subordinates[j], i - 1
        await give_up(rig, other, j)
        waits = ask(rig, i, j)
        await rig.run(1)
        beside, began = rig.send(other, rig.address_in(j - 1), lock=True, strb=1), rig.cycle
        waited = await until(rig, lambda beside=beside: beside.done, "a reply") - began
        assert waited <= 2 * SETTLING, f"manager {i} kept the bus while {late.pins.name} rested"

        late.reply_at_last()
        if TIMEOUT or not late.has_stall:  # otherwise the bus would not give up while this manager waits
            await give_up(rig, other, j, lock=True)
            beside = ask(rig, other, j - 1)
            await rig.run(SETTLING)
            late.reply_at_last()
            await until(rig, lambda beside=beside: beside.done, "a reply")
            assert waits.done, f"manager {i} gave way twice for one transfer"
        else:
            ask(rig, other, j - 1)  # which ends the lock
        await rig.drain()
