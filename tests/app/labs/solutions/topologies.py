"""Lab 9, done as its handout says."""

import csv
import re
import runpy
import tomllib
from math import ceil

from busloom.app import measure
from lab_support import answer

BY_HAND = ["mesh_hops", "mesh_bound", "butterfly_bisection", "butterfly_bound", "tree_hops"]
PERSONAL = [*BY_HAND, "area", "equal_area", "uniform", "shift", "bitcomp", "latency", "design"]

FILES = ("mesh.toml", "butterfly.toml", "tree.toml")
SHAPES = [
    {"topology": "fat_tree", "arity": 4, "levels": 3},
    {"topology": "flattened_butterfly", "columns": 4, "rows": 4, "concentration": 4},
    *(
        {"topology": "mesh", "columns": columns, "rows": 64 // nodes // columns, "concentration": nodes}
        for nodes in (1, 2, 4)
        for columns in (2, 4, 8)
    ),
]


def by_hand(drawn):
    (columns, rows), (side, concentration) = drawn.mesh_size, drawn.butterfly_size
    (arity, levels), width = drawn.tree_size, drawn.link_bytes
    bisection = side * (side // 2) ** 2 * width
    figures = [
        sum((k * k - 1) / (3 * k) for k in (columns, rows)),
        rows * width / (columns * rows / 4),
        bisection,
        bisection / (side * side * concentration / 4),
        sum(2 * level * (arity - 1) * arity**level for level in range(1, levels)) / arity**levels,
    ]
    return {name: f"{figure:.4g}" for name, figure in zip(BY_HAND, figures, strict=True)}


def priced_model(folder, drawn):
    file = folder / "model.py"
    file.write_text(re.sub(r"WIRE = .*", f"WIRE = {tuple(drawn.prices)}", file.read_text()))
    return runpy.run_path(file)


def widened(model, network, budget):
    each_bit = model["area"](network) / (network["data_width"] + 14)
    return network | {"data_width": int(budget / each_bit - 14) // 8 * 8}


def write(file, network):
    file.write_text(
        "".join(
            f"{key} = {str(value).lower() if value is False else repr(value)}\n"
            for key, value in network.items()
        )
    )


def equalise(folder, drawn, model):
    for file in (folder / name for name in FILES):
        write(file, widened(model, tomllib.loads(file.read_text()), drawn.budget))


def point(file, packet_bytes, load=1, **traffic):
    """The same cycles as at the file's own width, without a build for each student."""
    flits = ceil(8 * packet_bytes / tomllib.loads(file.read_text())["data_width"])
    load = load(flits) if callable(load) else load
    [found] = measure(file, load, overrides={"data_width": 8}, packet_flits=flits, **traffic).points
    return 64 * found.accepted * packet_bytes / flits, found.latency_mean


def race(folder, drawn):
    """The bytes a cycle of each network under each traffic."""
    traffics = {"uniform": {}, "shift": {"flows": folder / "shift.csv"}, "bitcomp": {"pattern": "bitcomp"}}
    return {
        name: [point(folder / file, drawn.packet_bytes, **traffic)[0] for file in FILES]
        for name, traffic in traffics.items()
    }


def design(folder, drawn, model):
    """The model ranks the shapes, and the first three are measured until one meets the target."""
    file, flows = folder / "design.toml", folder / "application.csv"
    rows = [(int(a), int(b), float(rate)) for a, b, rate in list(csv.reader(flows.read_text().split()))[1:]]
    keys = {"kind": "mesh", "name": "mine", "ordered": False, "virtual_channels": 1, "buffer_depth": 4}
    networks = [widened(model, keys | shape | {"data_width": 8}, drawn.budget) for shape in SHAPES]
    networks.sort(key=lambda network: model["channel_load"](network, rows) / network["data_width"])
    for network in networks[:3]:
        write(file, network)
        if (carried := point(file, drawn.application_bytes, flows=flows)[0]) >= drawn.target:
            return carried
    return 0


def solve(folder, drawn):
    model, size = priced_model(folder, drawn), drawn.packet_bytes
    equalise(folder, drawn, model)
    design(folder, drawn, model)
    latencies = [
        point(folder / file, size, lambda flits: drawn.light_bytes / size * flits)[1] for file in FILES
    ]
    winners = {name: f"{max(found):.4g}" for name, found in race(folder, drawn).items()}
    answer(folder, **by_hand(drawn), **winners, latency=f"{min(latencies):.4g}")
