"""The test plan of any design with AXI4 ports, and of its ports of other protocols."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product

from ...rtl.axi.chains import MAX_ADAPTER_SLOTS
from ...rtl.axi.ports import PortMap
from ...rtl.axi.topology import topology_of
from ...rtl.protocols.axi4 import Endpoint
from ...rtl.top import MAIN_CLOCK
from ..coverage.plan import Bins, Monitor, Plan, Read, lane_classes, point
from ..protocols import observer
from ..protocols.transactions import PAGE
from .monitors import LENGTHS, LONG_WAIT, ORDERS, TYPES, Inside, Ledger, ManagerMonitor, SubordinateMonitor
from .reference import edges
from .routes import WAYS, Route, by_manager, by_subordinate, fits, refused_ways, routes_of

ADAPTERS_HOLD = 48
"""More beats than the adapters at the two ends of a route can hold."""


class AxiPlan(Plan):
    """Managers go by their ports' prefixes, and subordinates by their names."""

    corners = f"{__package__}.corners"

    def __post_init__(self) -> None:
        self.ports: PortMap = self.design.port_map()
        self.routes = [route for route in routes_of(self.ports) if fits(route.near, route.far)]
        self.burst_routes = [
            route for route in self.routes if route.near.protocol.has_axi_bursts and route.is_roomy
        ]
        """Those on which a burst of any shape can go."""
        self._pin_names = {pin.verilog_name for pin in self.verilog.pins}
        self._ledger = Ledger(self.ports, self.inside, self.hit)
        narrow = (each for each in self.burst_routes if each.near.widths.data <= self.data_width)
        self.piped_routes = [each for each in narrow if each.near.widths.id == self.inside.id_width]
        """Those of managers whose adapters do not take transactions singly."""
        unlimited = self.options.get("unlimited", ())
        self.plain_routes = [each for each in self.piped_routes if each.target in unlimited]
        """Those of them whose subordinates have no adapter."""
        has_ids = (each for each in self.plain_routes if each.near.widths.id)
        self.disorderly_routes = list(has_ids) if self.inside.max_open > 1 else []
        """Those of them on which two IDs can be open."""
        bare = {tuple(each) for each in self.options.get("bare", ())}
        self.bare_routes = [route for route in self.routes if route[:2] in bare]
        """Those on which single beats meet nothing but the crossbar."""

    @property
    def data_width(self) -> int:
        """Between the ports' adapters."""
        return self.design.data_width

    @cached_property
    def deep_routes(self) -> list[Route]:
        """Those on which ``max_open`` transactions can be open: no adapter has a lower limit of its own."""
        routes = (each for each in self.piped_routes if each.far.protocol.has_ids)
        roomy = [each for each in routes if each.far.narrowest >= self.data_width]
        return self.plain_routes + self.bare_routes + roomy * (0 < self.inside.max_open <= MAX_ADAPTER_SLOTS)

    @cached_property
    def backing_routes(self) -> list[Route]:
        """Those on which more responses can be owed than can wait on the way."""
        inside, found = self.inside, []
        for route in self.piped_routes if inside.queued_responses else ():
            is_simple = route in self.plain_routes or not route.far.protocol.has_ids
            is_queued = route.near.clock.name != MAIN_CLOCK or route.far.clock.name != MAIN_CLOCK
            beats = inside.max_open * route.near.protocol.max_burst - ADAPTERS_HOLD
            owed = inside.max_open * (is_simple and not is_queued) if route.write else beats
            protocol = route.far.protocol
            has_room = not protocol.has_channels or (not protocol.has_ids and route.far.timeout)
            # A crossing holds all the beats that a shared splitter before it can have open.
            is_split = not protocol.has_ids and inside.branches.count(inside.branches[route.target]) > 1
            has_room = has_room or (is_split and route.far.clock.name != MAIN_CLOCK)
            found += [route] * (not has_room and owed > inside.queued_responses)
        return found + self.bare_routes * (inside.max_open > inside.queued_responses)

    @cached_property
    def exclusive_routes(self) -> list[Route]:
        both = (route for route in self.burst_routes if route.write and route.manager in route.far.readers)
        return [
            each for each in both if self.has_pin(each.near, "awlock") and self.has_pin(each.far, "awlock")
        ]

    @cached_property
    def forks(self) -> dict[tuple[str, str], list[Route]]:
        """For each manager and direction, a route down each branch, if there are several."""
        branches = self.inside.branches
        firsts = {
            side: list({branches[route.target]: route for route in routes}.values())
            for side, routes in by_manager(self.piped_routes).items()
        }
        return {side: routes for side, routes in firsts.items() if len(routes) > 1}

    @cached_property
    def refusals(self) -> list[tuple[int, int | None, bool]]:
        """The ``refused_ways`` on which a manager touches no other window."""
        near, far = self.ports.managers, self.ports.subordinates
        return [
            (i, j, write) for i, j, write in refused_ways(self.ports) if j is None or fits(near[i], far[j])
        ]

    @cached_property
    def secure_routes(self) -> list[Route]:
        return [route for route in self.routes if route.far.secure and route.near.protocol.has_security]

    @cached_property
    def window_ends(self) -> dict[tuple[str, str], tuple[Route, int, int]]:
        """For the first and the last byte of each window, a route, address and size that reach just that."""
        found = {}
        for route in self.routes:
            size = 0 if route.near.protocol.has_axi_bursts else route.near.widths.size
            for window in route.far.windows:
                for name, at in (("first byte", window.base), ("last byte", window.end - (1 << size))):
                    if at % (1 << size) == 0 and window.size >= 1 << size:
                        found[str(window.name), name] = route, at, size
        return found

    @cached_property
    def crossings(self) -> dict[tuple[int, str], int]:
        """For each manager, an edge of a window that it can run over "in a burst", and one "in a beat"."""
        found = {}
        for (i, end), edge in product(enumerate(self.ports.managers), edges(self.ports)):
            if edge % PAGE and end.protocol.has_bursts:
                found[i, "in a burst"] = edge
            if edge % end.widths.lanes:
                found[i, "in a beat"] = edge
        return found

    @cached_property
    def inside(self) -> Inside:
        design, tuning = self.design, self.design.tuning
        branches = list(map(topology_of(design).branch_to, self.ports.subordinates))
        if design.external:
            return Inside(design.id_width, branches)
        apart = min(tuning.max_open, tuning.id_buckets, 1 << design.id_width)
        has_slots = tuning.max_targets <= apart and tuning.max_targets < tuning.max_open
        return Inside(
            design.id_width,
            branches,
            max_open=tuning.max_open,
            max_targets=tuning.max_targets if has_slots else 0,
            overtakes=min(apart, tuning.max_targets) > 1,
            queued_data=tuning.queue_depth + 4,
            queued_responses=tuning.queue_depth + 4,
        )

    def has_pin(self, end: Endpoint, name: str) -> bool:
        """Someone else's Verilog may lack an optional one."""
        return f"{end.prefix}_{name}" in self._pin_names

    @point
    def route(self) -> Bins:
        """Each manager reads and writes each subordinate that it may."""
        return ((route.near.prefix, *route.to_side) for route in self.routes)

    @point
    def refusal(self) -> Bins:
        """Each manager is refused a read and a write of a hole, and of each window that is barred to it."""
        for i, j, write in self.refusals:
            name = "a hole" if j is None else self.ports.subordinates[j].name
            yield self.ports.managers[i].prefix, name, WAYS[write]

    @point
    def security(self) -> Bins:
        """Each manager with AxPROT is refused a non-secure read and write of each secure subordinate."""
        return ((route.near.prefix, *route.to_side) for route in self.secure_routes)

    @point
    def edge(self) -> Bins:
        """Each manager that can reads and writes over the edge of a window, in a burst and within a beat."""
        return ((self.ports.managers[i].prefix, way, how) for (i, how), way in product(self.crossings, WAYS))

    @point
    def length(self) -> Bins:
        """Each AXI4 manager reads and writes FIXED bursts of 1, 2 to 15 and 16 beats; INCR of 1, 2 to 16, 17
        to 255 and 256; and WRAP of 2, 4, 8 and 16."""
        for (side, (route, *_)), kind in product(by_manager(self.burst_routes).items(), TYPES):
            for name, beats in LENGTHS[kind].items():
                if beats.start <= route.near.protocol.max_burst:
                    yield *side, kind, f"beats: {name}"

    @point
    def size(self) -> Bins:
        """Each AXI4 manager reads and writes each type of burst at each size that its bus can carry."""
        for side, (route, *_) in by_manager(self.burst_routes).items():
            for kind, size in product(TYPES, range(route.near.widths.size + 1)):
                yield *side, kind, f"bytes: {1 << size}"

    @point
    def conversion(self) -> Bins:
        """Each subordinate, through its adapters, serves each type of burst with narrow and full beats, and
        bursts that may be modified and that may not."""
        for side, routes in by_subordinate(self.burst_routes).items():
            widths = ["full", *["narrow"] * any(route.has_narrow_beats for route in routes)]
            yield from ((*side, kind, width) for kind, width in product(TYPES, widths))
            if any(self.has_pin(route.near, "awcache") for route in routes):
                yield from ((*side, "modifiable"), (*side, "not modifiable"))

    @point
    def address(self) -> Bins:
        """Each AXI4 manager starts a burst unaligned, and ends one on a 4 KiB boundary. The first and last
        bytes of each window are used."""
        for side, (route, *_) in by_manager(self.burst_routes).items():
            yield *side, "ends a page"
            yield from [(*side, "unaligned")] * bool(route.near.widths.size)
        yield from self.window_ends

    @point
    def strobes(self) -> Bins:
        """Each manager with strobes writes beats with no byte, one, some and all."""
        ends = dict.fromkeys(
            each.near for each in self.routes if each.write and each.near.protocol.has_strobes
        )
        return ((end.prefix, used) for end in ends for used in lane_classes(end.widths.lanes))

    @point
    def response(self) -> Bins:
        """Each subordinate gives OKAY, SLVERR and DECERR to reads and to writes, as far as its protocol
        can, and each manager gets them from one. An AXI4 manager gets a read that fails in part."""
        found: list[tuple[str, ...]] = []
        for route in self.routes:
            sides = {route.to_side: route.far.protocol.has_decerr, route.from_side: route.carries_decerr}
            for side, can_tell in sides.items():
                found += [(*side, name) for name in ["OKAY", "SLVERR", *["DECERR"] * can_tell]]
        found += [(*route.from_side, "in part") for route in self.burst_routes if not route.write]
        return dict.fromkeys(found)

    @point
    def exclusive(self) -> Bins:
        """Each AXI4 port sees an exclusive read, an exclusive write that succeeds, and one that fails."""
        names = dict.fromkeys(
            name for each in self.exclusive_routes for name in (each.near.prefix, each.far.name)
        )
        return product(names, ["read", "write succeeds", "write fails"])

    @point
    def back_pressure(self) -> Bins:
        """Each channel that the interconnect drives is held back for a cycle, and for eight."""
        found = []
        for route in self.routes:
            found += [(route.near.prefix, "B" if route.write else "R")] * (route.near.protocol.has_channels)
            found += [(route.far.name, channel) for channel in _requests(route.far, route.write)]
        return ((*each, wait) for each in dict.fromkeys(found) for wait in ("1 cycle", f"{LONG_WAIT} cycles"))

    @point
    def full(self) -> Bins:
        """The interconnect holds back each request channel of each manager for eight cycles; and the
        responses of each subordinate that can owe more of them than the way back can hold."""
        found = [
            (each.near.prefix, name) for each in self.routes for name in _requests(each.near, each.write)
        ]
        found += [(route.far.name, "B" if route.write else "R") for route in self.backing_routes]
        return dict.fromkeys(found)

    @point
    def write_order(self) -> Bins:
        """Each manager offers, and each subordinate takes, a write's address before its data, with it, and
        after it."""
        ends = [(each.near.prefix, each.near) for each in self.routes if each.write]
        ends += [(each.far.name, each.far) for each in self.routes if each.write]
        return product(dict.fromkeys(name for name, end in ends if end.protocol.has_channels), ORDERS)

    @point
    def contention(self) -> Bins:
        """Each subordinate is wanted, in each direction, by two managers at once, by all that may, and by
        two of unequal QoS. Each manager that can has a read and a write under way together."""
        for side, routes in by_subordinate(self.routes).items():
            with_qos = any(self.has_pin(route.near, "awqos") for route in routes)
            crowds = ["two managers", *["every manager"] * (len(routes) > 2), *["unequal QoS"] * with_qos]
            yield from ((*side, crowd) for crowd in crowds if len(routes) > 1)
        sides = by_manager(
            each for each in self.routes if each.near.protocol.has_channels or each.near.pipelined
        )
        yield from ((name, "both ways") for name, way in sides if way == "read" and (name, "write") in sides)

    @point
    def ids(self) -> Bins:
        """Each AXI4 manager uses its lowest and highest ID, and repeats an open ID to the same subordinate
        and to another. Where the design allows it, a later ID is answered first. An AXI4-Lite manager with
        no adapter repeats its one ID likewise."""
        for side, routes in by_manager(self.burst_routes + self.bare_routes).items():
            names = ["lowest", "highest"] * bool(routes[0].near.widths.id) + ["again, same subordinate"]
            names += ["again, another subordinate"] * (len(routes) > 1)
            names += ["overtakes"] * (self.inside.overtakes and side in self.forks)
            yield from ((*side, name) for name in names)

    @point
    def disorder(self) -> Bins:
        """Each subordinate with no adapter answers reads and writes out of order, and interleaves reads."""
        for name, way in by_subordinate(self.disorderly_routes):
            yield from ((name, way, how) for how in ["out of order", *["interleaved"] * (way == "read")])

    @point
    def limit(self) -> Bins:
        """Each manager that no adapter throttles asks for more with `max_open` open, and for one more
        subordinate with transactions open at `max_targets`."""
        yield from ((*side, "max_open") for side in by_manager(self.deep_routes))
        for side, routes in self.forks.items():
            if 0 < self.inside.max_targets < len(routes):
                yield *side, "max_targets"

    @point
    def timeout(self) -> Bins:
        """Each subordinate behind a `timeout` is answered for, in each direction, when it never takes and
        when it never answers. To a classic one these are the same."""
        sides = by_subordinate(route for route in self.routes if route.far.timeout)
        for side, (route, *_) in sides.items():
            yield *side, "never takes"
            yield from [(*side, "never answers")] * route.far.protocol.split_transactions

    @point
    def reset(self) -> Bins:
        """A reset comes with a read and a write open at each port, and in the middle of a read burst and of
        a write burst. With several clocks, each is reset alone."""
        for name, way in (*by_manager(self.routes), *by_subordinate(self.routes)):
            yield (f"{name}, {way} open",)
        yield from dict.fromkeys((f"within a {WAYS[route.write]} burst",) for route in self.burst_routes)
        yield from ((f"{clock.name} alone",) for clock in self.verilog.clocks if len(self.verilog.clocks) > 1)

    def monitors(self, clock: str, read: Read) -> Iterable[Monitor]:
        # Subordinates come first, because an answer may reach its manager in the same cycle.
        for j, far in enumerate(self.ports.subordinates):
            if far.clock.name == clock:
                yield SubordinateMonitor(self._ledger, j, observer(self.verilog, far, read)).run()
        for i, near in enumerate(self.ports.managers):
            if near.clock.name == clock:
                yield ManagerMonitor(self._ledger, i, observer(self.verilog, near, read)).run()

    def on_reset(self, clock: str, alone: bool, under_way: Iterable[str]) -> None:
        is_busy = any(self._ledger.requests)
        alone_bins = [f"{clock} alone"] * (alone and is_busy and len(self.verilog.clocks) > 1)
        super().on_reset(clock, alone, [*under_way, *alone_bins])


def _requests(end: Endpoint, write: bool) -> Sequence[str]:
    return ["request"] if not end.protocol.has_channels else ["AW", "W"] if write else ["AR"]
