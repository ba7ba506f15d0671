import itertools

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.sim import Simulator
from busloom.base import InputError
from busloom.rtl import load_design
from busloom.rtl.axi import AxiCrossbar, AxiSignature, CrossbarConfig, Downsizer, Upsizer, Widths, Window
from busloom.rtl.axi.self_test import Exerciser, Ram, self_test
from busloom.rtl.axi.wide_select import WideSelect


def simulate(block, bench, clocked=True):
    simulator = Simulator(block)
    if clocked:
        simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7, 16])
def test_the_two_lut_multiplexer_selects(count):
    block = WideSelect(8, count, "ecp5")

    async def bench(ctx):
        for invert, blank, index in itertools.product((0, 0xFF), (0, 1), range(count)):
            for i, pin in enumerate(block.inputs):
                ctx.set(pin, (37 * i + 5) % 256 ^ invert)
            ctx.set(block.index, index)
            ctx.set(block.blank, blank)
            assert ctx.get(block.o) == (0 if blank else (37 * index + 5) % 256 ^ invert)

    simulate(block, bench, clocked=False)


def test_signatures_are_equal_by_their_widths():
    assert AxiSignature(Widths(data=64)) == AxiSignature(Widths(data=64)) != AxiSignature(Widths())
    with pytest.raises(ValueError, match="power of two"):
        Widths(data=24)


@pytest.mark.parametrize("faulty", [False, True])
def test_blocks_compose_and_the_tester_judges_them(faulty):
    """A tester, a crossbar, a trip to 64 bits and back, and a RAM; once with a stuck data bit."""
    m, widths = Module(), Widths(addr=16, id=1)
    m.submodules.tester = tester = Exerciser(widths, [0x1000], seed=1)
    m.submodules.crossbar = crossbar = AxiCrossbar(
        CrossbarConfig(widths, 1, [Window(name="ram", base=0x1000, size=0x1000)])
    )
    m.submodules.wider = wider = Upsizer(widths, 64, slots=2)
    m.submodules.narrower = narrower = Downsizer(widths.replace(data=64), 32, slots=2)
    m.submodules.ram = ram = Ram(widths)
    wiring.connect(m, tester.port, crossbar.managers[0])
    wiring.connect(m, crossbar.subordinates[0], wider.up)
    wiring.connect(m, wider.down, narrower.up)
    wiring.connect(m, narrower.down, ram.port)
    if faulty:
        m.d.comb += ram.port.w.payload.data[9].eq(0)
    reads = Signal(8)
    m.d.sync += reads.eq(reads + (tester.port.r.valid & tester.port.r.ready & tester.port.r.payload.last))

    async def bench(ctx):
        await ctx.tick().repeat(300)
        assert ctx.get(reads) >= 5
        assert ctx.get(tester.failed) == faulty

    simulate(m, bench)


def test_the_self_test_refuses_what_it_cannot_test():
    with pytest.raises(InputError, match=r"subordinates\.uart\.protocol: the self-test has only AXI4"):
        self_test(load_design("axi_soc"))
