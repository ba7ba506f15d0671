"""The closed forms, against explicit graphs and traffic routed over them."""

import random
from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from busloom.base import InputError
from busloom.models.cluster.networks import Network, Pattern, build, contention
from busloom.models.cluster.networks.contention import expected_most
from scipy import sparse
from scipy.optimize import linprog
from support import slow

FULL = {
    "one switch": ({}, 4, 2),
    "2 tiers": ({"rail_optimized": False}, 16, 2),
    "2 tiers, rails": ({}, 16, 2),
    "2 tiers, 3:1": ({"oversubscription": 3, "rail_optimized": False}, 24, 2),
    "3 tiers": ({"rail_optimized": False}, 64, 2),
    "3 tiers, rails": ({}, 32, 2),
    "dragonfly": ({"topology": "dragonfly"}, 72, 1),
    "dragonfly+": ({"topology": "dragonfly_plus"}, 80, 1),
    "torus2d": ({"topology": "torus2d"}, 24, 2),
    "torus3d": ({"topology": "torus3d"}, 64, 2),
    "ring": ({"topology": "ring"}, 10, 4),
}
RAGGED = {
    "fat tree": ({}, 37, 3),
    "4 tiers": ({}, 150, 1),
    "dragonfly": ({"topology": "dragonfly"}, 23, 1),
    "one group": ({"topology": "dragonfly"}, 5, 1),
    "dragonfly+": ({"topology": "dragonfly_plus"}, 21, 2),
    "one group+": ({"topology": "dragonfly_plus"}, 11, 1),
    "rails share leaves": ({}, 2, 6),
    "torus": ({"topology": "torus2d"}, 15, 3),
}


def topology(keys, nodes, nics):
    return build(Network.parse({"radix": 8} | keys), nodes, nics)


def nics_of(graph):
    return sorted(vertex for vertex in graph if vertex[0] == "nic")


def capacities(graph):
    simple = nx.DiGraph()
    for near, far in set(graph.edges()):
        for ends in ((near, far), (far, near)):
            simple.add_edge(*ends, capacity=graph.number_of_edges(near, far))
    return simple


def demands(built, pattern):
    """Each NIC sends one unit to the same rail of its peers; a ring runs both ways."""
    for node in range(built.nodes):
        place = node // pattern.stride % pattern.members
        steps = (1, -1) if pattern.kind == "ring" else range(1, pattern.members)
        for step in steps:
            peer = node + ((place + step) % pattern.members - place) * pattern.stride
            for rail in range(built.nics):
                yield ("nic", node, rail), ("nic", peer, rail), 1 / len(steps)


def best_share(built, pattern):
    """The most that any routing can give, by a linear program over flows between switches."""
    graph = built.graph()
    switch = {nic: next(iter(graph[nic])) for nic in nics_of(graph)}
    links = capacities(graph.subgraph(vertex for vertex in graph if vertex[0] != "nic"))
    index = {vertex: place for place, vertex in enumerate(links)}
    wanted = np.zeros((len(index), len(index)))
    for source, dest, amount in demands(built, pattern):
        wanted[index[switch[source]], index[switch[dest]]] += amount
        wanted[index[switch[source]], index[switch[source]]] -= amount
    wanted = wanted[wanted.any(axis=1)]
    flows = sparse.kron(sparse.eye(len(wanted)), nx.incidence_matrix(links, oriented=True))
    loads = sparse.kron(np.ones((1, len(wanted))), sparse.eye(len(links.edges)))
    result = linprog(
        np.r_[np.zeros(flows.shape[1]), -1],
        A_ub=sparse.hstack([loads, np.zeros((len(links.edges), 1))]),
        b_ub=[capacity for *_, capacity in links.edges(data="capacity")],
        A_eq=sparse.hstack([flows, -wanted.reshape(-1, 1)]),
        b_eq=np.zeros(wanted.size),
    )
    return min(result.x[-1], 1)


@pytest.mark.parametrize(
    "case", [*FULL.values(), *RAGGED.values()], ids=[*FULL, *(f"ragged {name}" for name in RAGGED)]
)
def test_parts_and_diameter_are_those_of_the_graph(case):
    built = topology(*case)
    graph = built.graph()
    nics = nics_of(graph)
    assert (len(nics), len(graph) - len(nics), graph.number_of_edges()) == (
        built.endpoints,
        built.switches,
        built.cables,
    )
    if "torus" not in built.network.topology and built.network.topology != "ring":
        assert max(degree for _, degree in graph.degree) <= 8
    distances = (nx.single_source_shortest_path_length(graph, nic) for nic in nics)
    assert max(row[nic] for row in distances for nic in nics) == built.diameter


