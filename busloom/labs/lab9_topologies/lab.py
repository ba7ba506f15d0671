"""Lab 9: a mesh, a flattened butterfly and a fat tree at equal area."""

from collections.abc import Callable
from functools import cache
from typing import Any

from busloom.app import measure
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work
from busloom.labs.networks import mesh
from busloom.models import Measurement
from busloom.rtl.noc import MeshDesign

from .area import area, radices
from .drawn import NODES, Drawn
from .predictions import predicts_area, predicts_bounds

FILES = ("mesh.toml", "butterfly.toml", "tree.toml")
TOPOLOGIES = ("mesh", "flattened_butterfly", "fat_tree")
SHAPE_KEYS = ("topology", "columns", "rows", "concentration", "arity", "levels")
LEAST_SHARE = 0.92
"""Of the budget, that each network of step 3 uses."""
MOST_PORTS, MOST_CHANNELS, MOST_DEPTH = 10, 4, 16
HALF_MARKS_SHARE = 0.85


def _within_budget(work: Work[Drawn], file: str, design: MeshDesign) -> float:
    """The share of the budget that it uses."""
    if design.virtual_channels > MOST_CHANNELS or design.buffer_depth > MOST_DEPTH:
        raise CheckError(f"{file}: use at most {MOST_CHANNELS} VCs, of at most {MOST_DEPTH} flits each")
    size, budget = area(design, work.drawn.prices), work.drawn.budget
    if size > budget:
        raise CheckError(f"{file} is over the budget of {budget:,}; make it narrower, or its buffers smaller")
    return size / budget


@cache
def _equal_networks(work: Work[Drawn]) -> list[MeshDesign]:
    designs = [mesh(work.choices(file, ("data_width", "buffer_depth"))) for file in FILES]
    for file, design in zip(FILES, designs, strict=True):
        if design.buffer_depth < 4:
            raise CheckError(f"{file}: a VC of under 4 flits cannot fill a link; make buffer_depth 4 or more")
        if _within_budget(work, file, design) < LEAST_SHARE:
            raise CheckError(f"{file} uses under {LEAST_SHARE:.0%} of the budget; make it wider or deeper")
    return designs


def _flits(design: MeshDesign, packet_bytes: int) -> int:
    return -(-packet_bytes * 8 // design.data_width)


def _point(design: MeshDesign, packet_bytes: int, load: float, **traffic: Any) -> Measurement:
    """The handout's run, with its seed: an overloaded tree's throughput varies too much for another.

    A width changes only the flits in a packet. So all are run at one width, and a class shares the builds.
    """
    narrow, flits = design.replace(data_width=8), _flits(design, packet_bytes)
    return measure(narrow, load, packet_flits=flits, **traffic).points[0]


def _bytes_a_cycle(design: MeshDesign, packet_bytes: int, **traffic: Any) -> float:
    accepted = _point(design, packet_bytes, 1, **traffic).accepted
    return NODES * accepted * packet_bytes / _flits(design, packet_bytes)


def _most_bytes(work: Work[Drawn]) -> float:
    """The question has the name of the traffic."""
    traffic = {"flows": work.given("shift.csv")} if work.task == "shift" else {"pattern": work.task}
    return max(_bytes_a_cycle(each, work.drawn.packet_bytes, **traffic) for each in _equal_networks(work))


def _least_latency(work: Work[Drawn]) -> float:
    size = work.drawn.packet_bytes
    loads = [
        (each, min(1, work.drawn.light_bytes * _flits(each, size) / size)) for each in _equal_networks(work)
    ]
    return min(_point(design, size, load).latency_mean or 0 for design, load in loads)


def _meets_target(work: Work[Drawn]) -> None:
    design = mesh(
        work.choices("design.toml", (*SHAPE_KEYS, "data_width", "virtual_channels", "buffer_depth"))
    )
    if design.topology not in TOPOLOGIES:
        raise CheckError(f"design.toml: the topology is to be one of: {', '.join(TOPOLOGIES)}")
    if design.stream_ports != NODES:
        raise CheckError(f"design.toml has {design.stream_ports} nodes; give it {NODES}")
    if (ports := max(radices(design))) > MOST_PORTS:
        raise CheckError(f"design.toml has a router of {ports} ports; the clock allows {MOST_PORTS}")
    _within_budget(work, "design.toml", design)
    carried = _bytes_a_cycle(design, work.drawn.application_bytes, flows=work.given("application.csv"))
    if carried < (target := work.drawn.target):
        problem = f"it carries {carried:,.1f} bytes a cycle, and the target is {target:,}"
        raise Partial(0.5 * (carried >= HALF_MARKS_SHARE * target), problem)


def _by_hand(drawn: Drawn) -> list[Number]:
    (columns, rows), (side, concentration) = drawn.mesh_size, drawn.butterfly_size
    (arity, levels), width = drawn.tree_size, drawn.link_bytes

    def question(name: str, title: str, right: float, unit: str) -> Number:
        return Number(name, 4, f"Step 1: {title}", lambda _: right, relative=0.003, unit=unit)

    along_a_line = [sum(abs(a - b) for a in range(k) for b in range(k)) / k**2 for k in (columns, rows)]
    climbs = sum(1 - arity ** (level - levels) for level in range(1, levels))
    return [
        question("mesh_hops", f"the mean hops in a mesh of {columns}×{rows}", sum(along_a_line), "links"),
        question(
            "mesh_bound", "the most that each of its nodes can send", 4 * width / columns, "bytes/cycle"
        ),
        question(
            "butterfly_bisection",
            f"the bisection bandwidth, one way, of a flattened butterfly of {side}×{side} routers",
            width * side**3 / 4,
            "bytes/cycle",
        ),
        question(
            "butterfly_bound",
            f"the most that each node can send, with {concentration} on each of its routers",
            width * side / concentration,
            "bytes/cycle",
        ),
        question("tree_hops", f"the mean hops in a {arity}-ary {levels}-tree", 2 * climbs, "links"),
    ]


def tasks(drawn: Drawn) -> list[Task | Question]:
    def measured(name: str, marks: int, title: str, figure: Callable[[Work], float], unit: str) -> Number:
        return Number(
            name, marks, f"Step 4: {title}", figure, relative=0.025, unit=unit, needs=["equal_area"]
        )

    light = f"the least mean latency of the three, at {drawn.light_bytes} bytes a cycle from each node"
    return [
        *_by_hand(drawn),
        Task("mean_hops", 8, "Step 2: the mean hops of any flows", predicts_bounds),
        Task("channel_load", 12, "Step 2: the load on the busiest channel", predicts_bounds),
        Task("area", 10, "Step 3: the area of any network, at your prices", predicts_area),
        Task("equal_area", 10, f"Step 3: three networks with an area of {drawn.budget:,}", _equal_networks),
        *(
            measured(
                name,
                4,
                f"the most that any of the three carries of {name} traffic",
                _most_bytes,
                "bytes/cycle",
            )
            for name in ("uniform", "shift", "bitcomp")
        ),
        measured("latency", 3, light, _least_latency, "cycles"),
        Task("design", 25, f"Step 5: your network carries {drawn.target:,} bytes a cycle", _meets_target),
    ]


LAB = Lab(tasks, Drawn, tools=["c++", "yosys"])
