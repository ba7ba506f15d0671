"""The handshake by which both ends of a tunnel start from nothing together."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import named
from ...protocols.axi4 import fires
from .messages import EPOCH_BITS, Kind, greeting_layout


class Session(wiring.Component):
    """``open`` is high while this end's messages are meant for the far end as it now is, and the reverse.

    The link's buffers outlast a reset of the other end, so what arrives may be from long ago. Each end
    therefore has an epoch, and its messages belong to the pair of epochs in its latest greeting.

    - After a reset or a ``restart``, an end says hello. Whoever hears a hello takes a new epoch.
    - Whenever an end hears a hello or a new epoch, it sends its own with an echo of that one.
    - A greeting that is heard ends the session. If it echoes this end's epoch, it opens the next.

    No pair is sent twice, so an end that was reset cannot be given answers that were meant for its former
    self. ``open`` is low for at least a cycle between sessions. While ``held``, no greeting is heard.
    """

    heard: Any
    said: Any
    restart: Signal
    held: Signal
    open: Signal

    def __init__(self, fingerprint: int) -> None:
        self._fingerprint, greetings = fingerprint, stream.Signature(greeting_layout())
        flags = {"restart": In(1), "held": In(1), "open": Out(1)}
        epochs = {"epoch": EPOCH_BITS, "far_epoch": EPOCH_BITS}
        state = data.StructLayout({**epochs, "knows_far_epoch": 1, "hello_due": 1, "echo_due": 1})
        self.state: Any = Signal(state, init={"hello_due": 1}, name="state")
        super().__init__({"heard": In(greetings), "said": Out(greetings), **flags})

    def elaborate(self, platform: object) -> Module:
        m, heard, said = Module(), self.heard.payload, self.said.payload
        state = self.state
        m.d.comb += [
            self.said.valid.eq(state.hello_due | state.echo_due),
            said.kind.eq(Kind.GREETING),
            said.hello.eq(state.hello_due),
            said.epoch.eq(state.epoch),
            said.echo.eq(state.far_epoch),
            said.fingerprint.eq(self._fingerprint),
            self.heard.ready.eq(~self.open & ~self.held),
        ]
        with m.If(fires(self.said)):
            m.d.sync += [state.hello_due.eq(0), state.echo_due.eq(state.echo_due & state.hello_due)]

        is_news = named(m, "is_news", heard.hello | ~state.knows_far_epoch | (heard.epoch != state.far_epoch))
        gives_up = named(m, "gives_up", self.open & (self.restart | self.held))
        hears = named(m, "hears", fires(self.heard) & (heard.fingerprint == self._fingerprint))
        m.d.sync += state.epoch.eq(state.epoch + (gives_up | hears & heard.hello))
        with m.If(gives_up):
            m.d.sync += [self.open.eq(0), state.knows_far_epoch.eq(0)]
            m.d.sync += [state.hello_due.eq(1), state.echo_due.eq(0)]
        with m.Elif(self.open & self.heard.valid):
            m.d.sync += self.open.eq(0)
        with m.Elif(hears):
            m.d.sync += [state.far_epoch.eq(heard.epoch), state.knows_far_epoch.eq(1)]
            m.d.sync += self.open.eq(~heard.hello & (heard.echo == state.epoch))
            with m.If(is_news):
                m.d.sync += state.echo_due.eq(1)
        return m
