"""The whole bus."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.address_map import Window, addresses_of, offset_into
from ..common.arbiter import QOS_WIDTH
from ..common.fifo import Fifo
from ..common.select import decode, encode, index_width, named, select, wires
from ..protocols.wishbone.bursts import read_ahead, within
from ..protocols.wishbone.signature import ManagerPort, SubordinatePort
from .ownership import Ownership
from .settings import BusSettings, BusSubordinate
from .tap import Tap, Unmapped
from .widths import Downsizer, Upsizer, WidthConverter

_REQUEST = ("we", "adr", "sel", "dat_w")
_Target = Tap | WidthConverter | Unmapped


class Bus(wiring.Component):
    """A Wishbone B4 bus that can carry a transfer in every cycle, whoever sends it and wherever to.

    A request and its ``stall`` pass combinationally. A reply passes one register, and replies keep the order
    of the requests. An address in no window gets ``err``. A manager keeps the bus while it holds ``cyc``; a
    pipelined one keeps it across a gap in ``stb`` only with ``lock``. One that drops ``cyc`` early gets none
    of the replies that it left behind. A transfer to a narrower subordinate stalls the bus until its last
    piece is taken.
    """

    managers: list[Any]
    subordinates: list[Any]
    qos: Any

    def __init__(self, design: BusSettings) -> None:
        self._design = design
        members = {"qos": In(data.ArrayLayout(QOS_WIDTH, design.manager_count))}
        sides = {"managers": (In, design.manager_ports), "subordinates": (Out, design.subordinates)}
        one_by_one = {}
        for side, (flow, ports) in sides.items():
            pins = [flow(design.signature(port)) for port in ports]
            widths = {(design.width_of(port), design.address_bits(port)) for port in ports}
            if len(widths) == len({(port.protocol, port.addressing, port.cti) for port in ports}) == 1:
                members[side] = pins[0].array(len(ports))
            else:  # an array's ports must be alike
                one_by_one[side] = {f"{side}_{index}": each for index, each in enumerate(pins)}
                members |= one_by_one[side]
        super().__init__(members)
        for side, names in one_by_one.items():
            setattr(self, side, [getattr(self, name) for name in names])

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        managers, subordinates = self._inner_sides(m)
        taps = [Tap(design, len(port.dat_r)) for port in subordinates]
        for tap, window in zip(taps, design.subordinates, strict=True):
            m.submodules[f"to_{window.name}"] = tap
        m.submodules.unmapped = unmapped = Unmapped(design)
        fronts = [self._front(m, tap, keys.name) for tap, keys in zip(taps, design.subordinates, strict=True)]
        targets = [*fronts, unmapped]
        m.submodules.ownership = ownership = Ownership(design)
        ticket = data.StructLayout({"manager": index_width(len(managers)), "tap": index_width(len(targets))})
        m.submodules.order = order = Fifo(ticket, design.max_open)

        manager = named(m, "manager", encode(ownership.owner))
        request = {
            pin: named(m, pin, select(manager, [getattr(each, pin, Const(0, 3)) for each in managers]))
            for pin in (*_REQUEST, *("cti", "bte") * any(keys.cti for keys in design.subordinates))
        }
        windows = design.address_map().windows.values()
        hits = Cat(addresses_of(own).holds(request["adr"]) for own in windows)
        target = named(m, "target", Cat(hits, ~hits.any()))
        strobe = named(m, "strobe", (ownership.owner & ownership.request).any() & order.i.ready)
        locked = named(m, "locked", (ownership.owner & ownership.locking).any())
        lock = named(m, "lock", (ownership.owner & Cat(port.cyc & port.lock for port in managers)).any())
        touched = Signal(len(taps))
        rested = Signal(len(taps))
        in_lock = named(m, "in_lock", Mux(locked & ownership.stays, touched, 0))
        resting = named(m, "resting", Cat(tap.resting for tap in taps))
        m.d.sync += [touched.eq(in_lock | Mux(locked, Cat(tap.stb for tap in taps), 0)), rested.eq(resting)]

        for each, is_target, has_room in zip(targets, target, _room(m, targets), strict=True):
            m.d.comb += each.offer.eq(strobe & is_target & has_room)
        listeners = self._reply(m, managers, targets, order.o, ownership)
        for tap, port, is_held in zip(taps, subordinates, in_lock, strict=True):
            m.d.comb += [tap.hold.eq(is_held), tap.owner.eq(ownership.owner), tap.listeners.eq(listeners)]
            m.d.comb += [port.cyc.eq(tap.cyc), port.stb.eq(tap.stb), port.lock.eq(tap.cyc & lock)]
            m.d.comb += wires(port, tap, "stall", "ack", "err", "dat_r")
        for each in zip(design.subordinates, windows, fronts, subordinates, strict=True):
            _pass_request(m, request, *each)
        m.d.comb += [
            ownership.qos.eq(self.qos),
            ownership.moved.eq(Cat(each.taken for each in targets).any()),
            ownership.must_wait.eq((target[:-1] & Cat(each.resting for each in fronts)).any()),
            ownership.rest_ends.eq((rested & ~resting).any()),
            order.i.valid.eq(ownership.moved),
            order.i.payload.manager.eq(manager),
            order.i.payload.tap.eq(encode(target)),
        ]
        return m

    def _front(self, m: Module, tap: Tap, name: str) -> Tap | WidthConverter:
        """What the bus offers a subordinate's transfers to."""
        design, width = self._design, len(tap.dat_r)
        if width == design.data_width:
            return tap
        role, make = ("upsizer", Upsizer) if width > design.data_width else ("downsizer", Downsizer)
        m.submodules[f"{role}_to_{name}"] = converter = make(design, width)
        m.d.comb += [
            tap.offer.eq(converter.tap.offer),
            *wires(tap, converter.tap, "taken", "owes", "resting"),
        ]
        wiring.connect(m, tap.reply, converter.tap.reply)
        return converter

    def _inner_sides(self, m: Module) -> tuple[list[Any], list[Any]]:
        """The managers and the subordinates, all pipelined and with byte addresses."""
        design, managers, subordinates = self._design, [], []
        for i, (keys, pins) in enumerate(zip(design.manager_ports, self.managers, strict=True)):
            port = ManagerPort(design.signature(keys), pipelined=design.is_pipelined(keys))
            m.submodules[f"manager{i}_port"] = port
            wiring.connect(m, wiring.flipped(pins), port.up)
            managers.append(
                read_ahead(m, port.down, design.signature(keys), design.prefetchable(), f"manager{i}_")
            )
        for j, (keys, pins) in enumerate(zip(design.subordinates, self.subordinates, strict=True)):
            m.submodules[f"subordinate{j}_port"] = port = SubordinatePort(design.signature(keys))
            wiring.connect(m, port.down, wiring.flipped(pins))
            subordinates.append(port.up)
        return managers, subordinates

    def _reply(
        self,
        m: Module,
        managers: Sequence[Any],
        taps: Sequence[_Target],
        oldest: Any,
        ownership: Ownership,
    ) -> Value:
        """Hand the oldest transfer's reply to its manager, unless that manager has walked away from it.

        Returns the managers that have not.
        """
        m.d.comb += Cat(tap.reply.ready for tap in taps).eq(decode(oldest.payload.tap, len(taps)))
        m.d.comb += oldest.ready.eq(Cat(tap.reply.valid & tap.reply.ready for tap in taps).any())
        failed = named(m, "failed", select(oldest.payload.tap, [tap.reply.payload.err for tap in taps]))
        dat_r = named(m, "dat_r", select(oldest.payload.tap, [tap.reply.payload.data for tap in taps[:-1]]))

        listeners = Signal(len(managers))
        for i, (port, keys) in enumerate(zip(managers, self._design.manager_ports, strict=True)):
            awaited = Signal(range(self._design.max_open + 1), name=f"manager{i}_awaited")
            walked_away = Signal(name=f"manager{i}_walked_away")
            sent = ownership.owner[i] & ownership.moved
            replied = named(m, f"manager{i}_replied", oldest.ready & (oldest.payload.manager == i))
            listens = port.cyc & ~walked_away
            m.d.sync += [awaited.eq(awaited + sent - replied), walked_away.eq(~listens & (awaited != 0))]
            m.d.comb += [
                ownership.request[i].eq(listens & port.stb),
                listeners[i].eq(listens),
                ownership.locking[i].eq(
                    port.cyc & port.lock if self._design.is_pipelined(keys) else port.cyc
                ),
                port.stall.eq(port.stb & ~sent),
                port.ack.eq(replied & listens & ~failed),
                port.err.eq(replied & listens & failed),
                port.dat_r.eq(dat_r),
            ]
        return listeners


