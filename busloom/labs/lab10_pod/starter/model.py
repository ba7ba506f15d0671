"""The cycles that an all-reduce takes on the links of pod.toml. Each chip starts with ``flits`` of data."""


def switch_cycles(flits: int, wire_delay: int) -> float:
    """Step 3: summed in the switch."""
    raise NotImplementedError


def ring_cycles(chips: int, flits: int, wire_delay: int) -> float:
    """Step 3: round a ring. ``flits`` is a multiple of ``chips``."""
    raise NotImplementedError
