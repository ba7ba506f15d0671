"""What the link of link.toml delivers, in GB/s. ``payload`` is in bytes, and ``wire_delay`` in cycles."""


def goodput(credits: int, payload: int, wire_delay: int) -> float:
    """Step 2: on a wire with no errors."""
    raise NotImplementedError


def noisy_goodput(payload: int, wire_delay: int, ber: float) -> float:
    """Step 3: with credits to spare, when each bit is wrong with the probability ``ber``."""
    raise NotImplementedError
