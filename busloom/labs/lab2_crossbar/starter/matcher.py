"""Step 4: a matcher for virtual output queues. For Verilog, leave this file as it is and edit matcher.v."""

from typing import Any

from amaranth import Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out


class Matcher(wiring.Component):
    """``request[i][o]``: input i has a packet for output o. ``match[i][o]``: it goes in this cycle."""

    request: Any
    match: Any

    def __init__(self, inputs: int, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs
        matrix = data.ArrayLayout(outputs, inputs)
        super().__init__({"request": In(matrix), "match": Out(matrix)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your logic goes here. The requests for output o are Cat(self.request[i][o] for i in range(...)).
        for i in range(self.inputs):
            m.d.comb += self.match[i].eq(0)
        return m
