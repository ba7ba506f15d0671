"""A network on chip has the bench for streams, and a fabric that steps many copies of one router."""

from functools import partial
from pathlib import Path

from ...models.traffic import Traffic
from ...rtl.noc import MeshDesign
from ...rtl.noc.topology import DIRECTIONS
from ..axi import axi_bench, axi_fabric
from ..harness import Bench, Fabric, Harness
from ..native.driver import TracedFabric
from ..stream import ENDPOINTS_HEADER, stream_bench
from .crossings import explain_deadlock
from .tile import stepped_router

_HERE = Path(__file__).parent


def _benches(design: MeshDesign) -> list[Bench]:
    if not design.axi:
        return [stream_bench(ordered=design.ordered)]
    everyone = list(range(len(design.axi.subordinates)))
    overtakes = design.axi.id_width > 0 and min(design.axi.max_open, design.axi.id_buckets) > 1
    promises = {"max_open": design.axi.max_open, "unlimited": everyone, "apart": everyone * overtakes}
    # Routers share each link among their inputs, so a nearer manager gets more of a busy subordinate.
    return [axi_bench(promises | {"shares": False, "blanks_refusals": True})]


def _fabric(design: MeshDesign, traffic: Traffic) -> Fabric:
    if design.axi:
        return axi_fabric(design, traffic)
    config, grid = design.router_config(), design.grid
    nodes = range(grid.nodes)
    neighbours = [grid.neighbour(node, side) for node in nodes for side in DIRECTIONS]
    shifts = range(0, config.identity_layout.size, 32)
    return TracedFabric(
        sources=[_HERE / "fabric.cpp", _HERE / "tracer.h", ENDPOINTS_HEADER],
        grid=grid.shape,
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
        explain=partial(explain_deadlock, design),
    )


HARNESS = Harness(examples=["mesh_4x4", "torus_3x3", "mesh_axi"], benches=_benches, fabric=_fabric)
