"""The packet switch takes its bench and its fabric from those for streams."""

from ..harness import Harness
from ..stream import stream_bench, stream_fabric
from .proofs import proofs

HARNESS = Harness(
    examples=["crossbar_8x8", "crossbar_8x8_voq"],
    benches=lambda design: [stream_bench()],
    fabric=lambda design, traffic: stream_fabric([design.inputs], design.outputs),
    proofs=proofs,
)
