"""Steps 2 and 3: the student's model, against networks and flows that are drawn anew for each check."""

from collections.abc import Iterator
from math import isclose
from typing import Any

from busloom.labs import CheckError, Work, number_from
from busloom.models.traffic import Traffic
from busloom.rtl.noc import MeshDesign
from busloom.tb.noc.bounds import bounds

from .area import area
from .drawn import Drawn

_TOLERANCE = 0.001


def _networks(work: Work) -> Iterator[tuple[dict[str, Any], MeshDesign]]:
    """Four of each topology, as the student's functions are given them and as designs."""
    rng = work.rng
    grids = [
        {"topology": topology, "columns": columns, "rows": rows, "concentration": concentration}
        for topology in ("mesh", "flattened_butterfly")
        for concentration in (1, 2, 3, 4)
        for columns, rows in [rng.sample(range(2, 6), 2)]
    ]
    sizes = [(rng.randint(2, 6), 2), (2, rng.randint(3, 5)), (3, 3), (4, 3)]
    for shape in grids + [{"topology": "fat_tree", "arity": k, "levels": n} for k, n in sizes]:
        buffers = {"virtual_channels": rng.randint(1, 4), "buffer_depth": rng.randint(2, 16)}
        keys: dict[str, Any] = shape | buffers | {"data_width": 8 * rng.randint(1, 64)}
        yield keys, MeshDesign(name="network", ordered=False, **keys)


def _flows(work: Work, nodes: int) -> Iterator[list[tuple[int, int, float]]]:
    """From one source, to one destination, between any few, and from every node."""
    rng, every = work.rng, range(nodes)
    one, some = rng.choice(every), rng.sample(every, 3)
    for ends in (
        [(one, other) for other in some],
        [(other, one) for other in some],
        [(source, rng.choice(every)) for source in rng.sample([*every] * 2, 8)],
        list(zip(every, rng.sample(every, nodes), strict=True)),
    ):
        yield [(source, dest, rng.randint(10, 30) / 100) for source, dest in ends]


def _require(call: str, answer: Any, right: float) -> None:
    if not isclose(given := number_from(answer, call), right, rel_tol=_TOLERANCE, abs_tol=1e-9):
        raise CheckError(f"{call} gives {given:.6g}, and it should be {right:.6g}")


def predicts_bounds(work: Work) -> None:
    """The task has the name of the function. Cases with few flows come first, being easier to follow."""
    predict = work.function("model.py", work.task)
    cases = [(*each, flows) for each in _networks(work) for flows in _flows(work, each[1].stream_ports)]
    for keys, design, flows in sorted(cases, key=lambda case: len(case[2])):
        traffic = Traffic.parse({"load": 1, "flows": flows})
        found = bounds(design, traffic)
        right = found.mean_links if work.task == "mean_hops" else traffic.listed_load / found.channel_load
        _require(f"{work.task}({keys}, {flows})", predict(keys, flows), right)


def predicts_area(work: Work[Drawn]) -> None:
    predict = work.function("model.py", "area")
    for keys, design in _networks(work):
        _require(f"area({keys})", predict(keys), area(design, work.drawn.prices))
