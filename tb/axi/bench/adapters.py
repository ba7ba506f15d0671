"""What only an adapter can get wrong: resets of one clock, timeouts, exclusives, abandoned cycles."""

from typing import Any

import cocotb
from cocotb.triggers import ClockCycles

from ... import job
from ..protocol import EXOKAY, OKAY, SLVERR, Transaction
from ..stimulus import routes, send, send_many
from ..system import PATIENCE, System, may_time_out, port_map

_PORTS = port_map()
_LONGEST_TIMEOUT = 5000
_GUARDED = [j for j, end in enumerate(_PORTS.subordinates) if end.timeout and end.timeout <= _LONGEST_TIMEOUT]
_EXCLUSIVE_ROUTES = [
    (i, j)
    for i, j in routes(_PORTS, write=True)
    if i in (end := _PORTS.subordinates[j]).readers
    and _PORTS.managers[i].protocol == end.protocol == "axi4"
    and not may_time_out(end)
]
_WISHBONE_READS = [
    (i, j) for i, j in routes(_PORTS, write=False) if _PORTS.managers[i].protocol == "wishbone"
]
_HAS_LOCK = any(pin.name == "awlock" for pin in job.current().verilog.pins)


@cocotb.test(skip=len(job.current().verilog.clocks) == 1)
async def one_clock_is_reset(dut: Any) -> None:
    """For as little as a cycle. Whoever is left gets an answer for all that it sent, and no stale beat."""
    system = await System(dut).start()
    system.pause(system.agents.values(), 0.2)
    for clock in [*system.clocks, *system.rng.choices(system.clocks, k=3)]:
        send_many(system, 24)
        await system.cycles(system.rng.randint(15, 50))
        system.expect_losses()
        for _ in range(system.rng.choice([1, 1, 2])):
            await ClockCycles(dut[clock.name], system.rng.randint(1, 12))
            dut[clock.reset].value = int(not clock.reset_active_low)
            await ClockCycles(dut[clock.name], system.rng.choice([1, 1, 2, 20]))
            dut[clock.reset].value = int(clock.reset_active_low)
        await system.drain()
        await system.until(lambda: system.cycle - system.last_handshake > 40)
        send_many(system, 8)
        await system.drain()
    await system.finish()


@cocotb.test(skip=not _GUARDED)
@cocotb.parametrize(stuck=["requests", "responses"])
async def hung_subordinate_times_out(dut: Any, stuck: str) -> None:
    """Every transaction gets SLVERR, none of them early. When the subordinate wakes, it is served again."""
    system = await System(dut).start()
    target = system.rng.choice(_GUARDED)
    end, subordinate = _PORTS.subordinates[target], system.subordinates[target]
    timeout = int(min(cycles * system.periods[clock] for cycles, clock in end.timeouts) / job.PERIOD_NS)
    ways = [(i, write) for write in (False, True) for i, j in routes(_PORTS, write=write) if j == target]

    def send_some(count: int) -> list[Transaction]:
        return [send(system, i, target, write) for i, write in system.rng.choices(ways, k=count)]

    system.pause(
        [subordinate], 1, ["aw", "w", "ar", "request"] if stuck == "requests" else ["b", "r", "answer"]
    )
    lost = send_some(12)
    system.expect_losses()
    await system.cycles(timeout - 1)
    assert not any(each.answers for each in lost), f"an answer came before the timeout of {timeout} cycles"
    await system.drain(timeout + PATIENCE)
    for each in lost:
        assert each.responses == {SLVERR}, f"{each} went to a hung subordinate, and got {each.responses}"

    system.pause([subordinate], 0)
    await system.until(lambda: system.cycle - system.last_handshake > 60)
    send_some(8)
    await system.finish()


@cocotb.test(skip=not _WISHBONE_READS)
async def wishbone_manager_gives_up(dut: Any) -> None:
    """It drops CYC with reads open. Their answers must not be taken for those of its next cycle."""
    system = await System(dut).start()
    for manager, target in system.rng.choices(_WISHBONE_READS, k=6):
        agent = system.managers[manager]
        system.subordinates[target].latency = system.rng.randint(1, 8)
        for _ in range(4):
            send(system, manager, target, False)
        await system.until(lambda agent=agent: not agent.waiting)
        await ClockCycles(dut[agent.end.clock.name], system.rng.randint(1, 6))
        agent.gives_up = True
        for _ in range(3):
            send(system, manager, target, False)
        await system.drain()
    await system.finish()


@cocotb.test(skip=not _EXCLUSIVE_ROUTES or not _HAS_LOCK)
async def exclusive_pairs(dut: Any) -> None:
    """A pair succeeds if it is left alone, unless it is too long for a narrow bus; it fails if it is not."""
    system = await System(dut).start()
    rng = system.rng

    async def access(
        manager: int, target: int, write: bool, burst: dict[str, int], *, takes: bool = True
    ) -> set[int]:
        transaction = send(system, manager, target, write, **burst)
        transaction.must_write = takes
        for beat in transaction.data[:1]:
            beat["strb"] |= 1 << burst["addr"] % _PORTS.managers[manager].widths.lanes
        await system.drain()
        return transaction.responses

    def narrowing(route: tuple[int, int]) -> float:
        return _PORTS.managers[route[0]].widths.data / _PORTS.subordinates[route[1]].narrowest

    chosen = [max(_EXCLUSIVE_ROUTES, key=narrowing), *rng.choices(_EXCLUSIVE_ROUTES, k=4)]
    for number, (manager, target) in enumerate(chosen):
        end = _PORTS.subordinates[target]
        widest = _PORTS.managers[manager].widths.size
        size = rng.randint(0, widest) if number else widest  # the first is the longest that there can be
        count = min(rng.choice([1, 1, 4, 16]) if number else 16, 128 >> size)
        mine = {
            "addr": end.base + 128 * rng.randrange(32),
            "len": count - 1,
            "size": size,
            "id": rng.getrandbits(32),
        }
        fits = (count << size) // (min(end.narrowest, 8 << size) // 8) <= 16
        expected = {EXOKAY if fits else OKAY}
        for write in (False, True):
            answer = await access(manager, target, write, mine | {"lock": 1}, takes=fits)
            assert answer == expected, f"an exclusive pair {mine} at {end.name} got {answer}, not {expected}"

        # A rival, whose ID may look the same to the subordinate, wins the race and then reserves again.
        rival = rng.choice([i for i, j in _EXCLUSIVE_ROUTES if j == target])
        small = mine | {"len": 0, "size": 0, "lock": 1}
        theirs = small | {"id": mine["id"] ^ rng.choice([1, 3, 5])}
        if rival != manager or _PORTS.managers[manager].widths.id:
            await access(manager, target, False, small)
            await access(rival, target, False, theirs)
            assert await access(rival, target, True, theirs) == {EXOKAY}, (
                "the later of two exclusive pairs failed"
            )
            await access(rival, target, False, theirs)
            assert await access(manager, target, True, small, takes=False) == {OKAY}, (
                "a broken pair succeeded"
            )
    await system.finish()
