"""Rows of serving benchmarks: the copy of a model that each describes, and its latencies."""

import re
from collections.abc import Sequence

import numpy as np

from ...base.errors import InputError
from .arrays import Values
from .catalogue import GPUS, SCALE_OUTS, SCALE_UPS
from .constants import Constants
from .machine import assemble
from .serving import Replica, Serving
from .tables import Row
from .transformer import MODELS, Transformer


class ServingRows:
    """Such a table has no columns for a model's shape, so ``model`` must name a preset or state it."""

    needs = ("model", "system", "isl", "osl")
    measured_columns = ("ttft_ms", "tpot_ms")
    predicted_columns = ("predicted_ttft_ms", "predicted_tpot_ms")
    model = "serving"

    def __init__(self, rows: Sequence[Row]) -> None:
        self.notes: set[str] = set()
        self.replicas = [_replica(row) for row in rows]

    def predict(self, k: Constants) -> Values:
        """Milliseconds to the first token, and for each later one."""
        return 1e3 * np.array([replica.latency(k)[:2] for replica in self.replicas], dtype=float)


def _replica(row: Row) -> Replica:
    tp, pp, precision = (
        row.count("tp", 1, most=1024),
        row.count("pp", 1, most=1024),
        row.text("precision").lower(),
    )
    try:
        gpu = GPUS.within(row.text("system")) or GPUS.named(row.text("system"), key="system")
        serving = Serving.parse(
            {
                "precision": next((name for name in ("fp4", "fp8") if name in precision), "bf16"),
                "pp": pp,
                "batch": row.count("batch", 1),
                "prompt_tokens": row.count("isl"),
                "output_tokens": row.count("osl"),
            }
        )
        model = _model(row.text("model"))
    except InputError as error:
        raise error if error.file else row.error(error.key, error.problem) from None
    machine = assemble(gpu, -(-tp * pp // 8), 8, SCALE_UPS[gpu.scale_up], SCALE_OUTS["ib_ndr"])
    return Replica(machine, model, serving, tp)


def _model(text: str) -> Transformer:
    if shape := re.search(r"(\d+) layers, hidden (\d+)", text):
        layers, hidden = map(int, shape.groups())
        return Transformer.parse({"layers": layers, "hidden": hidden, "heads": max(hidden // 128, 1)})
    return MODELS.within(text) or MODELS.named(text, key="model")
