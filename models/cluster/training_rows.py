"""Rows of training runs: the job that each describes, and the model's step time for it."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from ...base.errors import InputError
from . import validity
from .arrays import Values, stack, take
from .catalogue import FRAMEWORKS, GPUS, NODES, SCALE_OUTS, SCALE_UPS, Framework, squeeze
from .constants import Constants, unfitted
from .estimate import Workload
from .jobs import RECOMPUTES, ZEROS, Groups, Job, Layout, Training, groups_of, job_of
from .kernels import fits, model_flops
from .machine import MAX_GPUS, Machine, assemble
from .step import step, traffic
from .tables import Row
from .transformer import MODELS, Transformer

_FINER = ("dense_layers", "q_rank", "kv_rank", "rope_dim", "windowed_layers", "window")


class TrainingRows:
    """The rows as arrays. Only columns that describe hardware and workload are read."""

    needs = ("layers", "hidden", "seq", "global_batch")
    measured_columns = ("step_time_s",)
    predicted_columns = ("predicted_step_s",)
    model = "training"

    def __init__(self, rows: Sequence[Row], links: Constants) -> None:
        """``links`` holds the constants of the collectives, which a fit to training runs leaves alone."""
        self.notes: set[str] = set()
        frameworks = [_framework(row, self.notes) for row in rows]
        runs = [self._run(row, framework, links) for row, framework in zip(rows, frameworks, strict=True)]
        self._efficiencies = [framework.efficiency for framework in frameworks]
        self.jobs = stack([job for job, _ in runs])
        self._traffic = traffic(self.jobs, stack([groups for _, groups in runs]), links)

    def predict(self, k: Constants) -> Values:
        """Seconds, as one column."""
        efficiency = np.array([k[name] for name in self._efficiencies])
        return step(self.jobs, self._traffic, k, efficiency).total[:, None]

    def steps_from_flops(self, rows: Sequence[Row]) -> Values:
        """The step time that each row's model TFLOP/s implies, or 0 where it gives none."""
        stated = np.array(
            [
                row.number("tflops_per_gpu", 0) * (row.text("flops_convention") == "model FLOPs")
                for row in rows
            ]
        )
        return np.where(
            stated > 0, model_flops(self.jobs) / self.jobs.gpus / np.maximum(stated, 1e-9) / 1e12, 0
        )

    def _run(self, row: Row, framework: Framework, links: Constants) -> tuple[Job, Groups]:
        try:
            model, training = _model(row), _training(row, framework)
        except InputError as error:
            raise error if error.file else row.error(error.key, error.problem) from None
        layouts = _layouts(row, model, training, framework)
        machine = _machine(
            row, int(layouts[0].tp * layouts[0].cp * layouts[0].dp * layouts[0].pp), self.notes
        )
        layout = layouts[0]
        if len(layouts) > 1:
            # A published run was tuned, so what it leaves unsaid is what runs fastest. The unfitted
            # constants choose, so that no fit can steer the choice.
            jobs = job_of(machine, model, training, stack(layouts))
            times = step(
                jobs, traffic(jobs, groups_of(machine, links, jobs.layout), links), unfitted(), 1
            ).total
            allowed = fits(jobs) | (jobs.layout.micro_batch == layout.micro_batch)
            layout = take(jobs.layout, np.argmin(np.where(allowed, times, np.inf)))
        workload = Workload(machine, model, training, links)
        self.notes.update(validity.of_training(workload, layout))
        return workload.job(layout), groups_of(machine, links, layout)


def _framework(row: Row, notes: set[str]) -> Framework:
    name = row.text("framework")
    if not FRAMEWORKS.find(name) and "deepspeed" in squeeze(name):
        name = "deepspeed"
    found = FRAMEWORKS.within(name) or FRAMEWORKS["megatron-core"]
    if name and not FRAMEWORKS.find(row.text("framework")):
        notes.add(f"framework {row.text('framework')!r} is not in the catalogue; taken as {found.name}")
    return found