def _pass_request(
    m: Module,
    request: Mapping[str, Value],
    keys: BusSubordinate,
    windows: Sequence[Window],
    front: Tap | WidthConverter,
    port: Any,
) -> None:
    """Put the bus's request on a subordinate's port, with the address and the width that it is to see."""
    seen = partial(offset_into, windows) if keys.relative else None
    if keys.cti:
        m.d.comb += [port.cti.eq(within(addresses_of(windows), request, seen)), port.bte.eq(request["bte"])]
    if seen:
        request = {**request, "adr": seen(request["adr"])}
    if isinstance(front, WidthConverter):
        m.d.comb += [front.request[pin].eq(request[pin]) for pin in _REQUEST]
        request = front.piece
    m.d.comb += [getattr(port, pin).eq(request[pin]) for pin in _REQUEST]


def _room(m: Module, taps: Sequence[_Target]) -> list[Value]:
    """Which taps may be given a transfer: those whose reply cannot find the register still full.

    That holds for a tap with nothing under way. It also holds for the only tap with anything under way,
    once its register is moving: its replies are then the oldest, and leave at once.
    """
    held = named(m, "held", Cat(tap.reply.valid & ~tap.reply.ready for tap in taps))
    busy = named(m, "busy", held | Cat(tap.owes for tap in taps))
    return [~busy[j] | ~Cat(busy[:j], held[j], busy[j + 1 :]).any() for j in range(len(taps))]