@pytest.mark.parametrize("name", FULL)
def test_bisection_is_the_flow_between_the_halves(name):
    keys, nodes, nics = FULL[name]
    built = topology(keys, nodes, nics)
    graph = capacities(built.graph())
    longest = getattr(built, "sides", [nodes])[0]
    group = getattr(built, "group_nics", 1)
    for nic in nics_of(graph):
        first = nic[1] // group < nodes // group // 2 if group > 1 else nic[1] % longest < longest // 2
        graph.add_edge(*(("from", nic) if first else (nic, "to")), capacity=1000)
    assert nx.maximum_flow_value(graph, "from", "to") == built.bisection


@pytest.mark.parametrize(
    ("name", "pattern", "tolerance"),
    [
        ("2 tiers", Pattern("alltoall", 16), 0),
        ("2 tiers, 3:1", Pattern("alltoall", 24), 0),
        ("2 tiers, 3:1", Pattern("alltoall", 6), 0),
        ("2 tiers, 3:1", Pattern("ring", 24), 0),
        ("2 tiers, 3:1", Pattern("ring", 4, stride=6), 0),
        ("3 tiers, rails", Pattern("alltoall", 32), 0),
        ("dragonfly", Pattern("alltoall", 72), 0.1),
        ("dragonfly+", Pattern("alltoall", 80), 0),
        ("torus2d", Pattern("alltoall", 24), 0),
        slow("torus3d", Pattern("ring", 4), 0),
        ("ring", Pattern("alltoall", 10), 0),
        ("ring", Pattern("ring", 5, stride=2), 0),
    ],
)
def test_adaptive_routing_gives_what_the_best_routing_does(name, pattern, tolerance):
    built = topology(*FULL[name])
    assert contention(built, pattern, adaptive=True).share == pytest.approx(
        best_share(built, pattern), rel=tolerance + 1e-6
    )


@pytest.mark.parametrize("flows", [1, 4])
def test_ecmp_collides_as_hashed_paths_do(flows):
    built = topology({"radix": 16, "rail_optimized": False, "flows": flows}, 128, 1)
    graph, chance = nx.Graph(built.graph()), random.Random(1)
    routes = [
        list(nx.all_shortest_paths(graph, ("nic", node, 0), ("nic", (node + 8) % 128, 0)))
        for node in range(128)
    ]
    worst = []
    for _ in range(100):
        loads = Counter(
            link for paths in routes for _ in range(flows) for link in pairwise(chance.choice(paths))
        )
        worst.append(max(loads.values()) / flows)
    pattern = Pattern("ring", 16, stride=8)
    assert 1 / contention(built, pattern, adaptive=False).share == pytest.approx(np.mean(worst), rel=0.05)
    assert contention(built, pattern, adaptive=True).share == 1


def test_expected_most_matches_sampling():
    samples = np.random.default_rng(1).binomial(200, 0.05, (4000, 30)).max(axis=1)
    assert expected_most(200, 0.05, 30) == pytest.approx(samples.mean(), rel=0.01)


def test_a_slow_cable_hurts_a_hash_more_than_adaptive_routing():
    pattern = Pattern("alltoall", 128)

    def shares(**faults):
        built = topology({"radix": 16, "rail_optimized": False} | faults, 128, 1)
        return [contention(built, pattern, adaptive=adaptive).share for adaptive in (True, False)]

    sent = 8 * 120 / 127
    assert shares(failed_links=1)[0] == pytest.approx(7 / sent, rel=0.01)
    adaptive, hashed = shares(slow_links=1, slow_link_speed=0.25)
    assert (adaptive, hashed) == pytest.approx((7.25 / sent, 0.25 * 8 / sent), rel=0.02)


@pytest.mark.parametrize(
    ("keys", "nodes", "words"),
    [
        ({"tiers": 2}, 100, "use 3 tiers"),
        ({"topology": "dragonfly"}, 100, "at most 72 NICs"),
        ({"topology": "torus3d"}, 26, "such as 27"),
    ],
)
def test_a_network_that_cannot_be_built_says_what_would(keys, nodes, words):
    with pytest.raises(InputError, match=words):
        topology(keys, nodes, 1)
