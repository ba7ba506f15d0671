"""The packet switch takes its bench and its fabric from those for streams."""

from ..harness import Harness
from ..stream import stream_bench
from .fabric import switch_fabric
from .proofs import proofs

HARNESS = Harness(
    examples=["crossbar_8x8", "crossbar_8x8_voq"],
    benches=lambda design: [stream_bench()],
    fabric=switch_fabric,
    proofs=proofs,
)
