"""The AXI crossbar's area, clock and throughput, beside those of any peers: ``python -m bench.axi``."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from busloom.app.blocks.synth import synth
from busloom.base import BusloomError
from busloom.models.traffic import Packet, Traffic
from busloom.rtl import load_design
from busloom.rtl.axi.settings import PRESETS
from busloom.tb.measure import measure, trips

TABLES = ("axi4", "lite", "shapes")
ACCESSES = ("read", "write")
FAIR = 0.98
"""The smallest manager's share over the largest's, from which shares count as equal."""


def traffic(access: str, pattern: str, beats: int) -> Traffic:
    keys = {"access": access, "pattern": pattern, "packet_flits": beats}
    return Traffic.parse(keys | {"load": 1, "process": "periodic", "cycles": 10_000, "warmup": 500})


def added_cycles(design: Any, access: str) -> str:
    """Over a plain wire's one, for a lone single beat on each route in turn, twice."""
    routes = [(i, j) for i in range(len(design.managers)) for j in range(len(design.subordinates))]
    packets = [Packet(*routes[turn // 2], 1, 50 * turn) for turn in range(2 * len(routes))]
    added = [
        trip.delivered - trip.created - 1 for trip in trips(design, traffic(access, "uniform", 1), packets)
    ]
    return f"{min(added)} to {max(added)}" if min(added) < max(added) else str(added[0])


def rates(design: Any, pattern: str, beats: int) -> str:
    return " / ".join(f"{measure(design, traffic(each, pattern, beats)).accepted:.2f}" for each in ACCESSES)


def column(design: Any, seeds: int) -> Iterator[tuple[str, str]]:
    ecp5, xc7 = synth(design, "ecp5", clock=seeds > 0, seeds=max(seeds, 1)), synth(design, "xc7")
    yield "ECP5 LUT4 / xc7 LUTs / FFs", f"{ecp5.luts:,} / {xc7.luts:,} / {max(ecp5.ffs, xc7.ffs):,}"
    if ecp5.fmax_mhz:
        each = ", ".join(f"{timing.fmax_mhz:.0f}" for timing in ecp5.timings)
        yield f"ECP5 MHz, median of {seeds} seeds", f"{ecp5.fmax_mhz:.0f} ({each})"
    yield "Cycles added to a round trip", " / ".join(added_cycles(design, access) for access in ACCESSES)
    if not has_bursts(design):
        yield "To one subordinate", rates(design, "incast", 1)
        yield "To a random subordinate", rates(design, "uniform", 1)
        return
    yield "(a) single beats", rates(design, "straight", 1)
    yield "(b) 16-beat bursts", rates(design, "straight", 16)
    yield "(c) random 4-beat bursts", rates(design, "uniform", 4)
    shares = [measure(design, traffic(access, "incast", 4)).accepted_by_source for access in ACCESSES]
    verdict = "fair" if all(min(each) >= FAIR * max(each) for each in shares) else "unfair"
    yield (
        "(d) all on one subordinate, in total",
        " / ".join(f"{sum(each):.2f}" for each in shares) + f", {verdict}",
    )


def has_bursts(design: Any) -> bool:
    return all(manager.speaks.has_bursts for manager in design.managers)


def compare(designs: dict[str, Any], seeds: int) -> None:
    columns = [dict(column(design, seeds)) for design in designs.values()]
    print("| Read / write |", " | ".join(designs), "|")
    print("|---" * (len(designs) + 1) + "|")
    for title in columns[-1]:
        print(f"| {title} |", " | ".join(each.get(title, "") for each in columns), "|")
    print()


def verilog_axi(checkout: Path) -> dict[str, Any]:
    """Its crossbars, with the ports and the windows of our examples, and otherwise their defaults."""
    found = {}
    for top, example, infix in (
        ("axi_crossbar", "axi_4x4", "axi"),
        ("axil_interconnect", "axi_lite", "axil"),
        ("axil_crossbar", "axi_lite", "axil"),
    ):
        ours: Any = load_design(example)
        window_bits = [f"{end.size.bit_length() - 1:08x}" for end in ours.subordinates]
        parameters = {"S_COUNT": len(ours.managers), "M_COUNT": len(ours.subordinates)}
        parameters |= {"M_ADDR_WIDTH": f"{32 * len(window_bits)}'h{'_'.join(window_bits)}"}
        parameters |= {"S_ID_WIDTH": ours.id_width} if has_bursts(ours) else {}
        names = ["priority_encoder", "arbiter", top]
        if top.endswith("crossbar"):
            names += [f"{top}_addr", f"{top}_rd", f"{top}_wr", f"{infix}_register_rd", f"{infix}_register_wr"]
        external = {"top": top, "files": [str(checkout / "rtl" / f"{name}.v") for name in names]}
        external |= {"manager_prefix": f"s_{infix}", "subordinate_prefix": f"m_{infix}"}
        found[f"`{top}`"] = load_design(example, {"external": external | {"parameters": parameters}})
    return found


def shapes() -> Iterator[tuple[str, list[Any], list[Any]]]:
    """A title, the managers and the subordinates of each design whose paths carry less than AXI4."""
    axi4, lite, apb = ({"protocol": name} for name in ("axi4", "axi4-lite", "apb"))
    yield "AXI4-Lite to 16 AXI4-Lite", [lite], [lite] * 16
    yield "2 AXI4-Lite to 4 AXI4-Lite", [lite] * 2, [lite] * 4
    yield "4 AXI4-Lite to 4 AXI4-Lite", [lite] * 4, [lite] * 4
    yield "AXI4-Lite to 4 APB", [lite], [apb] * 4
    yield "APB to 4 APB", [apb], [apb] * 4
    yield "AXI4-Lite to 4 AXI4", [lite], [axi4] * 4
    yield "AXI4-Lite to 4 Wishbone", [lite], [{"protocol": "wishbone"}] * 4
    adapted = [lite | {"clock": "slow"}, lite | {"data_width": 64}, lite | {"timeout": 256}, lite]
    yield "AXI4-Lite to 4 AXI4-Lite: a clock, a width, a timeout", [lite], adapted
    yield "AXI4 to 4 AXI4-Lite", [axi4], [lite] * 4
    yield "AXI4 to an AXI4 and 8 AXI4-Lite", [axi4], [axi4] + [lite] * 8
    yield "2 AXI4 to an AXI4 and 2 AXI4-Lite", [axi4] * 2, [axi4, lite, lite]
    small = [lite | {"name": f"small{j}", "base": 0x1000 + 16 * j, "size": 16} for j in range(2)]
    yield "The same, with AXI4-Lite windows of 16 bytes", [axi4] * 2, [axi4, *small]
    yield "The same, with those two behind a nested crossbar", [axi4] * 2, [axi4, {"subordinates": small}]


def areas() -> None:
    print("| Ports | xc7 LUTs | FFs |\n|---|---|---|")
    for title, managers, subordinates in shapes():
        windows = [{"name": f"p{j}", "base": j << 12, "size": 4096} | s for j, s in enumerate(subordinates)]
        size = synth(load_design("axi_lite").replace(managers=managers, subordinates=windows), "xc7")
        print(f"| {title} | {size.luts:,} | {size.ffs:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peer_help = "a checkout of verilog-axi, or a design file with an [external] table"
    parser.add_argument("--peer", type=Path, action="append", default=[], help=peer_help)
    parser.add_argument("--seeds", type=int, default=3, help="of placing and routing; 0 leaves the clock out")
    parser.add_argument("--table", choices=TABLES, action="append", help="print only this one")
    arguments = parser.parse_args()
    tables = arguments.table or TABLES

    peers = {}
    for path in arguments.peer:
        peers |= verilog_axi(path.absolute()) if path.is_dir() else {path.stem: load_design(path)}
    if "axi4" in tables:
        ours = {f'`optimize = "{goal}"`': load_design("axi_4x4", {"optimize": goal}) for goal in PRESETS}
        compare({name: each for name, each in peers.items() if has_bursts(each)} | ours, arguments.seeds)
    if "lite" in tables:
        theirs = {name: each for name, each in peers.items() if not has_bursts(each)}
        compare(theirs | {"busloom": load_design("axi_lite")}, arguments.seeds)
    if "shapes" in tables:
        areas()


if __name__ == "__main__":
    try:
        main()
    except BusloomError as error:
        sys.exit(f"bench.axi: {error}")
