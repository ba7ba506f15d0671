"""Outages of the link and resets of one end, under traffic both ways."""

import cocotb

from ....protocols.transactions import OKAY, SLVERR, Transaction
from .. import up_within
from ..pair import ENDS, WIRES
from ..rig import A_FEW_RUNS, DESIGN, KEYS, LONGEST, TIMEOUT, Ends, tunnel_test
from ..wires import bring_up, disturb, is_up

_RECOVERY = up_within(DESIGN)
_has_a_short_timeout = cocotb.skipif(TIMEOUT > 50_000, reason="its timeout is too long to wait for")


def _failed(sent: Transaction) -> bool:
    return sent.done is not None and sent.answers[-1]["resp"] == SLVERR


async def _short_outage(ends: Ends, wire: str) -> None:
    """Transactions are open as it begins, and more are sent while it lasts."""
    for way in ends.ways:
        way.mix(6, A_FEW_RUNS)
    await ends.cycles(ends.rng.randint(1, ends.transit))
    ends.dut[f"{wire}_unplugged"].value = 1
    await ends.until(lambda: not ends.dut.near_up.value, 4 * ends.transit, "the outage has not shown")
    for way in ends.ways:
        way.mix(2, A_FEW_RUNS)
    await ends.cycles(min(TIMEOUT // 8, 2 * ends.transit))
    ends.dut[f"{wire}_unplugged"].value = 0
    await bring_up(ends.dut)
    await ends.cycles(2 * ends.transit)


@tunnel_test()
async def short_outages_lose_nothing(ends: Ends) -> None:
    """They add up to more than the timeout, where that is short, but answers arrive between them."""
    for wire in WIRES * (3 if TIMEOUT < 4 * _RECOVERY else 1):
        await _short_outage(ends, wire)


@_has_a_short_timeout
@tunnel_test()
async def a_link_that_stays_down_answers_slverr(ends: Ends) -> None:
    """After the timeout and not before; then at once. What was on its way is never carried out."""
    dut, held = ends.dut, []
    for way in ends.ways:
        held += [way.burst(True, LONGEST), way.burst(False, LONGEST)]
    await ends.until(
        lambda: all(len(way.subordinate.requests) == 2 for way in ends.ways), _RECOVERY, "no start"
    )
    ends.expect_losses()
    dut.out_unplugged.value = dut.back_unplugged.value = 1
    for way in ends.ways:
        way.mix(2, A_FEW_RUNS)
    ends.expect_losses()
    await ends.until(lambda: not dut.near_up.value, ends.transit, "link_up has not fallen")
    fell, read = ends.cycle, held[1]
    await ends.until(lambda: SLVERR in read.responses, TIMEOUT + 5, "an open read has no SLVERR")
    assert ends.cycle - fell >= TIMEOUT, f"SLVERR came {ends.cycle - fell} cycles after the link fell"
    await ends.drain()
    assert all(map(_failed, held)), "a burst that the outage cut short did not end with SLVERR"

    refused = [each for way in ends.ways for each in way.mix(4, 4)]
    ends.expect_losses()
    await ends.until(lambda: all(map(_failed, refused)), 300 + ends.transit, "new transactions still wait")
    leaks = [each for each in refused for beat in each.answers if beat.get("data") or beat.get("user")]
    assert not leaks, f"{leaks[0]} was refused, and still carried data"
    for way in ends.ways:
        assert not (owed := way.subordinate.checker.unfinished()), f"while the link is down, {owed}"
    before = [len(way.subordinate.requests) for way in ends.ways]
    dut.out_unplugged.value = dut.back_unplugged.value = 0
    await bring_up(dut)
    await ends.cycles(ends.transit)
    assert [len(way.subordinate.requests) for way in ends.ways] == before, "a request outlived its SLVERR"
    await ends.serves_again()
    await _short_outage(ends, "out")


@cocotb.skipif(TIMEOUT > 4 * _RECOVERY, reason="its timeout would take many outages")
@tunnel_test()
async def a_link_that_flaps_answers_slverr(ends: Ends) -> None:
    """It is up only for moments, too short for an answer."""
    dut, read = ends.dut, ends.ways[0].burst(False, 1)
    await ends.until(lambda: read.accepted is not None, ends.transit, "a read is not taken")
    ends.expect_losses()
    ends.ways[0].pause([ends.ways[0].subordinate], 1, ["r"])
    start = ends.cycle
    while not _failed(read):
        assert ends.cycle - start < 2 * TIMEOUT + 2 * _RECOVERY, "each moment of link_up restarts the timeout"
        dut.back_unplugged.value = 1
        await ends.cycles(max(TIMEOUT // 4, ends.transit))
        dut.back_unplugged.value = 0
        await ends.until(lambda: dut.near_up.value or _failed(read), _RECOVERY, "the link is not up")
    ends.ways[0].pause([ends.ways[0].subordinate], 0)
    await ends.cycles(_RECOVERY // 2)
    await ends.serves_again()


@cocotb.skipif(TIMEOUT > 4 * _RECOVERY, reason="its timeout would take many outages")
@tunnel_test()
async def idle_outages_do_not_add_up(ends: Ends) -> None:
    """Nothing is open until the last of them, and it begins with the whole timeout."""
    for is_last in (False,) * 4 + (True,):
        ends.dut.out_unplugged.value = 1
        await ends.until(lambda: not ends.dut.near_up.value, 4 * ends.transit, "the outage has not shown")
        sent = ends.ways[0].mix(4 * is_last, 4)
        await ends.cycles(TIMEOUT // 4)
        assert all(each.accepted is None for each in sent), "an address was taken while the link was down"
        ends.dut.out_unplugged.value = 0
        await bring_up(ends.dut)
        await ends.cycles(2)


@_has_a_short_timeout
@tunnel_test()
async def an_end_that_stays_in_reset_answers_slverr(ends: Ends) -> None:
    way = ends.ways[0]
    ends.dut.far_reset.value = 1
    for _ in range(2):  # those that are open, and those that come later
        sent = [way.burst(write, 2) for write in (False, True)]
        ends.expect_losses()
        await ends.until(lambda sent=sent: all(map(_failed, sent)), TIMEOUT + 4 * ends.transit, "no SLVERR")
    ends.dut.far_reset.value = 0
    await ends.until(lambda: not is_up(ends.dut), ends.transit, "link_up has not fallen")
    await ends.serves_again()


@tunnel_test()
async def late_answers_reach_no_later_transaction(ends: Ends) -> None:
    """The manager's end is reset, and asks again with the same IDs. Only then does the subordinate answer."""
    for end, way in zip(ENDS, ends.ways, strict=True):
        way.pause([way.subordinate], 1, ["b", "r"])
        way.subordinate.requests.clear()
        way.burst(False, 3, id=0)
        way.burst(True, LONGEST, id=0)
        await way.until(lambda way=way: len(way.subordinate.requests) == 2)
        await ends.reset(end, 1)
        await ends.cycles(8)
        await ends.drain()
        await bring_up(ends.dut)
        later = [way.burst(write, 3, id=0) for write in (False, True)]
        await ends.cycles(2 * ends.transit)
        assert not any(each.answers for each in later), "an answer came while the subordinate gave none"
        way.pause([way.subordinate], 0)
        await ends.drain()
        assert all(each.responses == {OKAY} for each in later)


@tunnel_test()
async def a_write_that_is_half_done_is_finished(ends: Ends) -> None:
    """Its manager's end is reset while the subordinate has some of its beats."""
    for end, way in zip(ENDS, ends.ways, strict=True):
        way.burst(True, LONGEST)
        await way.until(lambda way=way: "w" in way.subordinate.checker.taken)
        way.pause([way.subordinate], 1, ["w"])
        await ends.reset(end, 1)
        await ends.cycles(2 * ends.transit)
        way.pause([way.subordinate], 0)
        await ends.drain()
        await ends.serves_again()


@tunnel_test()
async def every_late_answer_is_counted(ends: Ends) -> None:
    """Each number of transactions is open at the reset, after last beats that the tunnel held back."""
    way = ends.ways[0]
    for count in sorted({1, min(2, KEYS.max_open), KEYS.max_open}):
        way.pause([way.manager], 0.8, ["r"])
        for _ in range(12):
            way.burst(False, ends.rng.randint(1, A_FEW_RUNS))
        await ends.drain()
        way.pause([way.manager], 0)
        way.pause([way.subordinate], 1, ["b", "r"])
        way.subordinate.requests.clear()
        for write in (False, True) * count:
            way.burst(write, 1, id=0)
        await way.until(lambda count=count: len(way.subordinate.requests) == 2 * count)
        await ends.reset(ENDS[0], 1)
        await ends.cycles(8)
        await ends.drain()
        await bring_up(ends.dut)
        later = [way.burst(write, 2, id=0) for write in (False, True)]
        way.pause([way.subordinate], 0.97, ["b", "r"])
        await ends.drain()
        assert all(each.responses == {OKAY} for each in later)
        way.pause([way.subordinate], 0)


@tunnel_test()
async def a_crowd_of_few_ids_is_cut_off(ends: Ends) -> None:
    """They end out of order, so the table of open transactions is in any state when the far end is reset."""
    for end in ENDS:
        for way in ends.ways:
            way.be_rude(0.1)
            way.subordinate.latency = 30
            for write in (False, True) * 28:
                way.burst(write, ends.rng.randint(1, 3), id=-ends.rng.randrange(3))
        await ends.ways[0].until(lambda: len(ends.ways[0].manager.waiting) < 8)
        await ends.reset(end, 1)
        await ends.drain()
        await ends.cycles(2 * ends.transit)
        await bring_up(ends.dut)


async def _reset_at_random(ends: Ends, rounds: int) -> None:
    """Of either end, for a cycle or for many, and sometimes again while the two are greeting each other."""
    rng = ends.rng
    for _ in range(rounds):
        for way in ends.ways:
            way.be_rude(rng.choice([0, 0.3]))
            way.mix(8, A_FEW_RUNS)
        await ends.cycles(rng.randint(1, 3 * ends.transit))
        await ends.reset(rng.choice(ENDS), rng.choice([1, 1, 2, 60]))
        while rng.random() < 0.4:
            await ends.cycles(rng.randint(1, 4 * ends.transit))
            await ends.reset(rng.choice(ENDS), 1)
        await ends.drain()
        await ends.cycles(2 * ends.transit)
        await ends.serves_again()


@tunnel_test()
async def either_end_is_reset(ends: Ends) -> None:
    await _reset_at_random(ends, 5)


@tunnel_test()
async def bit_errors_slips_and_resets(ends: Ends) -> None:
    cocotb.start_soon(disturb(ends.dut))
    await _reset_at_random(ends, 4)
