from collections import Counter
from itertools import pairwise


def path(columns, source, dest):
    nodes = [source]
    while nodes[-1] % columns != dest % columns:
        nodes.append(nodes[-1] + (1 if dest % columns > source % columns else -1))
    while nodes[-1] != dest:
        nodes.append(nodes[-1] + (columns if dest > nodes[-1] else -columns))
    return nodes


def zero_load_latency(columns, source, dest, flits):
    return 2 * (len(path(columns, source, dest)) - 1) + flits + 2


def link_flows(columns, pairs):
    return Counter(link for pair in pairs for link in pairwise(path(columns, *pair)))


def highest_load(columns, pairs):
    ports = Counter(dest for _, dest in pairs)
    return 1 / max([*link_flows(columns, pairs).values(), *ports.values()])
