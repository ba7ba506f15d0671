"""The pod's figures: its collectives against their bound and the cluster model, and what bit errors cost."""

import argparse
from pathlib import Path
from typing import NamedTuple

from busloom.app.render.figures import new_figure, save
from busloom.app.render.terminal import table_text
from busloom.app.render.views.parts import Table
from busloom.base.units import parse_size
from busloom.rtl.kinds import load_as
from busloom.rtl.pod import PodDesign
from busloom.tb.pod import timing
from busloom.tb.pod.collectives import measure_collective

from .parts import run_parts

COLLECTIVES = ("ring-allreduce", "switch-allreduce", "all-gather", "reduce-scatter", "all-to-all")
SIZES = [*(128 << 2 * n for n in range(7)), 16 << 20]
_TOPOLOGY_BYTES, _ERROR_BYTES = 512 << 10, 128 << 10


class Point(NamedTuple):
    size: int
    cycles: int
    predicted: float
    bound: float

    @property
    def error(self) -> float:
        return self.predicted / self.cycles - 1

    def cells(self) -> tuple[str, str, str]:
        return f"{self.cycles:,}", f"{self.bound / self.cycles:.1%}", f"{self.error:+.1%}"


def pod(options: argparse.Namespace, **keys: object) -> PodDesign:
    return load_as(PodDesign, options.design, keys, otherwise="runs no collective on real data")


def point(design: PodDesign, name: str, size: int) -> Point:
    flits = -(-size // design.beat_bytes)
    figures = timing.predicted_cycles(design, name, flits), timing.bound_cycles(design, name, flits)
    return Point(size, measure_collective(design, name, flits).cycles, *figures)


def collectives(options: argparse.Namespace) -> None:
    design, sizes = pod(options), [*(size for size in SIZES if size < options.largest), options.largest]
    names = [name for name in COLLECTIVES if design.reduces or name != "switch-allreduce"]
    curves = {name: [point(design, name, size) for size in sizes] for name in names}
    rows = []
    for name, points in curves.items():
        worst = max(points, key=lambda each: abs(each.error))
        rows.append((name, *points[-1].cells(), f"{worst.error:+.1%} at {worst.size:,} bytes"))
    heading = f"{design.name}, {options.largest:,} bytes"
    print(table_text(Table([heading, "Cycles", "Of the bound", "Model", "Model, at worst"], rows)))
    print(f"A link's payload rate is {timing.payload_rate(design):.4f} flits a cycle.")
    if design.reduces:
        ratio = curves["ring-allreduce"][-1].cycles / curves["switch-allreduce"][-1].cycles
        print(
            f"Reducing in the switch is {ratio:.3f} times as fast; the bound is {2 - 2 / design.chips:.3f}."
        )
    if options.plot:
        print(f"Wrote {draw(design, curves, options.plot)}")


def draw(design: PodDesign, curves: dict[str, list[Point]], path: Path) -> Path:
    figure = new_figure(7.2, 6)
    times, errors = figure.subplots(2, sharex=True, height_ratios=(3, 1.2))
    for number, (name, points) in enumerate(curves.items()):
        sizes, colour = [each.size for each in points], f"C{number}"
        marks = {"marker": "os^x+"[number], "color": colour, "fillstyle": "none"}
        fine = [round(sizes[0] * (sizes[-1] / sizes[0]) ** (n / 68)) for n in range(69)]
        model = [timing.predicted_cycles(design, name, -(-size // design.beat_bytes)) for size in fine]
        times.plot(fine, model, color=colour, linewidth=0.8)
        times.plot(sizes, [each.cycles for each in points], linestyle="", label=name, **marks)
        errors.plot(sizes, [100 * each.error for each in points], linewidth=0.8, **marks)
    times.set(title=f"{design.name}: the RTL (marks) and the cluster model (lines)", ylabel="Cycles")
    times.set(xscale="log", yscale="log")
    times.legend()
    errors.axhspan(-5, 5, color="0.92", zorder=0)
    errors.set(xlabel="Bytes at each chip", ylabel="Model's error, %", ylim=(-7, 7))
    for axes in (times, errors):
        axes.grid(alpha=0.3)
    return save(figure, path)


def topologies(options: argparse.Namespace) -> None:
    rows = [
        (topology, name, *point(pod(options, topology=topology), name, _TOPOLOGY_BYTES).cells())
        for topology in ("switch", "ring", "full_mesh")
        for name in ("ring-allreduce", "all-to-all")
    ]
    print(
        table_text(Table(["Topology", f"{_TOPOLOGY_BYTES:,} bytes", "Cycles", "Of the bound", "Model"], rows))
    )


def errors(options: argparse.Namespace) -> None:
    rows = []
    for name in COLLECTIVES[: 1 + pod(options).reduces]:
        clean = point(pod(options), name, _ERROR_BYTES).cycles
        for rate in (0, 1e-7, 1e-6, 1e-5, 1e-4):
            design = pod(options, bit_error_rate=rate)
            found = measure_collective(design, name, _ERROR_BYTES // design.beat_bytes)
            counts = (sum(found.counters[each]) for each in ("naks", "replay_timeouts", "retrains"))
            rows.append((name, f"{rate:g}", f"{found.cycles:,}", f"{found.cycles / clean:.2f}", *counts))
    headings = ["Bit error rate", "Cycles", "Times as long", "Naks", "Timeouts", "Retrains"]
    print(table_text(Table([f"{_ERROR_BYTES:,} bytes", *headings], rows)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pod", description=__doc__)
    parser.add_argument("--design", default="pod_8", help="a pod's file, or an example")
    parser.add_argument("--largest", type=parse_size, default=SIZES[-1], metavar="BYTES", help="of a message")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the RTL and the model together")
    run_parts(parser, collectives, topologies, errors)


if __name__ == "__main__":
    main()
