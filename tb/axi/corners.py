"""Directed tests that take every port of an AXI interconnect through each corner of the plan."""

from collections.abc import Iterable, Sequence
from itertools import cycle, product
from typing import Any

import cocotb

from .. import job
from ..protocols.agents import ANSWER_CHANNELS, REQUEST_CHANNELS
from ..protocols.store import FAULT_SPACING
from ..protocols.transactions import DECERR, FIXED, INCR, PAGE, SLVERR, WRAP
from .monitors import LONG_WAIT
from .plan import ADAPTERS_HOLD
from .reference import NON_SECURE
from .routes import Route, by_manager, by_subordinate
from .stimulus import send, send_byte, send_near, send_on
from .system import PATIENCE, System, system_test

PLAN: Any = job.plan()
PORTS, INSIDE = PLAN.ports, PLAN.inside
_SHAPES = (
    [(FIXED, n) for n in (1, 3, 16)]
    + [(INCR, n) for n in (1, 16, 17, 256)]
    + [(WRAP, 2 << n) for n in range(4)]
)
_LONGEST_TIMEOUT = 5000
_QUEUED = 24
"""More addresses than the adapters at a port can hold."""


def _spread(routes: Iterable[Route]) -> list[Route]:
    """A few of ``routes`` that use each of their ports in each direction."""
    routes, chosen = list(routes), {}
    for groups in (by_manager(routes), by_subordinate(routes)):
        for number, group in enumerate(groups.values()):
            chosen[group[number // 2 % len(group)]] = None
    return list(chosen)


async def _hold(
    system: System, agents: Iterable[Any], channels: Sequence[str], quiet: int = 4 * LONG_WAIT
) -> None:
    """Hold ``channels`` back until nothing has moved for ``quiet`` cycles; then drain."""
    system.pause(agents, 1, channels)
    await system.settle(quiet)
    system.pause(system.agents.values(), 0)
    await system.drain()


@cocotb.skipif(not PLAN.burst_routes, reason="no manager makes bursts")
@system_test()
async def every_shape_of_burst(system: System) -> None:
    for routes in by_manager(PLAN.burst_routes).values():
        turns, widest = cycle(system.rng.sample(routes, len(routes))), routes[0].near.widths.size
        for kind, beats in _SHAPES:
            send_on(system, next(turns), burst=kind, len=beats - 1, size=0)
        for kind, size in product((FIXED, INCR, WRAP), range(widest + 1)):
            send_on(system, next(turns), burst=kind, len=1, size=size)
        step = 1 << widest
        send_on(system, next(turns), len=1, size=widest, offset=PAGE - step - 1, id=0)
        send_on(system, next(turns), len=0, id=-1)
    for routes in by_subordinate(PLAN.burst_routes).values():
        route = max(routes, key=lambda route: route.near.widths.size)
        for kind, (size, cache) in product((FIXED, INCR, WRAP), ((0, 0), (route.near.widths.size, 2))):
            send_on(system, route, burst=kind, len=1, size=size, cache=cache)


@cocotb.skipif(not PLAN.burst_routes, reason="no manager makes bursts")
@system_test()
async def every_carry_is_taken(system: System) -> None:
    """From a page's last beat, FIXED and WRAP must not carry. The longest INCR may gain a wide beat."""
    for route in _spread(PLAN.burst_routes):
        widths = route.near.widths
        for kind, (size, beats) in product((FIXED, WRAP), ((0, 4), (widths.size, 2))):
            send_on(system, route, burst=kind, len=beats - 1, size=size, offset=PAGE - (1 << size))
        if widths.data < max(PLAN.data_width, route.far.widths.data):
            beats = min(256, PAGE // widths.lanes - 1)
            send_on(system, route, len=beats - 1, size=widths.size, offset=widths.lanes, cache=2)


@system_test()
async def every_edge_strobe_and_refusal(system: System) -> None:
    for route, address, size in PLAN.window_ends.values():
        send_on(system, route, len=0, size=size, addr=address, strobed=True)
    for route in _spread(PLAN.routes):
        widths = route.near.widths
        for strobes in (0, 1, 3, -1) if route.write and route.near.protocol.has_strobes else ():
            word = route.room.start - route.room.start % widths.lanes
            write = send_near(system, route.manager, True, word, words=1, len=0, size=widths.size, addr=word)
            write.data[0]["strb"] = strobes % (1 << widths.lanes)
    for way in PLAN.refusals:
        send(system, *way, len=1, size=0)
    for route in PLAN.secure_routes:
        send_on(system, route, len=0, size=0, prot=NON_SECURE)
    for ((manager, how), edge), write in product(PLAN.crossings.items(), (False, True)):
        widths = PORTS.managers[manager].widths
        if how == "in a burst":
            send_near(system, manager, write, edge, words=PAGE // widths.lanes, len=1, size=0, addr=edge - 1)
        else:
            word = edge - edge % widths.lanes
            send_near(system, manager, write, edge, words=1, len=0, size=widths.size, addr=word)


@cocotb.parametrize(fault=[SLVERR, DECERR])
@system_test()
async def every_port_sees_an_error(system: System, fault: int) -> None:
    """At a faulty byte; and in a burst that starts well before it, so that it fails in part."""
    for store in system.stores:
        store.faulty, store.fault = True, fault
    can_tell = [route for route in PLAN.routes if route.carries_decerr]
    for route in dict.fromkeys([*_spread(PLAN.routes), *_spread(can_tell)]):
        first, widths = route.room.start + -route.room.start % FAULT_SPACING, route.near.widths
        byte = next(at for at in (first, first + FAULT_SPACING) if at % PAGE >= 256)
        byte = byte if route.is_roomy else system.stores[route.target].fault_at
        size = 0 if route.near.protocol.has_bursts else widths.size
        sent = send_on(system, route, len=0, size=size, addr=byte >> size << size)
        for beat in sent.data:
            beat["strb"] = (1 << (1 << size)) - 1 << sent.burst["addr"] % widths.lanes
        if not route.write and route.is_roomy:
            start = byte - byte % widths.lanes - 128
            send_on(system, route, len=128 // widths.lanes, size=widths.size, addr=start, cache=0)


@cocotb.skipif(not PLAN.exclusive_routes, reason="no route is AXI4 with AxLOCK at both ends")
@system_test()
async def every_port_sees_exclusives(system: System) -> None:
    """A pair, which succeeds; then a second write, which has lost its reservation."""
    for route in _spread(PLAN.exclusive_routes):
        burst = {"addr": route.room.start + 64, "id": 1, "lock": 1}
        for write, takes in ((False, True), (True, True), (True, False)):
            send_byte(system, route._replace(write=write), **burst).must_write = takes
            await system.drain()


@cocotb.parametrize(held=["aw", "w", "ar", "answers"])
@system_test()
async def every_channel_is_held_back(system: System, held: str) -> None:
    """One route at a time, so that it is this route's own queues that fill."""
    for route in dict.fromkeys([*_spread(PLAN.routes), *_spread(PLAN.backing_routes)]):
        if held == "answers":
            is_one_each = route.write or not route.near.protocol.has_bursts
            answers = INSIDE.queued_responses + (8 if is_one_each else ADAPTERS_HOLD)
            beats = 1 if is_one_each else min(route.near.protocol.max_burst, answers)
            for _ in range(0, answers, beats):
                send_on(system, route, len=beats - 1, size=0, id=0)
            await _hold(system, [system.managers[route.manager]], ["b", "r"])
        elif route.write == (held != "ar"):
            for _ in range(2):
                send_byte(system, route)
            await _hold(system, [system.subordinates[route.target]], [held, "request"])


@system_test()
async def every_manager_is_held_back(system: System) -> None:
    """It keeps asking while no subordinate takes anything."""
    system.pause(system.subordinates, 1)
    for route, *_ in by_manager(PLAN.routes).values():
        system.managers[route.manager].max_open = count = max(INSIDE.max_open, 16) + _QUEUED
        for number in range(count):
            beats = min(256, 2 + INSIDE.queued_data) if route.write and number < 6 else 2
            send_on(system, route, len=beats - 1, size=0, id=0)
    await _hold(system, system.subordinates, [])


@system_test()
async def every_order_of_address_and_data(system: System) -> None:
    for route in _spread(route for route in PLAN.routes if route.write):
        subordinate = system.subordinates[route.target]
        for late in ("aw", "w"):
            send_byte(system, route)
            await _hold(system, [system.managers[route.manager]], [late], quiet=2)
        subordinate.joins = True
        send_byte(system, route)
        await system.drain()
        subordinate.joins = False


@system_test()
async def every_subordinate_is_wanted_by_all(system: System) -> None:
    for target in range(len(PORTS.subordinates)):
        for route in (route for route in PLAN.routes if route.target == target):
            send_byte(system, route, qos=1 + route.manager % 15)
        await _hold(system, [system.subordinates[target]], [], quiet=6)
        for write in (False, True):  # a manager without channels asks for one at a time
            for route in (route for route in PLAN.routes if route[1:3] == (target, write)):
                send_byte(system, route, qos=1 + route.manager % 15)
            await system.drain()


@cocotb.skipif(not PLAN.burst_routes + PLAN.bare_routes, reason="no manager is sure to keep several open")
@system_test()
async def every_manager_repeats_an_id_and_is_overtaken(system: System) -> None:
    for routes in by_manager(PLAN.burst_routes + PLAN.bare_routes).values():
        for route in (routes[0], routes[0], routes[-1]):
            send_byte(system, route, id=0)
    await _hold(system, system.managers, ["b", "r"], quiet=6)
    for slow, fast, *_ in PLAN.forks.values() if INSIDE.overtakes else ():
        send_byte(system, slow, id=0)
        send_byte(system, fast, id=1)
        await _hold(system, [system.subordinates[slow.target]], ANSWER_CHANNELS, quiet=20)


@cocotb.skipif(not PLAN.disorderly_routes, reason="no route without adapters can have two IDs open")
@system_test()
async def every_subordinate_answers_out_of_order(system: System) -> None:
    """A slow first request, and a quick second; the reads are long enough to meet."""
    for route, *_ in by_subordinate(PLAN.disorderly_routes).values():
        subordinate = system.subordinates[route.target]
        subordinate.reorders = subordinate.interleaves = True
        for beats in (1,) if route.write else (1, 48):
            subordinate.requests.clear()
            subordinate.latency = 30
            send_on(system, route, len=0 if route.write else 1, size=0, id=0)
            await system.until(lambda each=subordinate: each.requests)
            await system.cycles(4)
            subordinate.latency = 1
            send_on(system, route, len=beats - 1, size=0, id=1)
            await system.drain()


@cocotb.skipif(not INSIDE.max_open, reason="its limits are not known")
@system_test()
async def every_manager_reaches_its_limits(system: System) -> None:
    for route, *_ in by_manager(PLAN.deep_routes).values():
        system.managers[route.manager].max_open = count = INSIDE.max_open + _QUEUED
        for _ in range(count):
            send_byte(system, route, id=0)
        await _hold(system, system.subordinates, ["b", "r"], quiet=12)
    for routes in PLAN.forks.values() if INSIDE.max_targets else ():
        for tag, route in enumerate(routes[: INSIDE.max_targets + 1]):
            send_byte(system, route, id=tag)
        await _hold(system, system.subordinates, ANSWER_CHANNELS, quiet=12)


_GUARDED = [route for route in PLAN.routes if 0 < (route.far.timeout or 0) <= _LONGEST_TIMEOUT]


@cocotb.skipif(not _GUARDED, reason="no subordinate has a timeout short enough to wait for")
@system_test()
async def every_guarded_subordinate_hangs(system: System) -> None:
    stuck = (REQUEST_CHANNELS, ANSWER_CHANNELS)
    for (route, *_), channels in product(by_subordinate(_GUARDED).values(), stuck):
        system.pause([system.subordinates[route.target]], 1, channels)
        lost = send_byte(system, route)
        system.expect_losses()
        await system.drain(3 * _LONGEST_TIMEOUT + PATIENCE)
        assert lost.responses == {SLVERR}, f"{lost} went to a hung subordinate, and got {lost.responses}"
        await system.revive(*route[:3])


@system_test()
async def reset_with_every_port_busy(system: System) -> None:
    """Each route has a burst open; and then one has a burst half done."""
    for route in _spread(PLAN.routes):
        system.pause(system.subordinates, 1, ANSWER_CHANNELS)
        send_byte(system, route)
        await _reset_when(system, lambda each=system.subordinates[route.target]: each.requests)
    for write in {route.write for route in PLAN.burst_routes}:
        route = next(route for route in PLAN.burst_routes if route.write == write)
        send_on(system, route, len=63, size=0)
        checker = system.managers[route.manager].checker
        await _reset_when(system, lambda taken=("w" if write else "r"), each=checker: taken in each.taken)
    for route in _spread(PLAN.routes):
        send_byte(system, route)


async def _reset_when(system: System, condition: Any) -> None:
    for subordinate in system.subordinates:
        subordinate.requests.clear()
    system.expect_losses()
    await system.until(condition)
    await system.cycles(2)
    await job.reset(system.dut)
    await system.cycles(4)
    system.pause(system.subordinates, 0)
