"""Routers, wired as a topology says."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.hierarchy import own_module
from ..common.select import total
from .config import RouterConfig
from .router import Router


class Network(wiring.Component):
    """A network on chip. Each packet goes to the node that its first beat's ``tdest`` names.

    It comes out whole, never mixed with another, with its sender in ``tid``. A packet of L beats that
    crosses H links alone takes 2H + L + 2 cycles from its first beat in to its last beat out, and every port
    can move a beat in each cycle. With ``ordered``, packets between two nodes stay in order. No path from an
    input to an output is combinational. A packet for no node is swallowed, and counted in ``dropped``, which
    wraps round.
    """

    inputs: list[Any]
    outputs: list[Any]
    dropped: Signal

    def __init__(self, config: RouterConfig, name: str = "router") -> None:
        self._config, self._name = config, name
        nodes = config.topology.nodes
        super().__init__(
            {
                "inputs": In(stream.Signature(config.sent_layout)).array(nodes),
                "outputs": Out(stream.Signature(config.received_layout)).array(nodes),
                "dropped": Out(16),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        routers = [Router(config) for _ in range(config.topology.nodes)]
        for node, router in enumerate(routers):
            m.submodules[f"node{node}"] = own_module(platform, router, self._name, key=config)
            m.d.comb += router.identity.eq(config.identity(node))
            wiring.connect(m, wiring.flipped(self.inputs[node]), router.i)
            wiring.connect(m, router.o, wiring.flipped(self.outputs[node]))
        for source, side, sink in config.topology.links():
            m.d.comb += routers[sink].link_from(side.opposite).eq(routers[source].link_to(side))

        if len(routers) < 1 << config.node_width:
            just_dropped = Signal(range(len(routers) + 1))
            m.d.sync += just_dropped.eq(total([router.dropped for router in routers]))
            m.d.sync += self.dropped.eq(self.dropped + just_dropped)
        return m
