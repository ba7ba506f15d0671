"""The handshake by which the two ends of a pod's link tell what is new from what outlasted a reset."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import connect_axis
from ..common.select import named
from ..link.axi.messages import KIND_BITS, greeting_layout
from ..link.axi.session import Session
from ..protocols.axi4 import fires
from .headers import HEADER
from .settings import PodSettings

HANDSHAKE_TRIPS = 3
"""One-way trips from when a link is first up until both its ends are open."""


class Greeter(wiring.Component):
    """Passes frames both ways, combinationally, and a ``Session``'s greetings between them, of a beat each.

    A frame that arrives while the far end and this one are ``open`` was meant for this end as it now is. With
    ``needs_session``, the frame at ``i`` waits for that. ``renewing`` is high from when the far end says that
    it was reset until the next session opens.
    """

    i: Any
    o: Any
    to_link: Any
    from_link: Any
    needs_session: Signal
    open: Signal
    renewing: Signal

    def __init__(self, design: PodSettings) -> None:
        sent, received = (stream.Signature(design.link_beat(cut=cut)) for cut in (False, True))
        streams = {"i": In(sent), "to_link": Out(sent), "from_link": In(received), "o": Out(received)}
        super().__init__(streams | {"needs_session": In(1), "open": Out(1), "renewing": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.session = session = Session(fingerprint=0)
        m.d.comb += self.open.eq(session.open)
        self._send(m, session.said)
        self._receive(m, session.heard)
        with m.If(fires(session.heard) & session.heard.payload.hello):
            m.d.sync += self.renewing.eq(1)
        with m.Elif(self.open):
            m.d.sync += self.renewing.eq(0)
        return m

    def _send(self, m: Module, said: Any) -> None:
        sending, beat = Signal(), self.to_link.payload
        with m.If(said.valid & ~sending):
            m.d.comb += [
                beat.data[: HEADER.size].eq(Cat(1, said.payload.as_value()[KIND_BITS:])),
                *(beat.keep.eq(-1), beat.last.eq(1), self.to_link.valid.eq(1)),
                said.ready.eq(self.to_link.ready),
            ]
        with m.Elif(sending | self.open | ~self.needs_session):
            connect_axis(m, self.i, self.to_link)
        with m.If(fires(self.to_link)):
            m.d.sync += sending.eq(~beat.last)

    def _receive(self, m: Module, heard: Any) -> None:
        receiving, beat = Signal(), self.from_link.payload
        is_greeting = named(m, "is_greeting", ~receiving & HEADER(beat.data[: HEADER.size]).is_greeting)
        connect_axis(m, self.from_link, self.o)
        m.d.comb += [
            heard.payload.as_value()[KIND_BITS:].eq(beat.data[1 : 1 + greeting_layout().size - KIND_BITS]),
            heard.valid.eq(self.from_link.valid & is_greeting),
            self.o.valid.eq(self.from_link.valid & ~is_greeting),
            self.from_link.ready.eq(Mux(self.from_link.valid & is_greeting, heard.ready, self.o.ready)),
        ]
        with m.If(fires(self.from_link)):
            m.d.sync += receiving.eq(~beat.last)


def greeted(m: Module, design: PodSettings, port: int, to_link: Any, from_link: Any) -> Greeter:
    """A greeter on two streams of the holder's own. Its ``i`` and ``o`` take their places."""
    m.submodules[f"greeter{port}"] = greeter = Greeter(design)
    wiring.connect(m, greeter.to_link, wiring.flipped(to_link))
    wiring.connect(m, wiring.flipped(from_link), greeter.from_link)
    return greeter
