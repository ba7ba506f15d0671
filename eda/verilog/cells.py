"""The cells of a Yosys netlist, as Amaranth logic."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from ...base.errors import InputError

Net = int | str
"""A number, or one of the constants ``0``, ``1``, ``x`` and ``z``."""


def _shifted_left(a: Value, amount: Value) -> Value:
    """Amaranth widens the result by the largest amount, which for a Verilog integer would be billions."""
    amount, needed = amount.as_unsigned(), len(a).bit_length()
    return Mux(amount[needed:].any(), 0, a << amount[:needed]) if len(amount) > needed else a << amount


def _shifted(a: Value, amount: Value) -> Value:
    """Yosys's cell for a variable index: to the right, or to the left by a negative amount."""
    right = a.as_unsigned() >> amount.as_unsigned()
    return Mux(amount[-1], _shifted_left(a, abs(amount)), right) if amount.shape().signed else right


def _quotient(a: Value, b: Value) -> Value:
    """Verilog rounds towards zero, and Amaranth down."""
    size = abs(a) // abs(b)
    return Mux(a[-1] ^ b[-1], -size, size) if a.shape().signed else size


def _remainder(a: Value, b: Value) -> Value:
    size = abs(a) % abs(b)
    return Mux(a[-1], -size, size) if a.shape().signed else size


OPERATORS: Mapping[str, Callable[..., Any]] = {
    "$not": operator.invert,
    "$neg": operator.neg,
    "$and": operator.and_,
    "$or": operator.or_,
    "$xor": operator.xor,
    "$add": operator.add,
    "$sub": operator.sub,
    "$mul": operator.mul,
    "$div": _quotient,
    "$mod": _remainder,
    "$xnor": lambda a, b: ~(a ^ b),
    "$shl": _shifted_left,
    "$shr": lambda a, amount: a.as_unsigned() >> amount.as_unsigned(),
    "$sshr": lambda a, amount: a >> amount.as_unsigned(),
    "$shift": _shifted,
    "$shiftx": _shifted,
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$lt": operator.lt,
    "$le": operator.le,
    "$gt": operator.gt,
    "$ge": operator.ge,
    "$reduce_and": Value.all,
    "$reduce_or": Value.any,
    "$reduce_xor": Value.xor,
    "$reduce_bool": Value.any,
    "$logic_not": lambda a: ~a.any(),
    "$logic_and": lambda a, b: a.any() & b.any(),
    "$logic_or": lambda a, b: a.any() | b.any(),
    "$mux": lambda a, b, s: Mux(s, b, a),
}
"""These stay whole, so that adders keep their carry chains. Yosys breaks every other cell into gates."""

_GATES = {f"$_{name.upper()}_": f"${name}" for name in ("not", "and", "or", "xor", "xnor", "mux")}
_SHIFTS = ("$shl", "$shr", "$sshr", "$shift", "$shiftx")
_WIDENED_FIRST = ("$not", "$xnor", *_SHIFTS)


def line_of(item: Mapping[str, Any]) -> int:
    """Where a module, wire or cell stands in the source."""
    lines = re.findall(r"plugin\.v:([1-9]\d*)", item["attributes"].get("src", ""))
    return int(lines[-1]) if lines else 1


def rebuild(module: Mapping[str, Any], pins: Mapping[str, Value], path: Path, *, flat: bool) -> Module:
    """The logic of ``module``, between ``pins``. X and Z are 0, and so is a register with no first value.

    Unless ``flat``, each cell is a submodule: Amaranth's simulator runs a whole module again at each change.
    """
    return _Builder(module, pins, path, flat).m


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name)


