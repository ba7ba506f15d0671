"""The link under test: always two ends, with ``wire_delay`` cycles between them."""

from importlib.util import resolve_name
from pathlib import Path

from ...models.traffic import Traffic
from ...rtl.link import LinkDesign
from ..harness import Bench, Fabric, Harness, default_prefixes
from ..serdes import ENDS_HEADERS, MOST_TRAINING_WORDS, TRAINING_BEATS
from ..serdes.faults import Faults
from ..stream import stream_bench
from .axi import tunnel_benches, tunnel_dut_adapter
from .axi.plan import TunnelPlan
from .axi.proofs import tunnel_proofs
from .pair import two_ends
from .plan import LinkPlan
from .proofs import proofs

FLOW_HEADER = Path(__file__).with_name("flow.h")
_SMALL_AXI = {
    "addr_width": 13,
    "data_width": 16,
    "id_width": 2,
    "user_width": 2,
    "max_open": 3,
    "buffer_depth": 64,
    "timeout": 2000,
}
"""Two AXI beats in a word, addresses of two beats, and buffers and a timeout that a test soon reaches."""


def patience(design: LinkDesign) -> int:
    """Cycles within which a link comes up, or delivers again after any one fault."""
    return design.cycles_for(3 * TRAINING_BEATS) + 8 * design.timeout_cycles


def clean_patience(design: LinkDesign) -> int:
    """The same, on a wire that has no fault."""
    return design.cycles_for(MOST_TRAINING_WORDS[design.code]) + 4 * design.timeout_cycles


def link_dut_adapter(
    design: LinkDesign,
    traffic: Traffic,
    faults: Faults | None = None,
    *,
    duplex: bool = False,
    ragged: bool = False,
    unused_bytes: int = 0,
) -> Fabric:
    """``ragged`` frames have any length up to the traffic's; others leave out ``unused_bytes`` at the end."""
    design.need_streams("a measurement of frames")
    settings = {
        "wire_delay": design.wire_delay,
        "duplex": duplex,
        "ragged": ragged,
        "unused_bytes": unused_bytes,
    }
    drain = max(traffic.cycles // 10, design.timeout_cycles + design.cycles_for(4 * traffic.packet_flits))
    settings |= {"drain": drain, "patience": round(patience(design) / traffic.sink_ready)}
    return Fabric(
        sources=[Path(__file__).with_name("dut_adapter.cpp"), FLOW_HEADER, *ENDS_HEADERS],
        grid=[1],
        destinations=1,
        replay=_bench(design, "stream.replay"),
        view=default_prefixes(design),
        settings=settings | (faults or Faults()).settings(design),
    )


def _bench(design: LinkDesign, module: str) -> Bench:
    options = {"ordered": True, "patience": patience(design), "up_within": clean_patience(design)}
    return Bench(resolve_name(f"..{module}", __name__), options, two_ends, "faults")


def _benches(design: LinkDesign) -> list[Bench]:
    return [
        _bench(design, "link.bench"),
        Bench(f"{__name__}.protocol", view=two_ends, name="protocol"),
        stream_bench(patience=clean_patience(design), sparse=False, view=two_ends, name="streams"),
    ]


HARNESS = Harness(
    examples=["link_x1", "link_x4"],
    benches=lambda design: (tunnel_benches if design.axi else _benches)(design),
    fabric=lambda design, traffic: (tunnel_dut_adapter if design.axi else link_dut_adapter)(design, traffic),
    plan=lambda design: TunnelPlan if design.axi else LinkPlan,
    proofs=lambda design: [
        *(tunnel_proofs(design.axi.format(design)) if design.axi else ()),
        *proofs(design),
    ],
    mutates_parts=lambda design: not design.axi,
    mutation_subjects={
        "x1": {"credits": 8, "max_payload": 32, "header_bytes": 16, "wire_delay": 2, "skip_interval": 16},
        "axi": {"credits": 4, "max_payload": 32, "wire_delay": 2, "axi": _SMALL_AXI},
    },
)
