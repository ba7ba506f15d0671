"""The whole bus."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.arbiter import QOS_WIDTH
from ..common.fifo import Fifo
from ..common.select import decode, encode, index_width, named, select
from .design import BusDesign
from .ownership import Ownership
from .tap import Tap


class Bus(wiring.Component):
    """A Wishbone B4 pipelined bus that carries a transfer in every cycle, whoever sends it and wherever to.

    A request and its ``stall`` pass combinationally. A reply passes one register, and replies keep the order
    of the requests. An address in no window gets ``err``. A manager keeps the bus across a gap in ``stb``
    only with ``lock``: tie that high for one that counts on ``cyc`` alone. One that drops ``cyc`` early gets
    none of the replies that it left behind.
    """

    managers: list[Any]
    subordinates: list[Any]
    qos: Any

    def __init__(self, design: BusDesign) -> None:
        self._design = design
        super().__init__(
            {
                "managers": In(design.signature()).array(design.managers),
                "subordinates": Out(design.signature()).array(len(design.subordinates)),
                "qos": In(data.ArrayLayout(QOS_WIDTH, design.managers)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        taps = [Tap(design) for _ in range(len(self.subordinates) + 1)]
        for tap, name in zip(
            taps, [*(f"to_{each.name}" for each in design.subordinates), "unmapped"], strict=True
        ):
            m.submodules[name] = tap
        m.submodules.ownership = ownership = Ownership(design)
        ticket = data.StructLayout({"manager": index_width(design.managers), "tap": index_width(len(taps))})
        m.submodules.order = order = Fifo(ticket, design.max_open)

        manager = named(m, "manager", encode(ownership.owner))
        request = {
            pin: named(m, pin, select(manager, [getattr(each, pin) for each in self.managers]))
            for pin in ("we", "adr", "sel", "dat_w")
        }
        hits = Cat(window.holds(request["adr"]) for window in design.subordinates)
        target = named(m, "target", Cat(hits, ~hits.any()))
        strobe = named(m, "strobe", (ownership.owner & ownership.request).any() & order.i.ready)
        locked = named(m, "locked", (ownership.owner & ownership.locking).any())
        touched = Signal(len(taps))
        m.d.sync += touched.eq(Mux(locked, touched | Cat(tap.offer for tap in taps), 0))

        for tap, is_target, has_room, was_touched in zip(taps, target, _room(m, taps), touched, strict=True):
            m.d.comb += [tap.offer.eq(strobe & is_target & has_room), tap.hold.eq(locked & was_touched)]
        for tap, port in zip(taps, self.subordinates, strict=False):
            m.d.comb += [getattr(port, pin).eq(value) for pin, value in request.items()]
            m.d.comb += [port.cyc.eq(tap.cyc), port.stb.eq(tap.stb), port.lock.eq(tap.cyc & locked)]
            m.d.comb += [getattr(tap, pin).eq(getattr(port, pin)) for pin in ("stall", "ack", "err", "dat_r")]
        m.d.comb += [
            taps[-1].err.eq(1),
            ownership.qos.eq(self.qos),
            ownership.moved.eq(Cat(tap.taken for tap in taps).any()),
            order.i.valid.eq(ownership.moved),
            order.i.payload.manager.eq(manager),
            order.i.payload.tap.eq(encode(target)),
        ]
        self._reply(m, taps, order.o, ownership)
        return m

    def _reply(self, m: Module, taps: Sequence[Tap], oldest: Any, ownership: Ownership) -> None:
        """Hand the oldest transfer's reply to its manager, unless that manager has walked away from it."""
        m.d.comb += Cat(tap.reply.ready for tap in taps).eq(decode(oldest.payload.tap, len(taps)))
        m.d.comb += oldest.ready.eq(Cat(tap.reply.valid & tap.reply.ready for tap in taps).any())
        failed = named(m, "failed", select(oldest.payload.tap, [tap.reply.payload.err for tap in taps]))
        dat_r = named(m, "dat_r", select(oldest.payload.tap, [tap.reply.payload.data for tap in taps[:-1]]))

        for i, port in enumerate(self.managers):
            awaited = Signal(range(self._design.max_open + 1), name=f"manager{i}_awaited")
            walked_away = Signal(name=f"manager{i}_walked_away")
            sent = ownership.owner[i] & ownership.moved
            replied = named(m, f"manager{i}_replied", oldest.ready & (oldest.payload.manager == i))
            listens = port.cyc & ~walked_away
            m.d.sync += [awaited.eq(awaited + sent - replied), walked_away.eq(~listens & (awaited != 0))]
            m.d.comb += [
                ownership.request[i].eq(listens & port.stb),
                ownership.locking[i].eq(port.cyc & port.lock),
                port.stall.eq(port.stb & ~sent),
                port.ack.eq(replied & listens & ~failed),
                port.err.eq(replied & listens & failed),
                port.dat_r.eq(dat_r),
            ]


def _room(m: Module, taps: Sequence[Tap]) -> list[Value]:
    """Which taps may be given a transfer: those whose reply cannot find the register still full.

    That holds for a tap with nothing under way. It also holds for the only tap with anything under way,
    once its register is moving: its replies are then the oldest, and leave at once.
    """
    held = named(m, "held", Cat(tap.reply.valid & ~tap.reply.ready for tap in taps))
    busy = named(m, "busy", held | Cat(tap.owes for tap in taps))
    return [~busy[j] | ~Cat(busy[:j], held[j], busy[j + 1 :]).any() for j in range(len(taps))]
