from collections import Counter
from itertools import pairwise

BUFFER, CROSSPOINT, WIRE = 4, 1, 1
HEADER_BITS = 14


def nodes_on_a_router(network):
    return network["arity" if network["topology"] == "fat_tree" else "concentration"]


def grid_links(network, source, dest):
    """Each link of the one path, with all of the flow."""
    columns, places = network["columns"], []
    (y, x), (to_y, to_x) = (divmod(node // network["concentration"], columns) for node in (source, dest))
    while not places or places[-1] != (to_x, to_y):
        places.append((x, y))
        if x != to_x:
            x = x + (1 if to_x > x else -1) if network["topology"] == "mesh" else to_x
        else:
            y = y + (1 if to_y > y else -1) if network["topology"] == "mesh" else to_y
    return [(link, 1) for link in pairwise(places)]


def tree_links(network, source, dest):
    """One link that stands for all those out of each subtree, or into it, with its share of the flow."""
    sizes = [network["arity"] ** level for level in range(1, network["levels"])]
    return [
        ((way, size, node // size), 1 / size)
        for size in sizes
        if source // size != dest // size
        for way, node in (("up", source), ("down", dest))
    ]


def links(network, source, dest):
    return (tree_links if network["topology"] == "fat_tree" else grid_links)(network, source, dest)


def mean_hops(network, flows):
    total = sum(rate * len(links(network, source, dest)) for source, dest, rate in flows)
    return total / sum(rate for _, _, rate in flows)


def channel_load(network, flows):
    loads = Counter()
    for source, dest, rate in flows:
        for channel, share in [*links(network, source, dest), (("in", source), 1), (("out", dest), 1)]:
            loads[channel] += rate * share
    return max(loads.values())


def routers(network):
    """For each, its nodes and the length of each link that leaves it."""
    each = nodes_on_a_router(network)
    if network["topology"] == "fat_tree":
        top = network["levels"] - 1
        for level in range(top + 1):
            down, up = [each ** (level / 2)] * (level > 0), [each ** ((level + 1) / 2)] * (level < top)
            yield from [(each * (level == 0), (down + up) * each)] * each**top
        return
    columns, rows = range(network["columns"]), range(network["rows"])
    for x in columns:
        for y in rows:
            apart = [abs(x - other) for other in columns] + [abs(y - other) for other in rows]
            joined = [n for n in apart if n == 1 or (n > 1 and network["topology"] != "mesh")]
            yield each, [n * each**0.5 for n in joined]


def area(network):
    slots, total = network["virtual_channels"] * network["buffer_depth"], 0
    for nodes, lengths in routers(network):
        ports = nodes + len(lengths)
        total += BUFFER * ports * slots + CROSSPOINT * ports**2 + WIRE * sum(lengths)
    return total * (network["data_width"] + HEADER_BITS)
