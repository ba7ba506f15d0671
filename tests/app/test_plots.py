"""No plot hides a point, and the drawing of a network says what it shows."""

import base64
import inspect
import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from busloom.app import Sweep
from busloom.app.render import figures, plots
from busloom.app.render.plots import area, bars, eye, knee, latency, network, pareto, sweep
from busloom.app.render.report import charts
from busloom.app.render.report.charts import Chart, Series
from busloom.app.render.report.topology import drawing
from busloom.app.results.measuring import Curve, PacketPath
from busloom.models.channel.eye import PHASES_UI, Eye
from busloom.models.cluster import networks
from busloom.rtl import load_design
from busloom.tb.kinds import harness_of
from busloom.tb.network import Bounds, Hop, LinkLoad
from matplotlib.figure import Figure

ROWS = [
    {"depth": depth, "vcs": vcs, "luts": luts, "accepted": accepted, "latency_mean": mean, "pareto": True}
    for depth, vcs, luts, accepted, mean in [
        (1, 1, 0, 0.0, None),
        (4, 1, 900, 0.3, 20.0),
        (256, 1, 9e6, 0.3, 4e5),
        (4, 2, 950, 0.9, math.inf),
    ]
]


def saturated_curve(folder):
    def point(load, mean):
        known = {"design": {"name": "mesh"}, "traffic": {"load": load}, "zero_load_latency": 10}
        latencies = {"latency_mean": mean, "latency_ci": mean and 2 * mean, "latency_p99": mean and 9 * mean}
        return SimpleNamespace(offered=load, saturated=load > 0.4, **known, **latencies)

    points = [point(0.1, 11), point(0.4, 25), point(0.6, 7_000), point(1, None)]
    return latency.latency_figure(Curve(points, bounds=Bounds(3, 10, 0.5)))


def bathtub(folder):
    lane = SimpleNamespace(
        path=SimpleNamespace(loss_db=3, channel=SimpleNamespace(jitter_ui=0, bounded_jitter_ui=0))
    )
    opening = Eye(np.outer(np.ones_like(PHASES_UI), [-1, 1]), np.array([0, 1]), 0.01)
    eye.draw_eyes("lane", lane, opening, opening, np.where(abs(PHASES_UI) < 0.2, 0, 0.5))


def floorplan(**keys):
    design = load_design("mesh_4x4", keys)
    return harness_of(design).network(design).floorplan()


def bent_links(folder):
    plan = floorplan(topology="flattened_butterfly", columns=9, rows=1)
    return network.heat_map(plan, [LinkLoad(w.source, w.side, w.sink, 1) for w in plan.wires], "row")


def slow_packet(folder):
    found = PacketPath(0, 3, 2, 0, [Hop(0, "west", 3, 0, [2, 5_000])], 4, 5_002)
    return network.path_figure(floorplan(topology="torus"), "torus", found, [0, 3])


def no_cells(folder):
    sizes = [SimpleNamespace(target="xc7", yosys="0", luts=luts, ffs=ffs) for luts, ffs in ((0, 0), (70, 5))]
    rows = [SimpleNamespace(kind="bus", ports=ports, result=size) for ports, size in enumerate(sizes, 1)]
    return area.area_figure(rows)


def report_charts(folder):
    series = [Series("a", [0, 1, 1 << 30], [0, 1e9, math.inf], "marked"), Series("b", [5], [-1], "points")]
    scales = ("linear", "log", "bytes")
    charts.save([Chart("", "", "", series, scale) for scale in scales], folder / "charts.png")


