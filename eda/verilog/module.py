"""The text of one Verilog module."""

import gc
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any, NamedTuple

import networkx
from amaranth import Const, Signal
from amaranth.hdl import _ir

from .circuit import Circuit, Edge, Instance, Memory, Register
from .expressions import Printer, Wire, consecutive, literal
from .graph import ZERO, Attributes, Bit, Bits
from .lower import lower
from .names import Namespace
from .passthrough import Pins, set_aside
from .usage import Usage

COLUMNS = 120
INDENT = "    "
_MANY_INSTANCES = 500


class ModuleText(NamedTuple):
    text: str
    synchronisers: list[str]
    """The registers marked ``ASYNC_REG``."""


class ModulePin(NamedTuple):
    signal: Signal
    is_output: bool
    attributes: Attributes


def write_module(
    fragment: Any,
    name: str,
    attributes: Attributes,
    ports: Mapping[str, ModulePin],
    labels: Sequence[str] = (),
) -> ModuleText:
    """The module ``name``, from an elaborated fragment, which is used up. ``labels`` are idle parameters."""
    inputs = {pin: port.signal for pin, port in ports.items() if not port.is_output}
    outputs = {pin: port.signal for pin, port in ports.items() if port.is_output}
    passthrough = set_aside(fragment, inputs, outputs)
    if len(passthrough.instances) > _MANY_INSTANCES:
        gc.collect()  # what was set aside leaves room for all that follows
    made = {
        pin: (signal, _ir.PortDirection.Output)
        for pin, signal in outputs.items()
        if pin not in passthrough.own.passed
    }
    netlist = _ir.build_netlist(fragment, made, missing_domain=lambda name: None)
    names = Namespace([name, *ports, *labels])
    circuit = lower(netlist, passthrough, names)
    usage, apart = Usage(circuit), set()
    while True:
        body = _Body(circuit, usage, deepcopy(names), apart, outputs)
        # A vector that feeds itself is no loop bit by bit, but simulators and linters take it for one.
        if not (looped := body.bits_in_loops() - apart):
            break
        apart |= looped

    def port(pin: str) -> Iterator[str]:
        yield from _attributes(ports[pin].attributes)
        declaration = body.pins.get(pin) or f"wire {_range(len(outputs[pin]))}{pin}"
        yield f"{'input ' if pin in inputs else 'output'} {declaration}"

    header = ",\n".join("\n".join(INDENT + line for line in port(pin)) for pin in ports)
    sections = ("\n".join(map(_wrap, section)) for section in (_labels(labels), *body.sections) if section)
    lines = [*_attributes(attributes), f"module {name} (", header, ");", "\n\n".join(sections), "endmodule"]
    marked = [wire.name for wire in body.printer.wires if "ASYNC_REG" in wire.attributes]
    return ModuleText("\n".join(lines) + "\n", marked)


def _labels(labels: Sequence[str]) -> list[str]:
    lines = ["// An instance that names one of these stops compiling if that port moves in the design file."]
    lines += ["/* verilator lint_off UNUSEDPARAM */", *(f"parameter {label} = 1;" for label in labels)]
    return [*lines, "/* verilator lint_on UNUSEDPARAM */"] if labels else []


