"""Each student's sizes, prices, budget and application."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import add, xor
from typing import Any, NamedTuple

from busloom.labs import draw
from busloom.rtl.noc import MeshDesign

from .area import HEADER_BITS, Prices, area, widest

NODES = 64


def _grid(columns: int, rows: int, concentration: int, topology: str = "mesh") -> dict[str, Any]:
    return {"topology": topology, "columns": columns, "rows": rows, "concentration": concentration}


_MESH, _BUTTERFLY = _grid(8, 8, 1), _grid(4, 4, 4, "flattened_butterfly")
_TREE = {"topology": "fat_tree", "arity": 4, "levels": 3}


class Application(NamedTuple):
    """Each node sends in equal shares to those that ``combine`` makes of its number and each of ``steps``."""

    story: str
    combine: Callable[[int, int], int]
    steps: tuple[int, ...]
    reference: Mapping[str, Any]
    """The best shape that was found for it, with one VC of 4 flits."""
    accepted: float
    """The least that the reference was measured to accept at load 1, with packets of 6 to 9 flits."""


APPLICATIONS = [
    Application("an exchange between pairs of rows", xor, (8,), _MESH, 0.975),
    Application("a wavefront", add, (1, 8), _grid(4, 8, 2), 0.65),
    Application("a stencil", add, (1, -1, 8, -8), _grid(2, 8, 4), 0.305),
    Application("a pipeline of four stages", add, (16,), _grid(8, 4, 2), 0.5),
    Application("all the stages of an FFT", xor, (1, 2, 4, 8, 16, 32), _grid(4, 4, 4), 0.4),
    Application("the last three stages of an FFT", xor, (8, 16, 32), _BUTTERFLY, 0.475),
    Application(
        "a cache whose banks are spread over the chip", xor, tuple(range(4, 64, 4)), _BUTTERFLY, 0.39
    ),
    Application("all-to-all within teams of four", xor, (4, 8, 12), _grid(2, 8, 4), 0.28),
    Application("an exchange between the quarters of the chip", xor, (48,), _TREE, 0.975),
    Application("mirroring an image", xor, (56,), _TREE, 0.975),
]
_MARGIN = 0.97


def _tenths(least: int, most: int) -> list[float]:
    return [number / 10 for number in range(least, most + 1)]


@dataclass(frozen=True)
class Drawn:
    # The networks of step 1, which are never built.
    link_bytes: int = draw(64, range(9, 41))
    mesh_size: tuple[int, int] = draw((4, 3), [(x, y) for x in range(8, 25, 2) for y in range(4, x + 1)])
    butterfly_size: tuple[int, int] = draw((2, 3), [(k, k + n) for k in (4, 6, 8, 10) for n in range(1, 9)])
    """Its side, and its concentration."""
    tree_size: tuple[int, int] = draw((4, 2), [(k, n) for k in range(2, 10) for n in range(3, 7)])
    """Its arity, and its levels."""

    buffer_price: float = draw(4, _tenths(30, 50))
    crosspoint_price: float = draw(1, _tenths(10, 15))
    wire_price: float = draw(1, _tenths(20, 50))
    mesh_bits: int = draw(448, range(150, 301))
    """The budget is the area of an 8×8 mesh of about this width."""
    packet_bytes: int = draw(512, range(224, 513, 8))
    light_bytes: float = draw(4, _tenths(15, 30))
    """What each node offers in a cycle while its latency is measured."""
    application_number: int = draw(4, range(len(APPLICATIONS)))
    reference_flits: int = draw(6, range(6, 10))

    @property
    def prices(self) -> Prices:
        return Prices(self.buffer_price, self.crosspoint_price, self.wire_price)

    @cached_property
    def budget(self) -> int:
        narrowest = MeshDesign(name="mesh", data_width=8, virtual_channels=2, buffer_depth=4, **_MESH)
        each_bit = area(narrowest, self.prices) / (8 + HEADER_BITS)
        return round(round(each_bit * (self.mesh_bits + HEADER_BITS)), -4)

    @property
    def application(self) -> Application:
        return APPLICATIONS[self.application_number]

    @property
    def flows(self) -> list[tuple[int, int, float]]:
        _, combine, steps, *_ = self.application
        rate = 10_000 // len(steps) / 10_000
        return [(node, combine(node, step) % NODES, rate) for node in range(NODES) for step in steps]

    @cached_property
    def application_bytes(self) -> int:
        """Of a packet. It all but fills the flits of the widest reference that the budget allows."""
        keys = {"name": "reference", "virtual_channels": 1, "buffer_depth": 4, **self.application.reference}
        return widest(MeshDesign(**keys), self.prices, self.budget) * self.reference_flits // 8 * 8

    @property
    def target(self) -> int:
        """Bytes a cycle, from all nodes together."""
        return int(
            _MARGIN * NODES * self.application.accepted * self.application_bytes / self.reference_flits
        )
