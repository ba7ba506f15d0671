"""Lab 8: all-reduce, the placement of TP, PP and DP, and the best cluster for a budget."""

from collections.abc import Mapping

from busloom.app import collective, measure, train
from busloom.labs import Lab, Number, Question, Task, Work

from . import allreduce, designs
from .drawn import Drawn


def _step(name: str, title: str, changes: Mapping[str, int]) -> Number:
    def seconds(work: Work) -> float:
        return train(work.given("cluster.toml"), overrides=changes).step_time_s

    return Number(name, 4, title, seconds, relative=0.005, unit="s")


def tasks(drawn: Drawn) -> list[Task | Question]:
    flits, small, large = drawn.mesh_flits, f"{drawn.small_mib} MiB", f"{drawn.large_mib} MiB"
    return [
        Task("ring", 12, "Step 1: a ring all-reduce, for any number of ranks", allreduce.is_a_ring),
        Task("halving_doubling", 12, "Step 1: an all-reduce in 2 log N steps", allreduce.halves_and_doubles),
        Task(
            "on_the_mesh",
            10,
            f"Step 1: it ends within {allreduce.MOST_CYCLES} cycles on the mesh's RTL",
            allreduce.is_fast_on_the_mesh,
            needs=["halving_doubling"],
        ),
        Number(
            "mesh_ring",
            4,
            f"Step 1: busloom's ring all-reduce of {flits:,} flits on the mesh",
            lambda work: (
                measure(allreduce.MESH, collective="ring-allreduce", collective_flits=flits).completion_cycles
                or 0
            ),
            relative=0.01,
            unit="cycles",
        ),
        Number(
            "small_ring",
            4,
            f"Step 2: a ring all-reduce of {small} on the cluster",
            lambda work: (
                collective(work.given("cluster.toml"), "all_reduce", small, algorithm="ring").time_us
            ),
            relative=0.01,
            unit="us",
        ),
        Number(
            "bus_bandwidth",
            4,
            f"Step 2: the bus bandwidth of the best all-reduce of {large}",
            lambda work: collective(work.given("cluster.toml"), "all_reduce", large).busbw_gbs,
            relative=0.01,
            unit="GB/s",
        ),
        _step("tp_inside", "Step 3: the training step with TP 8 and PP 4", {}),
        _step("tp_across", "Step 3: with TP 16 and PP 2", {"training.tp": 16, "training.pp": 2}),
        _step(
            "few_credits",
            "Step 3: with TP 8 and PP 4, and 4 credits on each NVLink",
            {"scale_up.link.credits": 4},
        ),
        Task("layout", 22, "Step 4: one layout for two networks", designs.suits_both_networks),
        Task(
            "purchase", 20, "Step 5: the fastest cluster for the money and the power", designs.is_the_best_buy
        ),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++", "yosys"])
