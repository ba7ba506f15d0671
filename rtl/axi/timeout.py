"""An answer for a subordinate that hangs."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from .isolation import Drain, Fuse
from .signature import Adapter, AxiSignature, Widths


class Timeout(Adapter):
    """Answers SLVERR once the subordinate has kept reads, or writes, waiting for ``cycles`` cycles on end.

    Time does not count while a response is left untaken, nor for a write whose data is late. After a timeout
    every open transaction, and every new one, gets SLVERR at once. The subordinate still sees legal AXI4.
    If it wakes, its late responses are dropped, and when it has given them all it is back in service.
    Up to ``slots`` transactions may be open each way. Every channel gains a cycle, and write data two.
    """

    def __init__(self, widths: Widths, cycles: int, *, slots: int = 8) -> None:
        if cycles < 1:
            raise ValueError(f"a timeout needs at least 1 cycle, not {cycles}")
        self._widths, self._cycles, self._slots = widths, cycles, slots
        super().__init__(AxiSignature(widths), AxiSignature(widths))

    def elaborate(self, platform: object) -> Module:
        m, down = Module(), self.down
        m.submodules.fuse = fuse = Fuse(self._widths, slots=self._slots, refuse=True)
        m.submodules.drain = drain = Drain(self._widths, slots=self._slots)
        wiring.connect(m, wiring.flipped(self.up), fuse.up)
        wiring.connect(m, fuse.down, drain.up)
        wiring.connect(m, drain.down, wiring.flipped(down))

        held_up = down.r.valid & ~down.r.ready | down.b.valid & ~down.b.ready
        expired = Signal(2)
        for bit, (name, due) in enumerate((("read", drain.read_due), ("write", drain.write_due))):
            waited = Signal(range(self._cycles + 1), name=f"{name}_waited")
            m.d.sync += waited.eq(Mux(due & ~held_up & ~drain.draining, waited + 1, 0))
            m.d.comb += expired[bit].eq(waited == self._cycles)
        m.d.comb += [drain.abandon.eq(expired.any()), fuse.trip.eq(expired.any() | drain.draining)]
        return m