# Each gives its figure, or saves it. Beside it are the points that must be marked as having no finite value.
PLOTS = {
    "latency": (saturated_curve, 1),
    "eye": (bathtub, 0),
    "network": (bent_links, 0),
    "network: path": (slow_packet, 0),
    "area": (no_cells, 0),
    "bars": (lambda _: bars.bar_figure([("none", 0), ("gain", -2), ("much", 1e6)], "s"), 0),
    "knee": (lambda folder: knee.draw_knee(folder / "k.png", "", 2, {1: 0, 2: 1}, {2: 50, 900: 0}), 0),
    "sweep": (lambda _: sweep.sweep_figure(Sweep(["depth", "vcs"], ROWS)), 2),
    "pareto": (lambda _: pareto.pareto_figure(Sweep(["depth", "vcs"], ROWS)), 0),
    "charts": (report_charts, 3),
}


def hidden_points(axes):
    """By where Matplotlib puts each on the page, and not by the limits that it was given."""
    shapes = [(line.get_xydata(), line.get_transform()) for line in axes.get_lines()]
    shapes += [(patch.get_path().vertices, patch.get_transform()) for patch in axes.patches]
    shapes += [
        (path.vertices, each.get_transform()) for each in axes.collections for path in each.get_paths()
    ]
    for points, transform in shapes:
        points = points[np.isfinite(points).all(axis=1)]
        shares = axes.transAxes.inverted().transform(transform.transform(points))
        yield from points[~(abs(shares - 0.5) <= 0.5 + 1e-9).all(axis=1)].tolist()


@pytest.mark.parametrize("name", PLOTS)
def test_every_point_lies_inside_its_axes(name, tmp_path, monkeypatch):
    saved, (draw, without_value) = [], PLOTS[name]
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: saved.append(figure))
    if isinstance(drawn := draw(tmp_path), Figure):
        figures.render(drawn)
    (figure,) = saved
    assert [point for axes in figure.axes for point in hidden_points(axes)] == []
    for axes in (axes for axes in figure.axes if axes.get_legend()):
        marked = [line for line in axes.get_lines() if line.get_marker() != "None"]
        assert all(line.zorder > axes.get_legend().zorder for line in marked)
    crosses = [line for axes in figure.axes for line in axes.get_lines() if line.get_marker() == "x"]
    assert len({(line.axes, x) for line in crosses for x in line.get_xdata()}) == without_value


def test_a_hidden_point_is_noticed():
    axes = figures.new_figure(2, 2).subplots()
    axes.semilogy([1, 2, 3], [0, 5, 500])
    axes.set_ylim(1, 10)
    assert list(hidden_points(axes)) == [[1, 0], [3, 500]]


def test_every_plot_is_walked_and_none_is_saved_another_way():
    folder = Path(inspect.getfile(plots)).parent
    assert {file.stem for file in folder.glob("[a-z]*.py")} <= set(PLOTS)
    sources = [*folder.parents[1].rglob("*.py"), *folder.parents[2].glob("bench/*.py")]
    assert [file.name for file in sources if ".savefig(" in file.read_text()] == ["figures.py"]


@pytest.mark.parametrize("nodes", [2, 64])
@pytest.mark.parametrize("kind", networks.TOPOLOGIES)
def test_a_networks_legend_counts_every_node_switch_and_cable(kind, nodes):
    topology = networks.build(networks.Network(topology=kind, radix=16), nodes, nics=2)
    counts, places = {"nodes": 0, "switches": 0, "wires": 0}, set()
    for series in drawing(topology).series:
        counts[series.style] += int(series.label.split()[0].replace(",", ""))
        if series.names:
            places |= set(zip(np.round(series.x, 4), np.round(series.y, 4), strict=True))
    assert counts == {"nodes": nodes, "switches": topology.switches, "wires": topology.cables}
    assert len(places) == nodes + topology.switches


def test_the_drawing_of_a_fat_tree_names_its_parts():
    url = charts.data_url(drawing(networks.build(networks.Network(), nodes=16, nics=8)))
    words = re.findall(r">([^<]+)</text>", base64.b64decode(url.partition(",")[2]).decode())
    assert {
        "16 nodes",
        "4 leaf switches",
        "2 spine switches",
        "128 cables between a node and a leaf switch, 2 in each line",
        "128 cables between a spine switch and a leaf switch, 16 in each line",
    } <= set(words)
