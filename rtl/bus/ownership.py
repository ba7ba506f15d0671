"""Whose turn it is on the bus."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.arbiter import QOS_WIDTH, make_arbiter
from ..common.select import named
from .design import BusDesign


class Ownership(wiring.Component):
    """Chooses the manager whose request is on the bus, combinationally, so a handover costs no cycle.

    The owner stays while it strobes without a gap, for up to ``max_burst`` transfers; while it is
    ``locking``; and for the cycle after a stall, so that a subordinate never sees a stalled request change.
    """

    request: Signal
    locking: Signal
    qos: Any
    moved: Signal
    owner: Signal

    def __init__(self, design: BusDesign) -> None:
        self._design = design
        count = design.managers
        qos = In(data.ArrayLayout(QOS_WIDTH, count))
        super().__init__(
            {"request": In(count), "locking": In(count), "qos": qos, "moved": In(1), "owner": Out(count)}
        )

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        m.submodules.arbiter = arbiter = make_arbiter(design.arbiter, design.managers, design.weights)
        last_owner = Signal(design.managers)
        was_stalled = Signal()
        transfers_left = Signal(range(design.max_burst + 1))

        goes_on = self.locking | Mux(transfers_left != 0, self.request, 0)
        stays = named(m, "stays", was_stalled | (last_owner & goes_on).any())
        m.d.comb += [
            arbiter.request.eq(self.request),
            arbiter.qos.eq(self.qos),
            arbiter.accept.eq(~stays),
            self.owner.eq(Mux(stays, last_owner, arbiter.grant)),
        ]
        m.d.sync += [
            last_owner.eq(self.owner),
            was_stalled.eq((self.owner & self.request).any() & ~self.moved),
        ]
        with m.If(~stays):
            m.d.sync += transfers_left.eq(design.max_burst - self.moved)
        with m.Elif(self.moved & (transfers_left != 0)):
            m.d.sync += transfers_left.eq(transfers_left - 1)
        return m
