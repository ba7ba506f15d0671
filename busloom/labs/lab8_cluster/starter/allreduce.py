"""Step 1. Each rank's data is cut into as many chunks as there are ranks. All must end with every sum.

An algorithm is a list of steps, and a step a list of sends: (source, dest, chunk, action). With "add" the
receiver adds the chunk to its own; with "copy" it replaces its own. All sends of a step read their chunks
before any of them arrives. For two ranks:

    [[(0, 1, 0, "add"), (1, 0, 1, "add")], [(0, 1, 1, "copy"), (1, 0, 0, "copy")]]
"""

Step = list[tuple[int, int, int, str]]


def ring(ranks: int) -> list[Step]:
    """Each rank sends only to the next."""
    raise NotImplementedError


def halving_doubling(ranks: int) -> list[Step]:
    """``ranks`` is a power of two. In each step, each rank has one partner."""
    raise NotImplementedError