class _Builder:
    def __init__(self, module: Mapping[str, Any], pins: Mapping[str, Value], path: Path, flat: bool) -> None:
        self.m, self._path = Module(), path
        self._cells = None if flat else Module()
        if self._cells:
            self.m.submodules.cells = self._cells
        self._places: dict[Net, tuple[Value, int]] = {}
        ports, cells = module["ports"], list(module["cells"].values())
        named = {name: wire for name, wire in module["netnames"].items() if not wire["hide_name"]}
        self._names = {net: name for name, wire in named.items() for net in wire["bits"]}
        self._clock = ports.get("clk", {}).get("bits")
        self._ones = {
            net
            for wire in module["netnames"].values()
            for net, bit in zip(wire["bits"], wire["attributes"].get("init", "")[::-1], strict=False)
            if bit == "1"
        }
        whole = {tuple(wire["bits"]): name for name, wire in named.items()}

        for name, pin in pins.items():
            if ports[name]["direction"] == "input":
                self._drive(ports[name]["bits"], pin, line_of(named[name]))
        results = [self._result(cell, whole) for cell in cells]
        for cell, result in zip(cells, results, strict=True):
            self._connect(cell, result)
        for name, pin in pins.items():
            if ports[name]["direction"] != "input":
                self.m.d.comb += pin.eq(self._value(ports[name]["bits"], line_of(named[name])))
        if not flat:  # so that the waveform shows the user's names together
            for name, wire in named.items():
                if name not in ports and all(
                    net in self._places or net in ("0", "1") for net in wire["bits"]
                ):
                    shown = Signal(len(wire["bits"]), name=_plain(name))
                    self.m.d.comb += shown.eq(self._value(wire["bits"], line_of(wire)))

    def _refused(self, problem: str, line: int) -> InputError:
        return InputError(problem, key=f"line {line}", file=self._path)

    def _drive(self, nets: Sequence[Net], value: Value, line: int) -> None:
        for index, net in enumerate(nets):
            if net in self._places or isinstance(net, str):
                name = self._names.get(net, "a signal")
                raise self._refused(f"{name} is driven from two places; assign it in one", line)
            self._places[net] = value, index

    def _result(self, cell: Mapping[str, Any], whole: Mapping[tuple[Net, ...], str]) -> Signal:
        kind, pins, line = cell["type"], cell["connections"], line_of(cell)
        nets = pins.get("Q") or pins.get("Y") or [0]
        name = self._names.get(nets[0], "a signal")
        if "latch" in kind.lower():
            raise self._refused(f"{name} is a latch; give it a value on every path through the block", line)
        if kind == "$dff" and (pins["CLK"] != self._clock or not int(cell["parameters"]["CLK_POLARITY"], 2)):
            raise self._refused(f"{name} is not clocked by posedge clk, as every register must be", line)
        if kind != "$dff" and _GATES.get(kind, kind) not in OPERATORS:
            raise self._refused(f"a plug-in cannot hold a {kind}; write plain logic", line)
        init = sum(1 << index for index, net in enumerate(nets) if net in self._ones and kind == "$dff")
        label = whole.get(tuple(nets), name if kind == "$dff" and nets[0] in self._names else "")
        result: Any = Signal(
            len(nets), name=_plain(label) if self._cells is None else "", init=init, reset_less=True
        )
        result.src_loc = str(self._path), line  # for the message about a loop
        self._drive(nets, result, line)
        return result

    def _connect(self, cell: Mapping[str, Any], result: Signal) -> None:
        kind, pins, line = _GATES.get(cell["type"]) or cell["type"], cell["connections"], line_of(cell)
        if kind == "$dff":
            self.m.d.sync += result.eq(self._value(pins["D"], line))
            return
        operands = [self._value(pins[pin], line) for pin in "ABS" if pin in pins]
        signs = [int(cell["parameters"].get(f"{pin}_SIGNED", "0"), 2) for pin in "AB" if pin in pins]
        for index, is_signed in enumerate(signs):
            if is_signed and (kind in _SHIFTS or all(signs)):
                operands[index] = operands[index].as_signed()
        if kind in _WIDENED_FIRST and len(operands[0]) < len(result):
            operands[0] |= Const(0, Shape(len(result), operands[0].shape().signed))
        home = self.m
        if self._cells:
            home = Module()
            self._cells.submodules += home
        home.d.comb += result.eq(OPERATORS[kind](*operands))

    def _value(self, nets: Sequence[Net], line: int) -> Value:
        for net in nets:
            if isinstance(net, int) and net not in self._places and net in self._names:
                problem = (
                    "can only clock registers" if [net] == self._clock else "is read, but nothing drives it"
                )
                raise self._refused(f"{self._names[net]} {problem}", line)
        places = [self._places.get(net) or (Const(net == "1", 1), 0) for net in nets]
        parts: list[Value] = []
        for _, run in groupby(enumerate(places), key=lambda each: (id(each[1][0]), each[1][1] - each[0])):
            (value, low), *rest = (place for _, place in run)
            parts.append(value[low : low + len(rest) + 1])
        return Cat(parts)
