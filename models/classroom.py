"""The ring all-reduce as it is first taught: bandwidth only, and a fixed share hidden behind compute."""

import math
from dataclasses import dataclass

from ..base.errors import InputError


@dataclass(frozen=True)
class RingAllReduce:
    """The cost of averaging one step's gradients. ``result.time_ms`` and ``result["time_ms"]`` both work."""

    data_gb: float
    """The gradients."""
    algo_bw_gb: float
    """What each GPU sends."""
    time_ms: float
    """The part of the transfer that compute does not hide."""
    bottleneck: str

    def __getitem__(self, name: str) -> float | str:
        return vars(self)[name]


def ring_allreduce_time(
    model_params: float,
    num_gpus: int,
    link_bw_gbs: float,
    dtype_bytes: float = 4,
    overlap_factor: float = 0.9,
) -> RingAllReduce:
    """Each GPU sends 2(N - 1)/N of the gradients, and ``overlap_factor`` of that time is hidden."""
    sizes = {"model_params": model_params, "link_bw_gbs": link_bw_gbs, "dtype_bytes": dtype_bytes}
    for key, value in sizes.items():
        if not 0 < value < math.inf:
            raise InputError(f"must be a number above 0, not {value!r}", key=key)
    if num_gpus < 1 or num_gpus % 1:
        raise InputError(f"must be a whole number from 1 up, not {num_gpus!r}", key="num_gpus")
    if not 0 <= overlap_factor <= 1:
        raise InputError(f"must be from 0 to 1, not {overlap_factor!r}", key="overlap_factor")

    data_gb = model_params * dtype_bytes / 1e9
    sent_gb = 2 * (num_gpus - 1) / num_gpus * data_gb
    if link_bw_gbs >= 100:
        bottleneck = "compute: the link keeps up"
    elif link_bw_gbs >= 10:
        bottleneck = "mixed: compute and the link both count"
    else:
        bottleneck = "communication: the link sets the pace"
    return RingAllReduce(data_gb, sent_gb, sent_gb / link_bw_gbs * (1 - overlap_factor) * 1e3, bottleneck)
