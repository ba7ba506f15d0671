"""Steps 2 and 3: your model of a network. It may not use busloom.

A network is a dictionary with the keys of its file: ``topology``, ``data_width``, ``virtual_channels`` and
``buffer_depth``; and either ``columns``, ``rows`` and ``concentration``, or ``arity`` and ``levels``.
"""

Flow = tuple[int, int, float]
"""A source node, a destination node, and a rate in flits a cycle."""


def mean_hops(network: dict, flows: list[Flow]) -> float:
    """The links between routers that a flit crosses, as a mean over all flits."""
    raise NotImplementedError


def channel_load(network: dict, flows: list[Flow]) -> float:
    """The flits a cycle that these flows ask of the busiest link, or of a node's port in or out."""
    raise NotImplementedError


def area(network: dict) -> float:
    """Of its buffers, crossbars and wires, at the prices in your handout."""
    raise NotImplementedError
