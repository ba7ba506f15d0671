"""Finding out, with single accesses, which addresses a block passes on, and what its Wishbone pins count."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...rtl.protocols.axi4 import Addressing
from ...rtl.user.block import Block
from ...rtl.user.ports import FoundPort
from ..protocols.transactions import PAGE, SLVERR, Transaction
from .accesses import access
from .memory import Route
from .rig import Rig
from .sites import BusSite, Driver, Responder

_SLOW_ANSWER = 24
"""Cycles. A write that is answered sooner was posted."""


class _Seen(NamedTuple):
    sent: Transaction
    far: Responder | None
    """The one manager port at which accesses of the same direction followed."""
    address: int = 0


class Trial(NamedTuple):
    addressing: Addressing
    is_sure: bool = True
    """A block that passes its address straight on fits either, and shows only that its ports are alike."""


async def _try(
    rig: Rig, site: Driver, write: bool, address: int, fars: Sequence[Responder], *, may_hang: bool = False
) -> _Seen:
    for far in fars:
        far.ram.accesses.clear()
    site.agent.waiting.append(sent := access(site, write, address))
    sent.not_before = site.checker.cycle
    if may_hang and not await rig.wait(lambda: sent.done is not None, [site], rig.patience):
        return _Seen(sent, None)
    await rig.until(lambda: sent.done is not None, [site])
    if write and fars:
        await rig.within(lambda: any(far.ram.accesses for far in fars), 2 * _SLOW_ANSWER)
        await rig.settle(fars, _SLOW_ANSWER + 8)
    reached = [far for far in fars if far.ram.accesses]
    if len(reached) != 1 or any(way != write for way, _ in reached[0].ram.accesses):
        return _Seen(sent, None)
    lowest = min(span.start for _, span in reached[0].ram.accesses)
    return _Seen(sent, reached[0], lowest - lowest % min(site.lanes, reached[0].lanes))


def open_addressing(block: Block) -> list[FoundPort]:
    """The ports whose address pins may count bytes or words, for all that is known."""
    unsaid = [port for port in block.ports if port.may_count_words and not port.addressing]
    return [port for port in unsaid if port.data_width > 8 and port.addr_width]


def likely_addressing(port: FoundPort, block: Block) -> Addressing:
    """An address of 32 bits or more counts bytes, and so does one that just spans the memory."""
    end = block.settings.base + (block.memory or 0)
    return "byte" if port.addr_width >= 32 or 1 << port.addr_width == end else "word"


async def find_addressing(rig: Rig, fars: Sequence[Responder]) -> dict[str, Trial]:
    """What can be told by trying. In ``rig``, each port that is in doubt counts words."""
    doubtful, found = {port.name for port in open_addressing(rig.block)}, dict[str, Trial]()
    for site in rig.drivers if not rig.block.settings.base else ():
        found = await _by_strides(rig, site, fars, doubtful) | found
        if site.name in doubtful - found.keys() and (rig.block.memory or 0) > site.lanes:
            found[site.name] = Trial(await _by_neighbours(rig, site))
    return {name: trial for name, trial in found.items() if name in doubtful}


async def _by_strides(
    rig: Rig, site: Driver, fars: Sequence[Responder], doubtful: Collection[str]
) -> dict[str, Trial]:
    """Two addresses are as far apart where they come out as where they went in."""

    def choices(at: BusSite) -> list[tuple[Addressing, int]]:
        """Each with the number by which it divides the addresses of ``rig``."""
        return [("byte", at.lanes), ("word", 1)] if at.name in doubtful else [(at.end.addressing, 1)]

    stride = min(site.lanes * max(each.lanes for each in (site, *fars)), site.space // 2)
    if not fars or stride < site.lanes:
        return {}
    low, high = [await _try(rig, site, not site.can(False), address, fars) for address in (0, stride)]
    if not (far := low.far) or far is not high.far:
        return {}
    fitting: list[tuple[Addressing, Addressing]] = [
        (ours, theirs)
        for (ours, near_scale), (theirs, far_scale) in product(choices(site), choices(far))
        if stride * far_scale == (high.address - low.address) * near_scale
    ]
    if not fitting:
        return {}
    ours, theirs = max(fitting, key=lambda fit: fit[0] == likely_addressing(site.port, rig.block))
    ends = (site, *_alike(far, fars))
    return {each.name: Trial(ours if each is site else theirs, len(fitting) == 1) for each in ends}


async def _by_neighbours(rig: Rig, site: Driver) -> Addressing:
    """In a memory with addresses of bytes, 0 and 1 are the same word."""
    if 1 << site.port.addr_width < (rig.block.memory or 0):
        return "word"
    steps = ((True, 0), (True, site.lanes), (False, 0))
    first, second, back = [(await _try(rig, site, write, address, ())).sent for write, address in steps]
    return (
        "word"
        if back.answers[0]["data"] == first.data[0]["data"] and SLVERR not in second.responses
        else "byte"
    )


def _alike(one: Responder, fars: Sequence[Responder]) -> list[Responder]:
    return [
        far for far in fars if (far.protocol, far.lanes, far.space) == (one.protocol, one.lanes, one.space)
    ]


def reach(block: Block, site: Driver) -> range:
    """The addresses that may be used at a port."""
    base, size = block.settings.base, block.settings.size or block.memory
    return range(base, min(base + size, site.space) if size else site.space)


async def find_routes(rig: Rig, site: Driver, fars: Sequence[Responder]) -> list[Route]:
    """At most one to each manager port."""
    routes: dict[str, Route] = {}
    for start in _starts(reach(rig.block, site), many=len(fars) > 1):
        if len(routes) < len(fars) and not any(start in route.window for route in routes.values()):
            first = await _try(rig, site, not site.can(False), start, fars)
            if first.far and first.far.name not in routes and (route := await _route(rig, site, first, fars)):
                routes[route.far] = route
    return list(routes.values())


def _starts(addresses: range, *, many: bool) -> Iterator[int]:
    yield addresses.start
    for bit in range(6, (addresses.stop - addresses.start).bit_length() if many else 0):
        yield from (at for n in (1, 3, 5, 7) if (at := addresses.start + (n << bit)) in addresses)


async def _route(rig: Rig, site: Driver, first: _Seen, fars: Sequence[Responder]) -> Route | None:
    far, start = first.far, first.sent.burst["addr"]
    assert far
    offset, word = first.address - start, max(site.lanes, far.lanes)

    async def follows(write: bool, address: int) -> _Seen | None:
        seen = await _try(rig, site, write, address, fars)
        is_good = seen.far is far and seen.address == address + offset and max(seen.sent.responses) < SLVERR
        return seen if is_good else None

    size = most = min(
        PAGE, start & -start or PAGE, 1 << (reach(rig.block, site).stop - start).bit_length() - 1
    )
    while size > word and not await follows(first.sent.write, start + size - word):
        size //= 2
    keeps_bytes, posts = size > word, False
    if not keeps_bytes:
        # It changes even the lowest bits of an address. Its first few words must still be different ones.
        size = min(most, far.space, 16 * word)
        last = await _try(rig, site, first.sent.write, start + size - word, fars)
        if len(fars) > 1 or size <= word or last.far is not far or last.address == first.address:
            return None
    # A cache would answer the second read itself.
    for write in filter(site.can, (False, False, True)):
        far.agent.latency = _SLOW_ANSWER if write else 1
        seen = await follows(write, start)
        far.agent.latency = 1
        if not seen:
            return None
        data = (seen.sent.data if write else seen.sent.answers)[0]["data"].to_bytes(site.lanes, "little")
        keeps_bytes &= data == bytes(far.ram.byte(seen.address + lane) for lane in range(site.lanes))
        waited = ((seen.sent.done or 0) - seen.sent.not_before) * rig.periods[site.port.clock]
        posts = write and waited < (_SLOW_ANSWER - 1) * rig.periods[far.port.clock]
    is_demanded = rig.block.settings.data == "unchanged"
    return Route(site.name, far.name, range(start, start + size), offset, keeps_bytes or is_demanded, posts)


async def check_high_bits(rig: Rig, site: Driver, route: Route, fars: Sequence[Responder]) -> None:
    """Each address bit above a route's window must come out too, if both ports have it.

    A block may cut off several bits at the top, as a window does, and may set some, as a base does.
    """
    far, start = next(each for each in fars if each.name == route.far), route.window.start
    home, lost, is_hole = start + route.offset, [], False
    site.finished = lambda transaction: None
    for bit in range(len(route.window).bit_length() - 1, min(site.space, far.space).bit_length() - 1):
        address = start + (1 << bit)
        if (start | home) >> bit & 1 or address not in reach(rig.block, site):
            continue
        seen = await _try(
            rig, site, not site.can(False), address, fars, may_hang=not site.protocol.has_decerr
        )
        if seen.sent.done is None:
            break
        if seen.far is far and seen.address == home:
            lost.append(bit)
        elif is_hole := bool(lost) and seen.far is far and seen.address == address + route.offset:
            break
    is_whole = reach(rig.block, site) == range(site.space)
    is_one_short = len(lost) == len(fars) == 1 and is_whole and not route.offset
    if lost and (is_hole or is_one_short or rig.block.settings.data == "unchanged"):
        site.fail(
            f"address bit {lost[0]} is lost: {start + (1 << lost[0]):#x} and {start:#x} both came out at "
            f"{far.name} as {home:#x}. If that is meant, say --set size={1 << lost[0]:#x}"
        )
