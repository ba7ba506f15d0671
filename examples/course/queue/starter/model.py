def latency(load: float, flits: int) -> float:
    """The mean latency in cycles, when each input of your switch offers ``load`` flits a cycle."""
    return 0
