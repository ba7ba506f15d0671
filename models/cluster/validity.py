"""Where a prediction leaves the range that public measurements cover."""

from collections.abc import Mapping

from .estimate import Workload
from .jobs import ZERO3, Layout
from .machine import Machine, default_efficiency
from .networks import Pattern, contention

_MEASURED_GPUS = {"collectives": 2_160, "training": 16_384}
_MEASURED_SCALE_UPS = {
    *("nvlink2_cubemesh", "nvlink3_switch", "nvlink3_mesh4", "nvlink3_bridge", "nvlink4_switch"),
    *("nvlink5_switch", "nvlink5_nvl72", "xgmi_mesh8_64", "xgmi_mesh8_77", "pcie4_x16", "pcie5_x16"),
}
_MEASURED_SCALE_OUTS = {"ib_hdr", "ib_ndr", "roce", "slingshot11", "efa", "gpudirect_tcpxo"}
_TRAINED_GPUS = {
    "A100-SXM-40GB",
    "A100-SXM-80GB",
    "H100-SXM",
    "B200",
    "GB200",
    "GB300",
    "RTX-4090",
    "RTX-PRO-6000",
}
_SERVED_GPUS = {"A100-SXM-40GB", "H100-SXM", "H200-SXM", "B200", "GB200"}


def of_collectives(machine: Machine, most_gpus: int = _MEASURED_GPUS["collectives"]) -> list[str]:
    network, out = machine.network, machine.has_network
    usual = default_efficiency(machine.scale_up.link)
    unmeasured = {
        f"more than {most_gpus:,} GPUs": machine.gpus > most_gpus,
        machine.scale_up.name: machine.scale_up.name not in _MEASURED_SCALE_UPS,
        machine.scale_out.name: out and machine.scale_out.name not in _MEASURED_SCALE_OUTS,
        f"a {network.topology} network": out and network.topology not in ("fat_tree", "dragonfly"),
        "an oversubscribed or faulty network": out
        and (network.oversubscription > 1 or network.failed_links or network.slow_links),
        "ECMP collisions": out and _collides(machine),
        machine.library.name: not machine.library.fitted,
        "a node without peer-to-peer": not machine.peer_to_peer,
        "a link or switch this slow": any(
            ours < 0.9 * theirs for ours, theirs in zip(machine.up, usual, strict=True)
        ),
    }
    return _said(unmeasured)


def of_training(workload: Workload, layout: Layout) -> list[str]:
    machine, training = workload.machine, workload.training
    unmeasured = {
        f"training on {machine.gpu.name}": machine.gpu.name not in _TRAINED_GPUS,
        "experts on GPUs before Blackwell": workload.model.experts and not machine.gpu.fp4_tflops,
        "tensor parallelism past 8, or over PCIe": layout.tp
        > (1 if machine.scale_up.family == "pcie" else 8),
        "gradient compression": training.compression != "none",
        "ZeRO-3": layout.zero == ZERO3,
        "sequences past 131,072 tokens": training.seq > 131_072,
    }
    return of_collectives(machine, _MEASURED_GPUS["training"]) + _said(unmeasured)


def of_serving(machine: Machine, *, tp: int, pp: int, batch: int, experts: int, offloaded: bool) -> list[str]:
    unmeasured = {
        f"serving on {machine.gpu.name}": machine.gpu.name not in _SERVED_GPUS,
        "serving on more than 8 GPUs or in a pipeline": tp > 8 or pp > 1,
        "serving batches past 4": batch > 4,
        "serving a mixture of experts": experts,
        "offloaded weights": offloaded,
    }
    return _said(unmeasured)


def _collides(machine: Machine) -> bool:
    pattern = Pattern("alltoall", machine.nodes)
    shares = [contention(machine.topology, pattern, adaptive=each).share for each in (machine.adaptive, True)]
    return shares[0] < 0.95 * shares[1]


def _said(unmeasured: Mapping[str, object]) -> list[str]:
    things = (thing for thing, applies in unmeasured.items() if applies)
    return [f"Outside the validated range: no measurement in the fit covers {thing}." for thing in things]
