from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out


def choose(m, offers, used):
    """The first of ``offers`` from a pointer, which moves past it if ``used``."""
    next_in_line = Signal(len(offers))
    chosen = Signal(len(offers))
    pool = Mux((offers & next_in_line).any(), offers & next_in_line, offers)
    m.d.comb += chosen.eq(pool & -pool)
    with m.If(used):
        m.d.sync += next_in_line.eq(-(chosen << 1))
    return chosen


class Matcher(wiring.Component):
    def __init__(self, inputs, outputs):
        self.inputs, self.outputs = range(inputs), range(outputs)
        matrix = data.ArrayLayout(outputs, inputs)
        super().__init__({"request": In(matrix), "match": Out(matrix)})

    def elaborate(self, platform):
        m = Module()
        grants = []
        for o in self.outputs:
            asking = Cat(self.request[i][o] for i in self.inputs)
            accepted = Cat(self.match[i][o] for i in self.inputs).any()
            grants.append(choose(m, asking, accepted))
        for i in self.inputs:
            offers = Cat(grant[i] for grant in grants)
            m.d.comb += self.match[i].eq(choose(m, offers, offers.any()))
        return m
