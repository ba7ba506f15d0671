"""The packet switch takes its bench and its fabric from those for streams."""

from ..harness import Harness
from ..stream import stream_bench
from .fabric import switch_fabric
from .plan import SwitchPlan
from .proofs import proofs

HARNESS = Harness(
    examples=["crossbar_8x8", "crossbar_8x8_voq"],
    benches=lambda design: [stream_bench(model="" if design.plugs() else f"{__name__}.model:SwitchModel")],
    fabric=switch_fabric,
    proofs=proofs,
    plan=lambda design: SwitchPlan,
)
