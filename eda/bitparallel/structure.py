"""The instances in a top module that busloom wrote, and the wires between them.

Yosys reads the modules, but would take gigabytes for a top of thousands of instances.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...base.errors import ToolError

_MODULE = re.compile(r"^module (\w+) \(.*?^endmodule\n", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^ +(\w+) (\w+) \($(.*?)^ +\);", re.MULTILINE | re.DOTALL)
_CONNECTION = re.compile(r"^ +\.(\w+)\((.*?)\),?$", re.MULTILINE | re.DOTALL)
_ALIAS = re.compile(r"^ +assign (\w+) =\s+(\w+);", re.MULTILINE)
_OUTPUT = re.compile(r"^ +output +\w+ +(?:\[.*?\] )?(\w+)", re.MULTILINE)
_LOGIC = re.compile(r"[&|^?]")
_NUMBER = re.compile(r"\d+'([bdh])([0-9a-f]+)")
_OURS = "top__"


class Instance(NamedTuple):
    module: str
    name: str
    pins: dict[str, str | int]
    """What each is joined to: a constant, a wire's name, or any other expression as it is written."""


class Structure:
    """A module goes by its name without the design's, so that designs share what is compiled from it."""

    def __init__(self, text: str, name: str) -> None:
        text = text.replace(f" {name}__", f" {_OURS}")
        self._texts = {found[1]: found[0] for found in _MODULE.finditer(text)}
        top = self._texts.pop(name)
        self._aliases = dict(_ALIAS.findall(top))
        self.instances = [
            Instance(module, name, self._pins(name, pins)) for module, name, pins in _INSTANCE.findall(top)
        ]
        self.modules = list(dict.fromkeys(each.module for each in self.instances))
        self.outputs = {name: set(_OUTPUT.findall(self._texts[name])) for name in self.modules}
        self.delays = {name for name in self.modules if not _LOGIC.search(self._texts[name])}
        """The modules that are only registers."""

    def wire(self, name: str) -> str:
        """The first of the wires that are assigned one to the next, down to this one."""
        for _ in range(len(self._aliases) + 1):
            if name not in self._aliases:
                return name
            name = self._aliases[name]
        raise ToolError(f"the wire {name} is driven by a loop")

    def alone(self, module: str) -> tuple[str, str]:
        """Its name and its Verilog, with that of the modules in it.

        The name lacks the number that tells it from this design's other routers, which differs elsewhere.
        """
        name = re.sub(r"_\d+$", "", module)
        text = "".join(self._texts[each] for each in dict.fromkeys(self._within(module)))
        return name, text.replace(f"module {module} (", f"module {name} (", 1)

    def _within(self, module: str) -> Iterator[str]:
        yield module
        for name in re.findall(rf"^ +({_OURS}\w+) ", self._texts[module], re.MULTILINE):
            yield from self._within(name)

    def _pins(self, instance: str, text: str) -> dict[str, str | int]:
        if unread := _CONNECTION.sub("", text).strip():
            raise ToolError(f"the engine cannot read this pin of {instance}: {unread[:80]}")
        return {pin: self._value(value) for pin, value in _CONNECTION.findall(text)}

    def _value(self, text: str) -> str | int:
        number = _NUMBER.fullmatch(text)
        return int(number[2], {"b": 2, "d": 10, "h": 16}[number[1]]) if number else self.wire(text)
