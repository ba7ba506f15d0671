"""Lab 4, done as its handout says."""

import re

from busloom.app import measure
from lab_support import answer

QUESTIONS = ["latency", "tail", "bursty", "hotspot", "four_channels", "one_channel"]
PERSONAL = [*QUESTIONS, "link_flows", "highest_load", "uniform", "transpose"]

PATH = """
def path(columns, source, dest):
    across, up = dest % columns - source % columns, dest // columns - source // columns
    row, column = [1 if across > 0 else -1] * abs(across), [columns if up > 0 else -columns] * abs(up)
    quadrant = ("north" if up > 0 else "south") + ("-east" if across > 0 else "-west")
    return list(accumulate(column + row if quadrant in {y_first} else row + column, initial=source))


"""


def bounds(text, y_first):
    text = re.sub(r"(?s)\ndef path.*?(?=def )", PATH.format(y_first=y_first), text)
    return text.replace("import pairwise", "import accumulate, pairwise")


def router(goal):
    depth = min(goal.buffer_flits // 3, 4)
    return {"virtual_channels": 3, "buffer_depth": depth, "routing": "adaptive"}


def answers(mesh, drawn):
    def point(load, **options):
        return measure(mesh, load, **options).points[0]

    long, slow = {"packet_flits": drawn.long_flits}, {"sink_ready": drawn.sink_ready}
    figures = [
        point(drawn.load(3), **long).latency_mean,
        point(drawn.load(4), **long).latency_p99,
        point(drawn.load(3), **long, process="bursty", burst_packets=drawn.burst).latency_mean,
        point(0.6, pattern="hotspot", **slow).accepted,
        point(0.8, **slow).accepted,
        point(0.8, **slow, overrides=["virtual_channels=1", "buffer_depth=16"]).accepted,
    ]
    return {name: f"{figure:.4g}" for name, figure in zip(QUESTIONS, figures, strict=True)}


def solve(folder, drawn):
    answer(folder, **answers(folder / "mesh.toml", drawn))
    (folder / "bounds.py").write_text(bounds((folder / "bounds.py").read_text(), drawn.y_first))
    text = (folder / "router.toml").read_text()
    for key, value in {"columns": drawn.side, "rows": drawn.side, "data_width": drawn.width}.items():
        text = re.sub(rf"{key} = .*", f"{key} = {value}", text)
    for key, value in router(drawn.goal).items():
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value!r}", text)
    (folder / "router.toml").write_text(text)
