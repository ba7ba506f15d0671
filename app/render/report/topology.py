"""The drawing of a cluster's scale-out network. Its legend names and counts each kind of mark and line."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from ....models.cluster import networks
from ....models.cluster.networks import FatTree, Network, Topology
from ....models.cluster.networks.base import Mark
from .charts import Chart, Series

# Past this a drawing is a blur, so a smaller network of the same kind is drawn.
_MOST_CABLES = 2_500
_SMALL_NODES = {"fat_tree": 32, "dragonfly": 36, "dragonfly_plus": 40, "ring": 24}
_STEPS = 9


def drawing(topology: Topology) -> Chart:
    title = topology.description[0].upper() + topology.description[1:]
    if topology.cables > _MOST_CABLES:
        kind = topology.network.topology
        nodes = 16 if isinstance(topology, FatTree) and topology.tiers < 3 else _SMALL_NODES.get(kind, 64)
        small = Network(topology=kind, radix=8, rail_optimized=topology.network.rail_optimized)
        title = f"{topology.cables:,} cables are too many to draw, so this is a smaller network of the kind:"
        topology = networks.build(small, nodes, nics=2)
        title += f"\n{topology.description}"

    bundles: dict[str, Counter[frozenset[Mark]]] = defaultdict(Counter)
    roles: dict[str, set[Mark]] = defaultdict(set)
    for ends in topology.wiring():
        pair = [topology.mark(end) for end in ends]
        bundles[topology.cable_kind(*ends)][frozenset(pair)] += 1
        for mark in pair:
            roles[mark.role].add(mark)
    places = np.array([_place(mark) for marks in roles.values() for mark in marks])
    series = [_marks(role, sorted(marks)) for role, marks in roles.items()]
    series += [_cables(kind, pairs, places) for kind, pairs in bundles.items()]
    return Chart(title, "", "", series, "none")


def _place(mark: Mark) -> complex:
    return complex(mark.x, mark.y)


def _marks(role: str, marks: Collection[Mark]) -> Series:
    _, names, xs, ys = zip(*marks, strict=True)
    return Series(_counted(len(marks), role), xs, ys, "nodes" if role == "node" else "switches", names)


def _cables(kind: str, pairs: Counter[frozenset[Mark]], places: np.ndarray) -> Series:
    """One line for all the cables between two marks."""
    sizes = dict.fromkeys((min(pairs.values()), max(pairs.values())))
    label = f"{_counted(pairs.total(), 'cable')} {kind}, {' to '.join(map(str, sizes))} in each line"
    gap = complex(math.nan, math.nan)
    ends = np.sort([[_place(mark) for mark in pair] for pair in pairs])
    points = np.concatenate([[*_line(start, end, places), gap] for start, end in ends]).round(3)
    return Series(label, np.real(points).tolist(), np.imag(points).tolist(), "wires")


def _line(start: complex, end: complex, places: np.ndarray) -> np.ndarray:
    """Straight, unless it would then pass through a third mark, as one that wraps round a torus does."""
    along = (places - start) / (end - start)
    if not ((abs(along.imag) < 1e-6) & (abs(along.real - 0.5) < 0.499)).any():
        return np.array([start, end])
    share = np.linspace(0, 1, _STEPS)
    return start + (end - start) * (share + 0.3j * share * (1 - share))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
