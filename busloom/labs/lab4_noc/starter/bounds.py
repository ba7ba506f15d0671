"""Step 2: what no router can beat, on a square mesh with XY routing. Node = x + columns * y."""


def zero_load_latency(columns: int, source: int, dest: int, flits: int) -> int:
    """Cycles from a packet's creation to its tail's arrival, if it meets no other."""
    raise NotImplementedError


def link_flows(columns: int, pairs: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """How many of the (source, dest) pairs use each link. The link from node 0 to node 1 is (0, 1).

    Links that carry nothing may be left out.
    """
    raise NotImplementedError


def highest_load(columns: int, pairs: list[tuple[int, int]]) -> float:
    """The most flits a cycle that every source can send, all at the same rate."""
    raise NotImplementedError
