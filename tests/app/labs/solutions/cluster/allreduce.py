RANK_AT_NODE = list(range(16))


def ring(ranks):
    actions = ["add"] * (ranks - 1) + ["copy"] * (ranks - 1)
    return [
        [(rank, (rank + 1) % ranks, (rank - step) % ranks, action) for rank in range(ranks)]
        for step, action in enumerate(actions)
    ]


def halving_doubling(ranks):
    """On the 4×4 mesh, nodes that differ by 1 or by 4 are neighbours, so they trade the most."""
    distances = [each for each in (1, 4, 2, 8, 16) if each < ranks]
    halving, settled = [], 0
    for distance in distances:
        settled |= distance
        pairs = [(rank, rank ^ distance) for rank in range(ranks)]
        halving.append([(a, b, c, "add") for a, b in pairs for c in range(ranks) if not (c ^ b) & settled])
    steps = halving + [[(b, a, c, "copy") for a, b, c, _ in step] for step in reversed(halving)]
    rank = RANK_AT_NODE if ranks == 16 else range(ranks)
    return [[(rank[a], rank[b], c, action) for a, b, c, action in step] for step in steps]
