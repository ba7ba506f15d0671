"""Keeping responses in order within an ID."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...axi.order import fold
from ...common.select import index_width, select


class OpenIds(wiring.Component):
    """One direction's transactions in the network, counted by a hash of their ID.

    The network keeps order between two nodes, so a transaction with ``id`` is ``clear`` to leave for ``node``
    unless one with the same hash is open at another. ``idle`` says that none is open at all.
    """

    id: Signal
    node: Signal
    clear: Signal
    idle: Signal
    opened: Signal
    closed: Signal
    closed_id: Signal

    def __init__(self, id_width: int, node_width: int, *, buckets: int, max_open: int) -> None:
        self._hash_width, self._max_open = min(index_width(buckets), id_width), max_open
        asked = {"id": In(id_width), "node": In(node_width), "clear": Out(1), "idle": Out(1)}
        super().__init__({**asked, "opened": In(1), "closed": In(1), "closed_id": In(id_width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        buckets = range(1 << self._hash_width)
        counts = [Signal(range(self._max_open + 1), name=f"bucket{n}_open") for n in buckets]
        nodes = [Signal.like(self.node, name=f"bucket{n}_node") for n in buckets]
        asked, closing = fold(self.id, self._hash_width), fold(self.closed_id, self._hash_width)
        m.d.comb += [
            self.idle.eq(select(asked, [count == 0 for count in counts])),
            self.clear.eq(self.idle | (select(asked, nodes) == self.node)),
        ]
        for bucket, count, node in zip(buckets, counts, nodes, strict=True):
            opened, closed = self.opened & (asked == bucket), self.closed & (closing == bucket)
            m.d.sync += count.eq(count + opened - closed)
            with m.If(opened):
                m.d.sync += node.eq(self.node)
        return m
