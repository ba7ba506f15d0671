"""Lab 5, done as its handout says."""

import re
from collections import Counter

from busloom.app import measure, replay
from lab_support import SOLUTIONS, answer

PERSONAL = ["jam", "deadlock", "turns", "transpose", "saturation", "detour", "detour_load"]

STEPS = {"east": (1, 0), "west": (-1, 0), "north": (0, 1), "south": (0, -1)}
OPPOSITE = {"east": "west", "west": "east", "north": "south", "south": "north"}

TURNS = """\
        to_east, to_west = self.dest_x > self.here_x, self.dest_x < self.here_x
        to_north, to_south = self.dest_y > self.here_y, self.dest_y < self.here_y
        first_done = ~to_{first[0]} & ~to_{first[1]}
        at_fault = (self.here_x == {x}) & (self.here_y == {y}) & to_{before}
        would_be_stuck = (self.here_x == {x_before}) & (self.here_y == {y_before}) & ({in_line}) & to_{after}
        m.d.comb += [{ways}]
        return m
"""


def turns(drawn):
    """Two directions come first, in any order, and then the other two."""
    first, (node, (before, after)) = (OPPOSITE[drawn.forbidden[0]], drawn.forbidden[1]), drawn.fault
    (y, x), (step_x, step_y) = divmod(node, drawn.side), STEPS[before]
    unless = {after: " & ~at_fault", before: " & ~would_be_stuck"}
    ways = ", ".join(
        f"self.{way}.eq(to_{way}{' & first_done' * (way not in first)}{unless.get(way, '')})" for way in STEPS
    )
    places = {"x": x, "y": y, "x_before": x - step_x, "y_before": y - step_y}
    in_line = f"self.dest_x == {x}" if step_x else f"self.dest_y == {y}"
    ports = (SOLUTIONS / "routing" / "turns.py").read_text().partition("        first_done")[0]
    return ports + TURNS.format(first=first, before=before, after=after, in_line=in_line, ways=ways, **places)


def detour(drawn, root):
    text = (SOLUTIONS / "routing" / "detour.py").read_text()
    text = re.sub(r"BROKEN = .*", f"BROKEN = {[set(ends) for ends in drawn.damage.links]}", text)
    return re.sub(r"\b4\b", str(drawn.side), text).replace("ROOT = 12", f"ROOT = {root}")


def busiest_link(text, nodes):
    """Its flows under uniform traffic, if they split evenly at each choice."""
    exec(text, module := {})
    distance, loads = module["distance"], Counter()
    for dest in nodes:
        flows = Counter((node, False) for node in nodes)
        states = [(node, went_down) for node in nodes for went_down in (False, True) if node != dest]
        for node, went_down in sorted(states, key=lambda state: -distance(state[0], dest, state[1])):
            lengths = module["ways"](node, dest, went_down)
            best = [module["links"](node)[side] for side in lengths if lengths[side] == min(lengths.values())]
            for other in best:
                loads[node, other] += flows[node, went_down] / len(best)
                flows[other, module["is_down"](node, other)] += flows[node, went_down] / len(best)
    return max(loads.values())


def best_detour(drawn):
    nodes = range(drawn.side**2)
    return min((detour(drawn, root) for root in nodes), key=lambda text: round(busiest_link(text, nodes), 6))


def deadlock(corners):
    rows = (f"0,{corners[n]},{corners[n - 2]},32\n" for n in range(4))
    return "cycle,source,destination,flits\n" + "".join(rows)


def jam(folder):
    overrides = {"routing": str(folder / "left.py"), "allow_deadlock": True}
    report = replay(folder / "mesh.toml", overrides=overrides, trace=folder / "rush.csv").deadlock
    return ", ".join(re.findall(r"from node (\d+)", report))


def solve(folder, drawn):
    (folder / "turns.py").write_text(turns(drawn))
    (folder / "deadlock.csv").write_text(deadlock(drawn.ring.corners))
    (folder / "detour.py").write_text(best_detour(drawn))
    overrides = {"routing": str(folder / "turns.py")}
    found = measure(folder / "mesh.toml", overrides=overrides, packet_flits=drawn.packet_flits)
    answer(folder, jam=jam(folder), saturation=found.saturation.load)
