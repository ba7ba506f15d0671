"""Random bursts of every kind, under idle cycles, back-pressure, errors and reset."""

from typing import Any

import cocotb

from ... import job
from ..stimulus import routes, send, send_many
from ..system import System, port_map

BURSTS = min(24 * len(port_map().managers), 160) + 16


@cocotb.test
async def smoke(dut: Any) -> None:
    """One burst on each route, in each direction."""
    system = await System(dut).start()
    for write in (True, False):
        for manager, target in routes(system.ports, write=write):
            send(system, manager, target, write, len=1)
    await system.finish()


@cocotb.test
@cocotb.parametrize((("idle", "stall"), [(0.0, 0.0), (0.5, 0.0), (0.0, 0.5), (0.3, 0.3)]))
async def random_bursts(dut: Any, idle: float, stall: float) -> None:
    system = await System(dut).start()
    system.pause(system.managers, idle)
    system.pause(system.subordinates, stall)
    for subordinate in system.subordinates:
        subordinate.reorders = subordinate.store.faulty = True
        subordinate.latency = system.rng.choice([1, 1, 6])
    send_many(system, BURSTS)
    await system.finish()


@cocotb.test
async def single_beats(dut: Any) -> None:
    """Runs of them to one subordinate, so that addresses follow one another in every cycle."""
    system = await System(dut).start()
    system.pause(system.agents.values(), 0.05)
    allowed = [(*route, write) for write in (False, True) for route in routes(system.ports, write=write)]
    for _ in range(BURSTS // 2):
        route = system.rng.choice(allowed)
        for _ in range(system.rng.randint(1, 5)):
            send(system, *route, len=0, size=0, id=system.rng.randrange(3))
    await system.finish()


@cocotb.test
async def reset_under_traffic(dut: Any) -> None:
    """Each time some channels are jammed first, so that only the reset can empty them."""
    system = await System(dut).start()
    for jammed in (["aw", "ar", "request"], ["w"], ["b", "r", "answer"]):
        send_many(system, BURSTS // 2)
        system.expect_losses()
        await system.cycles(system.rng.randint(1, 4) if "ar" in jammed else system.rng.randint(10, 25))
        system.pause(system.managers if "b" in jammed else system.subordinates, 1, jammed)
        for write in (False, True):  # or all might have passed the jam already
            for manager, target in dict(routes(system.ports, write=write)).items():
                send(system, manager, target, write)
        system.expect_losses()
        await system.cycles(15)
        await job.reset(dut)
        system.pause(system.agents.values(), 0.3)
    send_many(system, BURSTS // 2)
    await system.finish()
