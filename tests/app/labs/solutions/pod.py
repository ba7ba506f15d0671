"""Any student's lab 10, done as its handout says."""

from functools import partial
from math import ceil

from busloom import app
from lab_support import answer, set_keys

PERSONAL = [
    *("sent", "ring_large", "switch_large", "flit_cycles", "short_hop", "full_hop"),
    *("switch_cycles", "ring_cycles", "buffers"),
    *("activations", "ring_bound", "step_switch", "step_ring", "equal_bandwidth"),
]


def solve(folder, drawn):
    def cycles(name, flits):
        found = app.measure(folder / "pod.toml", collective=f"{name}-allreduce", collective_flits=flits)
        return found.completion_cycles

    ring, switch = partial(cycles, "ring"), partial(cycles, "switch")
    chips, packet, large, steps = drawn.chips, drawn.packet_flits, drawn.large_flits, 2 * (drawn.chips - 1)
    flit_cycles = (switch(2 * large) - switch(large)) / large
    short_hop, full_hop = ring(8 * chips) / steps, ring(packet * chips) / steps
    answer(folder, sent=steps * large // chips, ring_large=ring(large), switch_large=switch(large))
    answer(folder, flit_cycles=f"{flit_cycles:.3f}", short_hop=round(short_hop), full_hop=round(full_hop))

    stored = (full_hop - short_hop) / (packet - 8)
    fixed, adders = short_hop - 8 * stored - 2 * drawn.wire_delay, switch(packet) - full_hop
    fitted = {"FLIT_CYCLES": flit_cycles, "FIXED": fixed, "STORED": stored, "ADDERS": adders}
    set_keys(folder / "model.py", PACKET=packet, **fitted)
    set_keys(folder / "buffers.toml", **buffers(drawn, fixed + adders))
    set_keys(
        folder / "buffers.toml", chips=chips, header_bytes=drawn.header_bytes, wire_delay=drawn.wire_delay
    )
    training(folder, drawn)


def buffers(drawn, fixed):
    """The fastest of the designs whose credits cover the loop, and that meet the first target."""

    def designs():
        for rows in range(16, 128):
            packet, credits = (rows + drawn.header_bytes / 4) * 1.019, drawn.budget_bytes // (4 * rows)
            between_acks = credits - ceil((2 * drawn.wire_delay + packet + rows + 63) / packet)
            if between_acks > 0:
                first = fixed + 2 * drawn.wire_delay + 4 * rows
                flit = (packet + 4 / between_acks) / rows * 65 / 64
                interval = int(packet * (between_acks - 0.5))
                if first + drawn.small_flits * flit < drawn.small_cycles:
                    yield flit, {"max_payload": 4 * rows, "credits": credits, "ack_interval": interval}

    return min(designs(), key=lambda each: each[0])[1]


def training(folder, drawn):
    def step(reduce, bandwidth=drawn.bandwidth_gbs):
        changes = {"scale_up.switch.reduce": reduce, "scale_up.bandwidth": f"{bandwidth} GB/s"}
        return app.train(folder / "cluster.toml", overrides=changes).step_time_s

    size, summed = drawn.seq * drawn.hidden * 2, step(True)
    sent = size * 2 * 7 / 8 * 4 * (drawn.layers / 4) * drawn.micro_batches
    answer(folder, activations=size / 2**20, ring_bound=f"{sent / drawn.bandwidth_gbs / 1e9:.4g}")
    answer(folder, step_switch=f"{summed:.4g}", step_ring=f"{step(False):.4g}")
    # Most of what depends on the bandwidth goes as its inverse, so two secants are enough.
    slow, fast = drawn.bandwidth_gbs, 1.5 * drawn.bandwidth_gbs
    for _ in range(2):
        share = (step(False, slow) - summed) / (step(False, slow) - step(False, fast))
        fast = 1 / (1 / slow + share * (1 / fast - 1 / slow))
    answer(folder, equal_bandwidth=round(fast))
