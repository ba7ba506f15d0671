"""Step 4: every packet arrives, and none uses a broken link."""

from busloom.rtl.noc import Node

BROKEN = [{5, 6}, {6, 10}]


def route(here: Node, dest: Node, arrival: str) -> list[str] | None:
    """The ports that a packet may take, or None for a case that never arises.

    ``arrival`` is the side on which it came in, or "local" at its source: a packet that is going east came
    in from the "west".
    """
    raise NotImplementedError