class _Body:
    def __init__(
        self,
        circuit: Circuit,
        usage: Usage,
        names: Namespace,
        apart: Collection[Bit],
        outputs: Collection[str],
    ) -> None:
        self.printer = printer = Printer(circuit, usage, names, apart)
        self._names = names
        self._registers = {register.word: register for register in circuit.registers}
        self._feeds = networkx.DiGraph()

        pins = [wire for wire in printer.wires if wire.name in circuit.pins.sources or wire.name in outputs]
        self.pins = {wire.name: self._declaration(wire) for wire in pins}
        driven = [
            f"assign {pin} = {self._connection(pin, circuit.pins, circuit.outputs)};"
            for pin in outputs
            if pin not in self.pins
        ]
        memories = [
            list(self._memory(memory)) for memory in circuit.memories if memory.name in usage.memories
        ]
        instances = [list(self._instance(instance)) for instance in circuit.instances]
        assignments: list[str] = []
        registers: list[str] = []
        for wire in printer.wires:  # which grows as it is printed
            printer.reads = []
            if wire.bits[0].word in self._registers:
                registers += self._register(wire, self._registers[wire.bits[0].word])
            elif wire.bits[0].word.op != "input":
                assignments.append(f"assign {wire.name} = {printer.definition(wire).text};")
                self._feeds.add_edges_from((read, wire) for read in printer.reads)
        declarations = [
            line
            for wire in printer.wires
            if wire.name not in self.pins
            for line in (*_attributes(wire.attributes), f"{self._declaration(wire)};")
        ]
        self.sections = [declarations, *memories, assignments, registers, *instances, driven, self._unused()]

    def bits_in_loops(self) -> set[Bit]:
        loops = (group for group in networkx.strongly_connected_components(self._feeds) if len(group) > 1)
        wires = [*networkx.nodes_with_selfloops(self._feeds), *(wire for group in loops for wire in group)]
        return {bit for wire in wires for bit in wire.bits}

    def _value(self, bits: Bits) -> str:
        return self.printer.value(bits).text

    def _connection(self, pin: str, pins: Pins, made: Mapping[str, Bits]) -> str:
        return self.printer.passed(pins.passed[pin]) if pin in pins.passed else self._value(made[pin])

    def _declaration(self, wire: Wire) -> str:
        declared = _range(wire.pin_width or len(wire.bits), wire.low) + wire.name
        register = self._registers.get(wire.bits[0].word)
        return f"reg  {declared} = {_initial(wire, register)}" if register else f"wire {declared}"

    def _edge(self, edge: Edge) -> str:
        return f"{edge.polarity}edge {self.printer.wire_name(edge.clock)}"

    def _register(self, wire: Wire, register: Register) -> Iterator[str]:
        events, reset = self._edge(register.edge), ""
        if register.async_reset is not ZERO:
            reset = self.printer.wire_name(register.async_reset)
            events += f" or posedge {reset}"
        values = [register.next[bit.position] for bit in wire.bits]
        statements, start = [], 0
        for _, part in groupby(values, key=lambda bit: bit.word if bit.word.op == "?" else None):
            value = list(part)
            target, held = wire.select(start, len(value)), wire.bits[start : start + len(value)]
            statements.append(self._update(target, held, value) or [f"{target} <= {self._value(held)};"])
            start += len(value)
        lines = [line for statement in statements for line in statement]
        if len(statements) > 1:
            lines = ["begin", *(INDENT + line for line in lines), "end"]
        yield f"always @({events})"
        for line in _if(reset, [f"{wire.name} <= {_initial(wire, register)};"], lines) if reset else lines:
            yield INDENT + line

    def _update(self, target: str, held: Bits, value: Bits) -> list[str]:
        """One statement that gives ``target`` a ``value``; none if that is what it ``held``."""
        if value == held:
            return []
        if not (choice := self.printer.choice(value)):
            return [f"{target} <= {self._value(value)};"]
        select, then, otherwise = choice
        if then == held:
            return _if(self.printer.inverse(select).text, self._update(target, held, otherwise), [])
        condition = self._value([select])
        return _if(condition, self._update(target, held, then), self._update(target, held, otherwise))

    def _memory(self, memory: Memory) -> Iterator[str]:
        name, depth = memory.name, len(memory.init)
        row = self._names.claim(f"{name}_row")
        yield from _attributes(memory.attributes)
        yield f"reg  [{memory.width - 1}:0] {name} [0:{depth - 1}];"
        yield f"integer {row};"
        yield "initial begin"
        clear = f"{name}[{row}] = {literal(0, memory.width)};"
        yield f"{INDENT}for ({row} = 0; {row} < {depth}; {row} = {row} + 1) {clear}"
        for address, value in enumerate(memory.init):
            if value:
                yield f"{INDENT}{name}[{address}] = {literal(value, memory.width)};"
        yield "end"
        for edge, writes in groupby(memory.writes, key=lambda write: write.edge):
            yield f"always @({self._edge(edge)}) begin"
            for write in writes:
                slot = f"{name}[{self._value(write.address or [ZERO])}]"
                for enable, lane in groupby(range(memory.width), key=write.enable.__getitem__):
                    low, *rest = lane
                    high = low + len(rest)
                    target = slot if high - low + 1 == memory.width else f"{slot}[{high}:{low}]"
                    data = self._value(write.data[low : high + 1])
                    yield f"{INDENT}if ({self._value([enable])}) {target} <= {data};"
            yield "end"

    def _instance(self, instance: Instance) -> Iterator[str]:
        pins = [f".{pin}({self._connection(pin, instance.pins, instance.inputs)})" for pin in instance.inputs]
        pins += [f".{pin}({word.name})" for pin, word in instance.pins.sources.items()]
        values = ", ".join(f".{key}({_constant(value)})" for key, value in instance.parameters.items())
        yield from _attributes(instance.attributes)
        yield f"{instance.module} {f'#({values}) ' if values else ''}{instance.name} ("
        yield from (f"{INDENT}{pin}{',' if i < len(pins) else ''}" for i, pin in enumerate(pins, 1))
        yield ");"

    def _unused(self) -> list[str]:
        """Linters know a wire of this name as the place where bits are left on purpose."""
        parts = [
            wire.select(run[0], len(run))
            for wire in self.printer.wires
            for run in consecutive(set(range(len(wire.bits))) - wire.read)
        ]
        return [f"wire {self._names.claim('unused')} = &{{1'b0, {', '.join(parts)}}};"] if parts else []


def _if(condition: str, then: Sequence[str], otherwise: Sequence[str]) -> list[str]:
    if len(then) == 1 and not then[0].startswith("if "):
        lines = [f"if ({condition}) {then[0]}"]
    else:
        lines = [f"if ({condition}) begin", *(INDENT + line for line in then), "end"]
    return [*lines, f"else {otherwise[0]}", *otherwise[1:]] if otherwise else lines


def _initial(wire: Wire, register: Register) -> str:
    return literal(
        sum((register.init >> bit.position & 1) << i for i, bit in enumerate(wire.bits)), len(wire.bits)
    )


def _range(width: int, low: int = 0) -> str:
    return f"[{low + width - 1}:{low}] " if width > 1 else ""


def _attributes(attributes: Attributes) -> Iterator[str]:
    for key, value in attributes.items():
        yield f"(* {key} = {_constant(value)} *)"


def _constant(value: object) -> str:
    if isinstance(value, Const):
        return literal(value.value, len(value))
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return str(int(value) if isinstance(value, bool) else value)


def _wrap(line: str) -> str:
    line = INDENT + line
    if len(line) <= COLUMNS or '"' in line:
        return line
    # textwrap drops a text's own indent before a word that is too long for the line.
    margin = " " * (len(line) - len(text := line.lstrip()))
    indents: dict[str, Any] = {"initial_indent": margin, "subsequent_indent": margin + 2 * INDENT}
    return textwrap.TextWrapper(COLUMNS, break_long_words=False, break_on_hyphens=False, **indents).fill(text)
