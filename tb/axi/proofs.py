"""What is proved of an AXI4 crossbar. Of the adapters, only the register slices."""

from functools import partial

from amaranth import Cat, Value

from ...rtl.axi.design import AxiDesign
from ...rtl.axi.slices import SkidBuffer, Stage
from ...rtl.common.select import named
from ..formal.axi import DECERR, AxiRules
from ..formal.blocks import passage_proof
from ..formal.monitor import Monitor, implies
from ..formal.order import check_soon
from ..harness import Proof
from .protocol import PAGE

SMALL = ((1, 2), (2, 1), (2, 2))
"""Managers and subordinates of the miniatures."""
_QUIET_CYCLES = 6


def proofs(design: AxiDesign) -> list[Proof]:
    if design.external:
        return []
    found = [passage_proof("stage", lambda: Stage(1), 1), passage_proof("slice", lambda: SkidBuffer(1), 2)]
    for managers, subordinates in SMALL:
        kept = design.model_dump(
            include={"name", "target", "optimize", "arbiter", "max_open", "max_targets", "id_buckets"}
        )
        small = AxiDesign.parse(
            kept
            | {"managers": managers, "weights": (design.weights * 2)[:managers]}
            | {
                "subordinates": [
                    {"name": f"ram{j}", "base": j * PAGE, "size": PAGE} for j in range(subordinates)
                ]
            }
            | {
                "addr_width": 14,
                "data_width": 8,
                "id_width": 1,
                "queue_depth": min(design.tuning.queue_depth, 2),
            }
        )
        name = f"miniature_{managers}x{subordinates}"
        found.append(Proof(name, partial(_properties, small), small.top, ["wdata", "rdata"], converges=False))
    return found


def _properties(design: AxiDesign, monitor: Monitor) -> None:
    ports = design.port_map()
    most_open = 3 if len(ports.managers) == 1 else 2

    def mapped(address: Value) -> Value:
        return address < len(ports.subordinates) * PAGE

    eager: list[Value] = []
    waiting: list[Value] = []
    moves: list[Value] = []
    for end in ports.managers:
        port = monitor.ports[end.prefix]
        rules = AxiRules(
            monitor,
            port,
            manager=monitor.assume,
            subordinate=monitor.check,
            capacity=most_open,
            mapped=mapped,
        )
        gives_data = implies(rules.lacks_data | (port.awvalid & ~rules.lacks_address), port.wvalid)
        gives_address = implies(rules.lacks_address | (port.wvalid & ~rules.lacks_data), port.awvalid)
        eager.append(port.rready & port.bready & gives_data & gives_address)
        waiting += [port.arvalid, port.awvalid, rules.owes_read, rules.owes_write, rules.lacks_data]
        moves.append(rules.moves)
        monitor.cover(f"{end.prefix}_reads_a_burst", rules.fires("r") & ~port.rlast & port.rdata[0])
        monitor.cover(f"{end.prefix}_writes", rules.fires("b") & (port.bresp == 0))
        monitor.cover(f"{end.prefix}_is_refused", rules.fires("b") & (port.bresp == DECERR))
    for end in ports.subordinates:
        port, capacity = monitor.ports[end.prefix], most_open * len(ports.managers)
        rules = AxiRules(
            monitor,
            port,
            manager=monitor.check,
            subordinate=monitor.assume,
            capacity=capacity,
            mapped=lambda _: 1,
        )
        for valid, address, channel in ((port.arvalid, port.araddr, "ar"), (port.awvalid, port.awaddr, "aw")):
            inside = (address >= end.base) & (address < end.base + end.size)
            monitor.check(f"{end.prefix}_{channel}_is_routed_by_address", implies(valid, inside))
        # The least helpful subordinate that AXI4 allows takes an address only with its data, and the reverse.
        takes_address = implies(port.wvalid | rules.lacks_address, port.awready)
        takes_data = implies(port.awvalid | rules.lacks_data, port.wready)
        answers = implies(rules.owes_read, port.rvalid) & implies(rules.owes_write, port.bvalid)
        eager.append(port.arready & takes_address & takes_data & answers)
        moves.append(rules.moves)

    stuck = named(monitor.m, "stuck", Cat(eager).all() & Cat(waiting).any() & ~Cat(moves).any())
    check_soon(monitor, "deadlock", waiting=stuck, cycles=_QUIET_CYCLES)
