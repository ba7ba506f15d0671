"""The five channels of two AXI4 ports, in one stream of messages each way."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobinArbiter
from ...common.fifo import Fifo
from ...common.select import named, select_one_hot
from ...common.stage import SkidBuffer, staged
from ...protocols.axi4 import Adapter, AxiSignature, channels_between, fires
from .messages import KIND_BITS, Format, Kind, kind_of
from .runs import RunReceiver, RunSender


class Channels(Adapter):
    """What enters at ``up`` leaves the far end's ``down``, and the responses come back the same way.

    Each channel keeps its order, and none waits for another: a message is sent only if it has a place at the
    far end, so ``rx`` is always ready. Data has credits. Addresses and write responses need none, as long as
    no more than ``max_open`` reads and as many writes are open at ``up``. The messages take turns on ``tx``.
    """

    tx: Any
    rx: Any

    def __init__(self, form: Format) -> None:
        self._form, port = form, AxiSignature(form.widths)
        super().__init__(port, port, tx=Out(form.chunks), rx=In(form.chunks))

    def elaborate(self, platform: object) -> Module:
        m, form, chunk = Module(), self._form, self.rx.payload
        run_kind = Signal(KIND_BITS, reset_less=True)
        kind = named(m, "kind", Mux(chunk.is_word, run_kind, kind_of(chunk.bits)))
        m.d.comb += self.rx.ready.eq(1)
        with m.If(self.rx.valid):
            m.d.sync += run_kind.eq(kind)

        def arrives(name: str) -> Value:
            return self.rx.valid & (kind == Kind[name.upper()])

        messages = []
        for name, source, sink in channels_between(self.up, self.down):
            if name in ("w", "r"):
                m.submodules[f"{name}_sender"] = sender = RunSender(form, name)
                m.submodules[f"{name}_receiver"] = receiver = RunReceiver(form, name)
                m.d.comb += [receiver.chunk.eq(chunk), receiver.arrives.eq(arrives(name))]
                m.d.sync += sender.granted.eq(arrives(f"{name}_credit"))
                messages += [sender.o, receiver.grants]
            else:
                shape = source.payload.shape()
                m.submodules[f"{name}_sender"] = sender = Fifo(shape, 2)
                m.submodules[f"{name}_receiver"] = receiver = Fifo(shape, form.max_open, credited=True)
                m.d.comb += [
                    receiver.i.payload.eq(chunk.bits[KIND_BITS:]),
                    receiver.i.valid.eq(arrives(name)),
                ]
                messages.append(self._as_headers(m, name, sender.o))
            wiring.connect(m, wiring.flipped(source), sender.i)
            wiring.connect(m, receiver.o, wiring.flipped(sink))
        self._take_turns(m, messages)
        return m

    def _as_headers(self, m: Module, name: str, channel: Any) -> Any:
        headers = self._form.chunks.create(path=(f"{name}_message",))
        m.d.comb += [
            headers.payload.bits.eq(Cat(Const(Kind[name.upper()], KIND_BITS), channel.payload)),
            headers.payload.last.eq(1),
            headers.valid.eq(channel.valid),
            channel.ready.eq(headers.ready),
        ]
        return headers

    def _take_turns(self, m: Module, messages: list[Any]) -> None:
        m.submodules.arbiter = arbiter = RoundRobinArbiter(len(messages))
        tx = staged(m, "tx", self.tx, SkidBuffer)
        mid_run = Signal(len(messages))
        chosen = named(m, "chosen", Mux(mid_run.any(), mid_run, arbiter.grant))
        m.d.comb += [
            arbiter.request.eq(Cat(each.valid for each in messages)),
            arbiter.accept.eq(tx.ready & ~mid_run.any()),
            tx.valid.eq((chosen & arbiter.request).any()),
            tx.payload.eq(select_one_hot(chosen, [each.payload for each in messages])),
            *(each.ready.eq(tx.ready & chosen[at]) for at, each in enumerate(messages)),
        ]
        with m.If(fires(tx)):
            m.d.sync += mid_run.eq(Mux(tx.payload.last, 0, chosen))
