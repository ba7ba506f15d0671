"""What a task is given: the student's files, the lab's own copies, what was drawn and simulators."""

import random
import re
import tempfile
from collections.abc import Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from amaranth import ClockDomain, Module, Signal
from amaranth.hdl import Fragment
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from ...base.errors import CheckError
from ...base.files import read_text, read_toml
from ...base.schema import normal_key
from ...eda.verilog import Export, ExportedPort, Reader
from ...rtl.top import SIGNALS, Clock, Port
from ...tb.waves import save_views
from .catalogue import MAX_BYTES
from .functions import Function

_PERIOD_FS = 10_000_000

_BORROWED = re.compile(r"^\s*(from|import) +busloom\.rtl\.(common|crossbar|serdes)", re.MULTILINE)

Bench = Callable[[Any], Coroutine[Any, Any, None]]
Drawn = TypeVar("Drawn")


@dataclass(frozen=True)
class Work(Generic[Drawn]):
    """One submission under one seed. It is equal from task to task, so helpers can ``functools.cache`` it."""

    folder: Path
    seed: int
    drawn: Drawn = field(compare=False)
    """This student's values."""
    task: str = field(compare=False)
    waves: Path = field(compare=False)
    """Where this task's waveform goes. Its folder is locked: a command's ``output`` goes in ``scratch``."""
    _starter: Path
    _lab: Path
    _seconds: float

    @cached_property
    def rng(self) -> random.Random:
        """Seeded by the run and the task, for cases that a student cannot know beforehand."""
        return random.Random(f"{self.seed} {self.task}")

    @cached_property
    def scratch(self) -> Path:
        """An empty folder, within the grader's own, which is removed when it ends."""
        return Path(tempfile.mkdtemp(dir=Path.cwd()))

    def given(self, name: str) -> Path:
        """A file of the starter as it was drawn for this student, who cannot have changed this copy."""
        return self._starter / name

    def file(self, name: str) -> Path:
        """A file that the student was to write or change."""
        if not (self.folder / name).is_file():
            raise CheckError(f"{name} is missing")
        if not self._is_changed(name):
            raise CheckError(f"{name} is still the starter")
        return self.folder / name

    def plugin(self, stem: str) -> str:
        """The one file of this name, in Amaranth or Verilog, that the student has worked on."""
        names = [f"{stem}{suffix}" for suffix in (".py", ".v", ".sv")]
        changed = [name for name in names if (self.folder / name).is_file() and self._is_changed(name)]
        if len(changed) > 1:
            raise CheckError(f"both {changed[0]} and {changed[1]} have been changed; delete one")
        if not changed:
            offered = [name for name in names if self.given(name).exists()] or names
            raise CheckError(f"no work yet in {' or '.join(offered)}")
        if _BORROWED.search(read_text(self.folder / changed[0], max_bytes=MAX_BYTES)):
            raise CheckError(f"{changed[0]} imports busloom's own hardware; write yours")
        return str(self.folder / changed[0])

    def choices(self, name: str, free: Collection[str]) -> Path:
        """A TOML file that differs from the starter's only in the dotted keys ``free``."""
        path = self.file(name)
        theirs, ours = (_flat(read_toml(each)) for each in (path, self.given(name)))
        for key in sorted((theirs.keys() | ours.keys()) - set(free)):
            if theirs.get(key) != ours.get(key):
                fix = f"put it back to {ours[key]!r}" if key in ours else "remove it"
                raise CheckError(f"{name}: {key} is not yours to choose; {fix}. Yours are: {', '.join(free)}")
        return path

    def function(self, file: str, name: str) -> Callable[..., Any]:
        """A function of the student's. It runs apart, where it cannot use busloom or start a program.

        It takes values of the standard library's types. Any sequence or set that it returns comes back as a
        tuple. Whatever goes wrong in it is reported with its file and line, as is an answer of ``None``.
        """
        return Function(self.file(file), name, self._seconds, hidden=self._lab)

    def simulate(self, block: Any, bench: Bench, *, reset: Signal | None = None) -> None:
        """Run ``bench`` on a component in Amaranth's simulator. The waveform's ``cycle`` counts from 0."""
        m = Module()
        domain: Any = ClockDomain("sync")
        cycle = Signal(32, reset_less=True)
        m.domains += domain
        m.submodules.block = block
        m.d.sync += cycle.eq(cycle + 1)
        if reset is not None:
            m.d.comb += domain.rst.eq(reset)
        ended = 0

        async def watched(ctx: Any) -> None:
            nonlocal ended
            try:
                await bench(ctx)
            except CheckError:
                ended = ctx.get(cycle)
                await ctx.tick()  # so that the waveform shows all of the cycle that failed
                raise

        simulator = Simulator(Fragment.get(m, Reader()))
        simulator.add_clock(_PERIOD_FS * 1e-15)
        simulator.add_testbench(watched)
        try:
            with simulator.write_vcd(str(self.waves)):
                simulator.run()
        finally:
            ports = [ExportedPort.of(Port("", SIGNALS, block, "clk"))]
            shown = Export("block", [], ports, [Clock("clk", "rst")])
            save_views(self.waves, shown, first=["cycle"], marker=ended * _PERIOD_FS or None)

    def simulate_after_reset(self, block: Any, bench: Bench) -> None:
        """Cycle 0 is a reset, from which Verilog takes its first state. ``bench`` starts in cycle 1."""
        reset = Signal(init=1)

        async def whole(ctx: Any) -> None:
            await ctx.tick()
            ctx.set(reset, 0)
            await bench(ctx)

        self.simulate(block, whole, reset=reset)

    def _is_changed(self, name: str) -> bool:
        """Saving it again with other line ends or spacing is no change."""
        if not self.given(name).exists():
            return True
        theirs, ours = (read_text(each / name, max_bytes=MAX_BYTES) for each in (self.folder, self._starter))
        return theirs.split() != ours.split()


class Probed(wiring.Component):
    """A test circuit whose ``pins`` are the signals that its waveform shows. The bench drives ``inputs``."""

    def __init__(self, m: Module, pins: Mapping[str, Any], inputs: Collection[str]) -> None:
        super().__init__({name: (In if name in inputs else Out)(len(pin)) for name, pin in pins.items()})
        for name, inner in pins.items():
            m.d.comb += inner.eq(getattr(self, name)) if name in inputs else getattr(self, name).eq(inner)
        self._module = m

    def elaborate(self, platform: object) -> Module:
        return self._module


def number_from(answer: Any, call: str) -> float:
    """What a student's function gave, as a number. ``call`` names it in the message if it is none."""
    try:
        return float(answer)
    except (TypeError, ValueError, OverflowError):
        raise CheckError(f"{call} gives {answer!r:.60}, which is not a number") from None


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in table.items():
        dotted = prefix + normal_key(key)
        flat |= _flat(value, f"{dotted}.") if isinstance(value, Mapping) else {dotted: value}
    return flat
