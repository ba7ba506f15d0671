"""Up*/down* routing, along the shortest legal paths."""

from functools import cache

BROKEN = [{5, 6}, {6, 10}]
ROOT = 12
STEPS = {"east": (1, 0), "west": (-1, 0), "north": (0, 1), "south": (0, -1)}


def links(node):
    places = {side: (node % 4 + x, node // 4 + y) for side, (x, y) in STEPS.items()}
    nodes = {side: x + 4 * y for side, (x, y) in places.items() if 0 <= x < 4 and 0 <= y < 4}
    return {side: other for side, other in nodes.items() if {node, other} not in BROKEN}


ORDER = [ROOT]
for reached in ORDER:
    ORDER += [other for other in links(reached).values() if other not in ORDER]


def is_down(node, other):
    return ORDER.index(other) > ORDER.index(node)


def ways(node, dest, went_down):
    return {
        side: distance(other, dest, is_down(node, other))
        for side, other in links(node).items()
        if is_down(node, other) or not went_down
    }


@cache
def distance(node, dest, went_down):
    return 0 if node == dest else 1 + min(ways(node, dest, went_down).values(), default=99)


def route(here, dest, arrival):
    before = links(here.number).get(arrival)
    lengths = ways(here.number, dest.number, before is not None and is_down(before, here.number))
    return [side for side, length in lengths.items() if length == min(lengths.values())]
