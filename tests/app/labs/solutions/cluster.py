"""Any student's lab 8, done as its handout says."""

from itertools import chain

from busloom import app
from lab_support import answer, set_keys

PERSONAL = [
    *("on_the_mesh", "mesh_ring", "small_ring", "bus_bandwidth", "tp_inside", "tp_across", "few_credits"),
    *("layout", "purchase"),
]
THIN = {"scale_out.nics_per_node": 1, "scale_out.nic_rate": "200 Gb/s"}


def solve(folder, drawn):
    system = folder / "cluster.toml"

    def step(*overrides):
        return f"{app.train(system, overrides=overrides).step_time_s:.4g}"

    set_keys(folder / "allreduce.py", RANK_AT_NODE=list(chain(*drawn.rank_rows)))
    ring = app.measure("mesh_4x4", collective="ring-allreduce", collective_flits=drawn.mesh_flits)
    small, large = (
        app.collective(system, "allreduce", f"{n}MiB") for n in (drawn.small_mib, drawn.large_mib)
    )
    answer(folder, mesh_ring=ring.completion_cycles, small_ring=round(small.algorithms_us["ring"]))
    answer(folder, bus_bandwidth=f"{large.busbw_gbs:.4g}", few_credits=step("scale_up.link.credits=4"))
    answer(folder, tp_inside=step(), tp_across=step("training.tp=16", "training.pp=2"))

    job = system.read_text().partition("tp = ")[0]
    lay_out(folder / "layout.toml", job)
    buy(folder / "purchase.toml", job, drawn)


def lay_out(file, job):
    def both_steps(layout):
        file.write_text(job + "".join(f"{key} = {value!r}\n" for key, value in layout.items()))
        return sum(app.train(file, overrides=network).step_time_s for network in ({}, THIN))

    file.write_text(job)
    both_steps(
        min((plan.layout_keys for plan in app.plan(file, top=8, overrides=THIN).plans), key=both_steps)
    )


def buy(file, job, drawn):
    """Nearly as many fast nodes as the limits allow, with all the NICs that then fit."""

    def step(node, nodes, nics):
        keys = {"cluster.node": node, "cluster.nodes": nodes, "scale_out.nics_per_node": nics}
        found = app.train(file, overrides=keys)
        room = min(drawn.budget_usd / found.cost.price_usd, drawn.power_kw / found.cost.power_kw)
        return found.step_time_s, room

    def offers(node):
        most, nics = int(12 * step(node, 12, 1)[1]), 8
        for nodes in range(most - 2, most + 1):
            while nics and (found := step(node, nodes, nics))[1] < 1:
                nics -= 1
            if nics:
                yield found[0], node, nodes, nics

    file.write_text(f"{job}\n[scale_out]\nnics_per_node = 8\n")
    _, node, nodes, nics = min(chain(offers("dgx-h100"), offers("dgx-h200")))
    set_keys(file, node=node, nodes=nodes, nics_per_node=nics)
