"""The handshake by which the two ends of a pod's link tell what is new from what outlasted a reset."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import connect_axis
from ..common.select import named
from ..link.axi.messages import KIND_BITS, greeting_layout
from ..link.axi.session import Session
from ..protocols.axi4 import fires
from .settings import PodSettings

HANDSHAKE_TRIPS = 4
"""One-way trips from when a link is first up until both its ends are confirmed."""
_GREETING = data.StructLayout(
    {"is_greeting": 1, "confirms": 1, "session": greeting_layout().size - KIND_BITS}
)
"""It begins as ``HEADER`` does."""


class Greeter(wiring.Component):
    """Passes frames both ways, combinationally, and a ``Session``'s greetings between them, of a beat each.

    An end that was reset may ``open`` on a greeting that was meant for its former self. So each end says when
    it has opened, and the session is ``confirmed`` for the one that hears this. With ``hold``, the frame at
    ``i`` does not start. ``renewing`` is high from when the far end says that it was reset until this opens.
    """

    i: Any
    o: Any
    to_link: Any
    from_link: Any
    hold: Signal
    open: Signal
    confirmed: Signal
    renewing: Signal

    def __init__(self, design: PodSettings) -> None:
        sent, received = (stream.Signature(design.link_beat(cut=cut)) for cut in (False, True))
        streams = {"i": In(sent), "to_link": Out(sent), "from_link": In(received), "o": Out(received)}
        states = dict.fromkeys(("open", "confirmed", "renewing"), Out(1))
        super().__init__(streams | states | {"hold": In(1)})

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
        sending = Signal()
        has_confirmed = Signal()
        greeting = Signal(_GREETING)
        beat = self.to_link.payload
        m.d.comb += [greeting.is_greeting.eq(1), greeting.confirms.eq(~said.valid)]
        m.d.comb += greeting.session.eq(said.payload.as_value()[KIND_BITS:])
        with m.If(~sending & (said.valid | self.open & ~has_confirmed)):
            m.d.comb += [beat.data.eq(greeting), beat.keep.eq(-1), beat.last.eq(1), self.to_link.valid.eq(1)]
            m.d.comb += said.ready.eq(self.to_link.ready)
            m.d.sync += has_confirmed.eq(self.to_link.ready & greeting.confirms)
        with m.Elif(sending | ~self.hold):
            connect_axis(m, self.i, self.to_link)
        with m.If(~self.open):
            m.d.sync += has_confirmed.eq(0)
        with m.If(fires(self.to_link)):
            m.d.sync += sending.eq(~beat.last)

    def _receive(self, m: Module, heard: Any) -> None:
        receiving = Signal()
        beat = self.from_link.payload
        greeting = _GREETING(beat.data[: _GREETING.size])
        greets = named(m, "greets", self.from_link.valid & ~receiving & greeting.is_greeting)
        connect_axis(m, self.from_link, self.o)
        m.d.comb += [
            heard.payload.as_value()[KIND_BITS:].eq(greeting.session),
            heard.valid.eq(greets & ~greeting.confirms),
            self.o.valid.eq(self.from_link.valid & ~greets),
            self.from_link.ready.eq(Mux(greets, greeting.confirms | heard.ready, self.o.ready)),
        ]
        m.d.sync += self.confirmed.eq(self.open & (self.confirmed | greets & greeting.confirms))
        with m.If(fires(self.from_link)):
            m.d.sync += receiving.eq(~beat.last)


def greeted(m: Module, design: PodSettings, port: int, to_link: Any, from_link: Any) -> Greeter:
    """A greeter on two streams of the holder's own. Its ``i`` and ``o`` take their places."""
    m.submodules[f"greeter{port}"] = greeter = Greeter(design)
    wiring.connect(m, greeter.to_link, wiring.flipped(to_link))
    wiring.connect(m, wiring.flipped(from_link), greeter.from_link)
    return greeter