def _model(row: Row) -> Transformer:
    hidden = row.count("hidden")
    optional = ("kv_heads", "head_dim", "ffn", "vocab", "experts", "top_k", "expert_ffn")
    table = {column: count for column in optional if (count := row.count(column, 0))}
    table |= {
        "layers": row.count("layers"),
        "hidden": hidden,
        "heads": row.count("heads", max(hidden // 128, 1)),
    }
    finer: dict[str, float] = {column: row.count(column, 0) for column in _FINER if row.text(column)}
    if row.text("shared_experts"):
        finer["shared_experts"] = row.number("shared_experts", 0)
    if (tied := row.flag("tied_embeddings")) is not None:
        finer["tied_embeddings"] = tied
    model = Transformer.parse(table | finer | {"gated_mlp": bool(row.flag("gated_mlp"))})
    # Most tables say nothing of latent attention, windows or shared experts. A public shape implies them.
    telling = ("layers", "hidden", "heads", "experts", "top_k", "expert_ffn")
    twins = (
        preset for preset in MODELS if all(getattr(preset, key) == getattr(model, key) for key in telling)
    )
    twin = next(twins, None) if model.experts else None
    return twin.replace(**finer) if twin else model


def _training(row: Row, framework: Framework) -> Training:
    precision = row.text("precision").lower()
    return Training.parse(
        {
            "framework": framework.name,
            "precision": "fp4"
            if "fp4" in precision
            else "fp8"
            if re.search("fp8|e4m3|int8", precision)
            else "bf16",
            "seq": row.count("seq"),
            "global_batch": row.count(
                "global_batch", row.count("micro_batch", 0) * row.count("dp", 0) or None
            ),
            "sequence_parallel": row.flag("seq_parallel"),
        }
    )


def _layouts(row: Row, model: Transformer, training: Training, framework: Framework) -> list[Layout]:
    """Every layout that the row may mean, the smallest micro-batch first."""
    tp, pp, cp, ep = (row.count(column, 1, most=MAX_GPUS) for column in ("tp", "pp", "cp", "ep"))
    gpus = row.count("gpus", tp * pp * cp * row.count("dp", 1, most=MAX_GPUS), most=1 << 62)
    if gpus > MAX_GPUS:
        raise row.error("gpus", f"more than the limit of {MAX_GPUS:,}")
    if tp * pp * cp > gpus:
        raise row.error("gpus", f"tp × pp × cp is {tp * pp * cp}, which is more than the {gpus} GPUs")
    dp = gpus // (tp * pp * cp)
    share = max(training.global_batch // dp, 1)
    sizes = (
        [row.count("micro_batch", 0)]
        if row.count("micro_batch", 0)
        else [n for n in range(1, 65) if share % n == 0]
    )
    most_chunks = min(model.layers // pp, 8) if pp > 1 else 1
    chunks = [row.count("interleave", 0)] if row.count("interleave", 0) else range(1, max(most_chunks, 1) + 1)
    zero, recompute = ZEROS.index(_zero(row, framework)), RECOMPUTES.index(_recompute(row, framework))
    ep = min(ep, tp * cp * dp)
    return [
        Layout(tp, pp, dp, cp, ep, chunk, size, zero, recompute) for size, chunk in product(sizes, chunks)
    ]


def _zero(row: Row, framework: Framework) -> str:
    words = {
        "kept|distopt|distributedoptim|(zero|stage)1|^1$": "zero1",
        "(zero|stage)3|^3$": "zero3",
        "shardweights|fullshard|hybrid": "fsdp",
        "shardgrad|(zero|stage)2|^2$|zerooffload": "zero2",
        "^no$|none|noshard|ddp|^off$|0$": "none",
        "fsdp": "fsdp",
    }
    text = squeeze(row.text("zero"))
    return next((zero for pattern, zero in words.items() if re.search(pattern, text)), framework.zero)


def _recompute(row: Row, framework: Framework) -> str:
    text = squeeze(row.text("recompute"))
    if not text or "default" in text:
        return framework.recompute
    if row.flag("recompute") is False or re.match("none|disabled|no(recomp|checkpoint)", text):
        return "none"
    return "full" if row.flag("recompute") or re.search("full|block|yes|true|^all$", text) else "selective"


def _machine(row: Row, gpus: int, notes: set[str]) -> Machine:
    network = row.text("network")
    named = NODES.within(network)
    gpu = GPUS.within(row.text("gpu")) or GPUS[named.gpu if named else "H100"]
    if not GPUS.within(row.text("gpu")):
        notes.add(f"gpu {row.text('gpu')!r} is not in the catalogue; taken as {gpu.name}")
    node = named or next((node for node in NODES if node.scale_up == gpu.scale_up), NODES["pcie-l40s"])
    scale_up = SCALE_UPS[node.scale_up if named else gpu.scale_up]
    if "pcie" in squeeze(network) and scale_up.family != "pcie":
        scale_up = SCALE_UPS[gpu.host_link]
    per_node = min(node.gpus, gpus)
    scale_out = (None if named else SCALE_OUTS.within(network)) or SCALE_OUTS[node.scale_out]
    if gpu.host_link == "pcie6-x16" and not SCALE_OUTS.within(network):
        scale_out = SCALE_OUTS["ib_xdr"]
    nics, nic_gbs = node.nics, scale_out.nic_rate
    if rate := re.search(r"(\d+)\s*[x×]\s*(\d+)\s*G|(\d+(?:\.\d+)?)\s*([GT])", network):
        nics = min(int(rate[1] or node.gpus), 64) or 1
        gbs = float(rate[2] or rate[3]) * (1000 if rate[4] == "T" else 1) / 8
        for_node = not rate[1] and ("node" in network.lower() or (gbs > 100 and "gpu" not in network.lower()))
        nic_gbs = gbs / (nics if for_node else 1) or nic_gbs
    return assemble(
        gpu, -(-gpus // per_node), per_node, scale_up, scale_out, nics_per_node=nics, nic_gbs=nic_gbs
    )
