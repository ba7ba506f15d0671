"""Model checking with Yosys and its ABC: can any output of a circuit ever be 1?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from shutil import copyfile

from . import process, tools
from .verilog import Export

DEEPEST = 200
"""Cycles that a bounded search looks ahead, if time allows."""
_QUICK_DEPTH = 7
TRACE_FILE = "trace.vcd"
_PROVED = re.compile(r"Property proved|Explored all reachable states|lat = +0 +and = +0\b")
"""By induction; by a search that ran out of states; or by merging equal signals until no logic was left."""


@dataclass(frozen=True)
class Verdict:
    raised: str | None
    """An output that can be 1, as the trace shows."""
    depth: int | None
    """The cycles in which no output can be 1; ``None`` for all time."""


class ModelChecker:
    """Checks ``monitor``, which instantiates ``subject``. The subject's registers start at any value."""

    def __init__(self, subject: Export, monitor: Export, folder: Path, *, seconds: int) -> None:
        self._yosys = tools.require(tools.YOSYS).path
        self._folder, self._seconds, self._monitor = folder, seconds, monitor
        copyfile(subject.path, folder / "subject.v")
        copyfile(monitor.path, folder / "monitor.v")
        self._run_yosys(
            "read_verilog -nomem2reg subject.v; proc -norom; memory_collect; memory_map; opt_clean",
            "setattr -unset init; setattr -unset keep; setattr -mod -unset keep_hierarchy",
            f"read_verilog monitor.v; hierarchy -top {monitor.top}; proc -norom; flatten; memory",
            "setundef -undriven -zero; opt_clean; write_rtlil whole.il",
        )

    def never(self, outputs: Sequence[str], *, for_all_time: bool) -> Verdict:
        """Seek a proof if that is wanted, and failing one, search as deep as a quarter of the time allows."""
        names, depth = self._extract(outputs), 0
        proof = [
            f"bmc3 -F {_QUICK_DEPTH} -T {self._seconds}",
            f"scorr; dc2; print_stats; pdr -T {self._seconds}",
        ]
        for engine in (*proof * for_all_time, f"bmc3 -v -F {DEEPEST} -T {ceil(self._seconds / 4)}"):
            said = self._abc(f"{engine}; write_cex -a trace.aiw")
            if fault := re.search(r"Output +(\d+) .*was asserted in frame +(\d+)", said):
                self._draw_trace()
                return Verdict(names[int(fault[1])], int(fault[2]))
            if _PROVED.search(said):
                return Verdict(None, None)
            depth = len(re.findall(r"^ *\d+ \+ :", said, re.MULTILINE))
        return Verdict(None, depth)

    def unreached(self, outputs: Sequence[str]) -> list[str]:
        """Those of ``outputs`` that a bounded search could not make 1."""
        names = self._extract(outputs)
        said = self._abc(f"bmc3 -a -F {DEEPEST} -T {max(self._seconds, 60)}")
        reached = {names[int(number)] for number in re.findall(r"Output +(\d+) .*was asserted", said)}
        return [name for name in outputs if name not in reached]

    def _extract(self, outputs: Sequence[str]) -> list[str]:
        """Write the logic behind ``outputs`` as an and-inverter graph; return them in its order."""
        others = [f"w:{pin.name}" for pin in self._monitor.pins if pin.is_output and pin.name not in outputs]
        self._run_yosys(
            f"read_rtlil whole.il; {'delete -output ' + ' '.join(others) if others else ''}",
            "opt_clean; techmap; opt_expr; opt_clean; dffunmap; aigmap; opt_clean",
            "write_aiger -zinit -L -map model.map model.aig",
        )
        return [pin.name for pin in self._monitor.pins if pin.name in outputs]

    def _draw_trace(self) -> None:
        """ABC's trace starts with the registers that it kept; Yosys wants a 0 for each that it wrote."""
        registers = int((self._folder / "model.aig").read_bytes().split(maxsplit=4)[3])
        _, _, inputs = (self._folder / "trace.aiw").read_text().partition("\n")
        (self._folder / "trace.aiw").write_text(f"{'0' * registers}\n{inputs}")
        clock = self._monitor.clocks[0].name
        self._run_yosys(
            f"read_rtlil whole.il; sim -r trace.aiw -map model.map -clock {clock} -vcd {TRACE_FILE}"
        )

    def _run_yosys(self, *lines: str) -> None:
        (self._folder / "step.ys").write_text("\n".join(lines))
        process.run([self._yosys, "-q", "step.ys"], cwd=self._folder)

    def _abc(self, commands: str) -> str:
        abc = self._yosys.with_name("yosys-abc")
        return process.run(
            [abc, "-c", f"read_aiger model.aig; strash; dc2; {commands}"], cwd=self._folder
        ).stdout
