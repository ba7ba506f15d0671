"""The network's figures beside BookSim's and beside other routers': ``python -m bench.noc``."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from busloom.app.blocks.synth import synth_rtl
from busloom.app.render.figures import logarithmic_y, new_figure, save
from busloom.eda.synth import FAMILIES, Rtl
from busloom.eda.verilog import export
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.tb.measure import measure
from busloom.tb.noc.bounds import bounds
from busloom.tb.noc.tile import router
from busloom.tb.saturation import find_saturation

from .booksim import Row, print_table, program, run_booksim
from .noc_reference import BOOKSIM_OVERLOADED, CURVES, LATENCY_LIMIT, SATURATION, TOPOLOGIES


def mesh(example: str = "mesh_8x8", /, **changes: Any) -> Any:
    return load_design(example, changes)


def network() -> Iterator[Row]:
    idle = measure(mesh(), Traffic(load=0.002, cycles=500_000))
    yield "Zero-load latency, uniform (cycles)", "17.5", f"{idle.latency_mean:.1f}"
    for title, peer, pattern, changes in (
        ("uniform", "0.38", "uniform", {}),
        ('uniform, `optimize = "throughput"`', "0.42", "uniform", {"optimize": "throughput"}),
        ("uniform, `ordered = true`", "", "uniform", {"ordered": True}),
        ('uniform, `routing = "adaptive"`', "0.34", "uniform", {"routing": "adaptive"}),
        ('transpose, `routing = "adaptive"`', "0.33", "transpose", {"routing": "adaptive"}),
        ('uniform, `topology = "torus"`', "0.51", "uniform", {"topology": "torus"}),
        ('transpose, `topology = "torus"`', "0.25", "transpose", {"topology": "torus"}),
    ):
        found = find_saturation(
            mesh(**changes), Traffic.parse({"load": 1, "pattern": pattern}), LATENCY_LIMIT
        )
        yield f"Saturation, {title}", peer, f"{found.load:.3f}"
    switch = measure(load_design("crossbar_8x8_voq"), Traffic(load=1, packet_flits=1, cycles=100_000))
    yield (
        "8×8 switch, virtual output queues, uniform single flits",
        "0.618 with FIFOs",
        f"{switch.accepted:.3f}",
    )


def area() -> Iterator[Row]:
    verilog = export(mesh(virtual_channels=2), router)
    rtl, clocks = Rtl([verilog.path], verilog.top), [clock.name for clock in verilog.clocks]
    xc7, ecp5 = synth_rtl(rtl, FAMILIES["xc7"], clocks, 0), synth_rtl(rtl, FAMILIES["ecp5"], clocks, 1)
    yield "One router, 2 VCs × 4: xc7 LUTs / FFs", "2,257 / 1,092", f"{xc7.luts:,} / {xc7.ffs:,}"
    yield "The same: ECP5 LUT4s, and clock", "3,205", f"{ecp5.luts:,}, {ecp5.fmax_mhz:.0f} MHz"


def topologies(booksim: Path | None) -> Iterator[Row]:
    for title, (example, keys, peer, changes) in TOPOLOGIES.items():
        if booksim:
            peer, _ = run_booksim(booksim, f"{BOOKSIM_OVERLOADED} {changes}", "Accepted flit rate average ?=")
        design, traffic = mesh(example, **keys), Traffic(load=1, cycles=4000)
        point = measure(design, traffic)
        spread = f"{min(point.accepted_by_source):.2f}, {max(point.accepted_by_source):.2f}"
        shares = measure(design, Traffic(load=1, pattern="incast")).accepted_by_source
        bound, least = bounds(design, traffic).channel_load, min(shares) / fmean(shares)
        yield title, f"{peer:.3f}", f"{point.accepted:.3f}", spread, f"{bound:.3f}", f"{least:.2f}"


def patterns() -> Iterator[Row]:
    for pattern, peers in SATURATION.items():
        traffic, cells = Traffic.parse({"load": 1, "pattern": pattern}), []
        for side, peer in peers.items():
            design = mesh(columns=side, rows=side)
            cells += [peer, find_saturation(design, traffic).load, bounds(design, traffic).channel_load]
        yield pattern, *(f"{cell:.3f}" for cell in cells)


def draw_curves(file: Path) -> None:
    figure = new_figure(10, 4.4)
    variants = {"uniform": {"optimize": "throughput"}, "transpose": {"routing": "adaptive"}}
    for axes, (pattern, curve) in zip(figure.subplots(1, 2, sharey=True), CURVES.items(), strict=True):
        axes.plot(*zip(*curve, strict=True), "s--", color="0.45", markersize=4, label="BookSim, XY")
        for changes in ({}, variants[pattern]):
            points = []
            for load in (*(n / 50 for n in range(1, 6)), *(n / 100 for n in range(11, 51))):
                points.append(measure(mesh(**changes), Traffic.parse({"load": load, "pattern": pattern})))
                if (points[-1].latency_mean or 0) > 100:
                    break
            label = f"busloom, {next(iter(changes.values()), 'XY')}"
            axes.plot(
                [p.offered for p in points], [p.latency_mean for p in points], "o-", markersize=3, label=label
            )
        axes.axhline(LATENCY_LIMIT, color="0.6", linestyle=":", label=f"{LATENCY_LIMIT} cycles")
        axes.set(title=f"8×8, {pattern}", xlabel="Offered load (flits a cycle for each node)", xlim=(0, 0.5))
        logarithmic_y(axes)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    figure.axes[0].set_ylabel("Mean packet latency (cycles)")
    save(figure, file)


def main() -> None:
    parts = ("network", "area", "topologies", "patterns")
    parser = argparse.ArgumentParser(prog="python -m bench.noc", description=__doc__)
    parser.add_argument("--booksim", type=program, help="a BookSim 2 binary, to run beside ours")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="the parts to run")
    parser.add_argument("--curves", type=Path, help="also draw our curves over BookSim's, in this picture")
    options = parser.parse_args()
    booksim = options.booksim

    tables = {"network": network(), "area": area()}
    if chosen := [rows for name, rows in tables.items() if name in options.only]:
        print_table(("", "BookSim or best peer", "busloom"), (row for rows in chosen for row in rows))
    if "topologies" in options.only:
        peer = "BookSim" if booksim else "BookSim, as recorded"
        headings = ("64 nodes, accepted at load 1", peer, "busloom", "Least and greatest source", "Bound")
        print_table((*headings, "All to one: least source, of an equal share"), topologies(booksim))
    if "patterns" in options.only:
        sides = [f"{side} {who}" for side in ("4×4", "8×8") for who in ("BookSim", "busloom", "bound")]
        print_table(("Pattern", *sides), patterns())
    if options.curves:
        draw_curves(options.curves)


if __name__ == "__main__":
    main()
