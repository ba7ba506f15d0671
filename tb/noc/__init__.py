"""A network on chip has the bench for streams, and a fabric that steps many copies of one router."""

from pathlib import Path

from ...models.traffic import Traffic
from ...rtl.noc import MeshDesign
from ...rtl.noc.topology import DIRECTIONS
from ..harness import Bench, Fabric, Harness
from ..stream import ENDPOINTS_HEADER, stream_bench
from .tile import stepped_router

_HERE = Path(__file__).parent


def _benches(design: MeshDesign) -> list[Bench]:
    return [stream_bench(ordered=design.ordered)]


def _fabric(design: MeshDesign, traffic: Traffic) -> Fabric:
    config, grid = design.router_config(), design.grid
    nodes = range(grid.nodes)
    neighbours = [grid.neighbour(node, side) for node in nodes for side in DIRECTIONS]
    shifts = range(0, config.identity_layout.size, 32)
    return Fabric(
        sources=[_HERE / "fabric.cpp", _HERE / "tracer.h", ENDPOINTS_HEADER],
        grid=[grid.columns, grid.rows] if grid.rows > 1 else [grid.columns],
        destinations=grid.nodes,
        replay=stream_bench(ordered=design.ordered, module="replay"),
        settings={
            "ordered": design.ordered,
            "interleaves": False,
            "neighbours": [-1 if node is None else node for node in neighbours],
            "identities": [
                bits >> low & 0xFFFF_FFFF for bits in map(config.identity, nodes) for low in shifts
            ],
            "cargo_width": config.cargo.size,
            "node_width": config.node_width,
        },
        view=stepped_router,
    )


HARNESS = Harness(examples=["mesh_4x4", "torus_3x3"], benches=_benches, fabric=_fabric)
