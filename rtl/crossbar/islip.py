"""iSLIP (McKeown, 1999): a match between inputs and outputs, by rounds of grant and accept."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.arbiter import prefer
from ..common.select import above_lowest, any_of, lowest, named
from ..plugin import Plug, is_plugin


def column(rows: Sequence[Value], index: int) -> Value:
    return Cat(row[index] for row in rows)


def make_matcher(choice: str, inputs: int, outputs: int, iterations: int) -> Any:
    """What a design's ``matcher`` key names: ours, or a plug with its ports."""
    if is_plugin(choice):
        return Plug(choice, _members(inputs, outputs), {"inputs": inputs, "outputs": outputs})
    return Islip(inputs, outputs, iterations)


def _members(inputs: int, outputs: int) -> dict[str, wiring.Member]:
    matrix = data.ArrayLayout(outputs, inputs)
    return {"request": In(matrix), "match": Out(matrix)}


class Islip(wiring.Component):
    """``match[i]`` is one of the outputs in ``request[i]`` or none, and no output is matched twice.

    The match is combinational and is taken to be used. Pointers move only for matches of the first round,
    which is what drives them apart under load, and keeps any request from starving.
    """

    request: Any
    match: Any

    def __init__(self, inputs: int, outputs: int, iterations: int) -> None:
        self._inputs, self._outputs, self._iterations = inputs, outputs, iterations
        super().__init__(_members(inputs, outputs))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        inputs, outputs = range(self._inputs), range(self._outputs)
        above_granted = [Signal(self._inputs, name=f"output{o}_above_last_granted") for o in outputs]
        above_accepted = [Signal(self._outputs, name=f"input{i}_above_last_accepted") for i in inputs]

        def choose(name: str, offers: Value, favoured: Value) -> Signal:
            return named(m, name, lowest(named(m, f"{name}_among", prefer(offers, favoured))))

        asking: Sequence[Value] = [self.request[i] for i in inputs]
        rounds: list[list[Signal]] = []
        for n in range(self._iterations):
            grants = [choose(f"round{n}_grant{o}", column(asking, o), above_granted[o]) for o in outputs]
            accepts = [choose(f"round{n}_accept{i}", column(grants, i), above_accepted[i]) for i in inputs]
            taken = named(m, f"round{n}_taken", any_of(accepts))
            matched = [named(m, f"round{n}_matched{i}", column(grants, i).any()) for i in inputs]
            asking = [named(m, f"round{n}_left{i}", Mux(matched[i], 0, asking[i] & ~taken)) for i in inputs]
            rounds.append(accepts)
            if n == 0:
                for o in outputs:
                    with m.If(taken[o]):
                        m.d.sync += above_granted[o].eq(above_lowest(grants[o]))
                for i in inputs:
                    with m.If(matched[i]):
                        m.d.sync += above_accepted[i].eq(above_lowest(accepts[i]))
        m.d.comb += [self.match[i].eq(any_of(accepts[i] for accepts in rounds)) for i in inputs]
        return m
