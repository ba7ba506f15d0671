"""What a kind of design brings to be tested and measured. Each ``tb/<folder>`` has one, as ``HARNESS``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..eda.bitparallel.build import Signals
from ..eda.bitparallel.layout import Layout as LaneLayout
from ..eda.verilog import Export
from ..models.schedules import Schedule
from ..rtl.design import Design
from ..rtl.part import Part
from ..rtl.top import Top
from .coverage.plan import Plan
from .formal.proof import Proof
from .network import Network

View = Callable[[Any], Top]
"""A function of the design that gives a top to simulate in place of its own."""


def default_prefixes(design: Design) -> View | None:
    """The view for a bench that spells out the names of pins, if the user has changed any."""
    return _under_default_prefixes if design.prefixes() else None


def _under_default_prefixes(design: Design) -> Top:
    part = Part(design)
    ports = [port if port.replaces is None else port.renamed(port.replaces) for port in part.top.ports]
    return Top(part, ports, part.top.clocks)


@dataclass(frozen=True)
class Bench:
    """A module of cocotb tests. They read the design, the pins and the ``options`` from ``job.current()``."""

    module: str
    options: Mapping[str, Any] = field(default_factory=dict)
    view: View | None = None
    name: str = ""
    """Tells it from the design's other benches, if it has several."""


@dataclass(frozen=True)
class Lanes:
    """What the bit-parallel engine needs to run a design in place of Verilator."""

    signals: Signals
    taps: Callable[[Export, LaneLayout], Mapping[str, Sequence[int]]]
    """Gives the settings with which the DUT adapter finds its signals."""


@dataclass(frozen=True)
class Fabric:
    """A DUT adapter: the C++ between the compiled driver and a design's pins. See ``native/fabric.h``."""

    sources: Sequence[Path]
    """Its ``.cpp`` files, and the headers of its own."""
    grid: Sequence[int]
    """The sources of traffic along each dimension, x first."""
    destinations: int
    replay: Bench
    """One test, which offers ``job.current().packets`` as the driver would, and saves the trips."""
    settings: Mapping[str, int | Sequence[int]] = field(default_factory=dict)
    view: View | None = None
    barred: Sequence[tuple[int, int]] = ()
    """Each source and destination that the design does not join. A pattern's packets go elsewhere."""
    quiet_cycles: int = 0
    """Cycles that slow wires may add to the wait for a flit, before it is taken for a deadlock."""
    classes: int = 1
    """The message classes that the design keeps apart. With one, a packet's class only labels its results."""
    port_per_class: bool = False
    """Whether each source has a port for each class, and so a queue for each."""
    notes: Sequence[str] = ()
    """What whoever reads a measurement must know of how it was made."""
    lanes: Lanes | None = None
    second: Design | None = None
    """A design that is compiled too, of which the DUT adapter makes many copies with ``new_Vpart``."""
    is_random: bool = False
    """Whether it draws on the seed itself, as for bit errors."""


@dataclass(frozen=True)
class Layout:
    """How a replay shows a design whose DUT adapter can record it."""

    ports: int
    """On the side that has more."""
    shape: Callable[[], Mapping[str, object]]
    """Gives what the player's ``layouts.js`` needs to place the buffers."""
    description: str
    marks_blocking: bool = False
    """Whether to mark head-of-line blocking."""
    may_deadlock: bool = False
    usual_cycles: int = 400
    """How many a replay shows, unless it is told or the ports are many."""


@dataclass(frozen=True)
class Harness:
    examples: Sequence[str]
    """The designs of the default regression."""
    benches: Callable[[Any], Sequence[Bench]]
    fabric: Callable[[Any, Any], Fabric]
    """Given the design and the ``Traffic``. It refuses traffic that the design cannot carry."""
    proofs: Callable[[Any], Sequence[Proof]] = field(default=lambda design: ())
    plan: Callable[[Any], type[Plan] | None] = field(default=lambda design: None)
    """The test plan, whose bins are the design's functional coverage."""
    mutation_subjects: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, the keys of a few small and unlike designs for mutation testing. By default, the examples."""
    mutates_parts: Callable[[Any], bool] = field(default=lambda design: True)
    """If not, the faults are all in the design's own module, and what it holds is left to its own kind."""
    layout: Callable[[Any], Layout | None] = field(default=lambda design: None)
    network: Callable[[Any], Network | None] = field(default=lambda design: None)
    """It gives the design bounds, a map of its links' loads, and packet traces."""
    self_test: View | None = None
    """The design with a tester around it, for a bitstream."""
    collective: Callable[[Any, str, int, Any], Schedule] | None = None
    """Given the design, a name, flits and the ``Traffic``: for a kind that runs collectives on real data."""

    def regression(self, design: Any) -> list[Bench]:
        """What ``sim`` runs: the benches, and the plan's directed tests on the hardware of the first."""
        benches, plan = self.benches(design), self.plan(design)
        corners = [replace(benches[0], module=plan.corners, name="corners")] if plan and plan.corners else []
        return [*benches, *corners]
