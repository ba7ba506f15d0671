"""What is proved of a packet switch."""

from functools import partial

from ...rtl.crossbar import CrossbarDesign
from ..formal.blocks import arbiter_proof, queue_proof
from ..formal.proof import SMALL, Proof
from ..formal.stream import switch_properties


def proofs(design: CrossbarDesign) -> list[Proof]:
    found = [Proof("whole", _properties(design), depth=6)]
    for inputs, outputs in SMALL:
        weights = (design.weights * 2)[:inputs]
        small = design.replace(inputs=inputs, outputs=outputs, data_width=8, queue_depth=2, weights=weights)
        found.append(Proof(f"miniature_{inputs}x{outputs}", _properties(small), small.top, {"tdata": 1}))
    if design.queues == "fifo":
        found += [
            arbiter_proof(design.arbiter, design.inputs, design.weights),
            queue_proof(design.queue_depth),
        ]
    return found


def _properties(design: CrossbarDesign) -> partial[None]:
    latency = 2 if design.queues == "fifo" else 3
    return partial(switch_properties, capacity=design.queue_depth + latency, latency=latency - 1)
