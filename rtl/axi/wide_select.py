"""The payload multiplexers, which are half of a crossbar's area, written to suit the FPGA's LUTs."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.hierarchy import own_module
from ..common.select import any_of, select
from ..design import Target

_KEPT = {"keep_hierarchy": "yes"}


class _Pair(wiring.Component):
    """One LUT4 a bit: while ``choose`` holds, ``steer`` picks ``a`` or ``b``; otherwise it passes through."""

    choose: Signal
    steer: Signal
    a: Signal
    b: Signal
    o: Signal

    def __init__(self, width: int) -> None:
        super().__init__(
            {"choose": In(1), "steer": In(width), "a": In(width), "b": In(width), "o": Out(width)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.o.eq(Mux(self.choose, self.steer & self.b | ~self.steer & self.a, self.steer))
        return m


class WideSelect(wiring.Component):
    """``o`` is ``inputs[index]``, or zero while ``blank`` holds. Combinational.

    Plainly written, a four-way multiplexer takes four LUT4s a bit. Two are enough if the first hands the
    second either its own choice or the low bit of the index. Synthesis would merge the two again, so for
    the LUT4 families each is a module that it is told to keep.
    """

    inputs: Sequence[Signal]
    index: Signal
    blank: Signal
    o: Signal

    def __init__(self, width: int, count: int, target: Target) -> None:
        self._target = target
        super().__init__(
            {"inputs": In(width).array(count), "index": In(range(count)), "blank": In(1), "o": Out(width)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._target in ("ecp5", "ice40") and len(self.inputs) > 2:
            groups = range(0, len(self.inputs), 4)
            m.d.comb += self.o.eq(any_of(self._group_of_four(m, platform, first) for first in groups))
        else:
            m.d.comb += self.o.eq(Mux(self.blank, 0, select(self.index, self.inputs)))
        return m

    def _group_of_four(self, m: Module, platform: object, first: int) -> Value:
        """The chosen input if it is one of the four from ``first``, and zero if not."""
        width = len(self.o)
        chosen = ~self.blank & (self.index[2:] == first >> 2)
        value: Any = (chosen & self.index[0]).replicate(width)
        for half, start in enumerate(range(first, min(first + 4, len(self.inputs)), 2)):
            pair = _Pair(width)
            kept = own_module(platform, pair, f"pair{width}", key=width, domains=(), attributes=_KEPT)
            m.submodules[f"pair{start // 2}"] = kept
            m.d.comb += [
                pair.choose.eq(chosen & (self.index[1] == half)),
                pair.steer.eq(value),
                pair.a.eq(self.inputs[start]),
                pair.b.eq(self.inputs[min(start + 1, len(self.inputs) - 1)]),
            ]
            value = pair.o
        return value


def wide_select(
    m: Module, name: str, index: Value, values: Sequence[Any], target: Target, blank: Any = 0
) -> Value:
    """``values[index]``, by a ``WideSelect`` that is added to ``m``."""
    m.submodules[name] = block = WideSelect(len(Value.cast(values[0])), len(values), target)
    m.d.comb += [block.index.eq(index), block.blank.eq(blank)]
    m.d.comb += [pin.eq(value) for pin, value in zip(block.inputs, values, strict=True)]
    return block.o
