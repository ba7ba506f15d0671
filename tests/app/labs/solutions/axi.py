"""Lab 3, for any student."""

import re
from itertools import pairwise

from busloom.app import measure, sim, start_lab
from busloom.labs.lab3_axi.samples import handshakes, samples
from lab_support import answer, changed

PERSONAL = [
    "single_beats",
    "bursts_of_16",
    "open_for_full_rate",
    "one_id",
    "many_ids",
    "tuned",
    "reads_hold",
    "writes_flow",
    "whole_bench",
]

READ_FIXES = {
    r"if \((\w+)valid\) (\w+ <=)": r"if (\1valid && \1ready) \2",
    r"= \w+ && \w+ \? (\w+) : 0;": r"= \1;",
    r"else (\w+) <= (\w+valid) && (\w+ready);": r"else if (\3) \1 <= \2;",
}


def with_reads_fixed(text):
    for wrong, right in READ_FIXES.items():
        text = re.sub(wrong, right, text)
    return text


def with_writes_fixed(text):
    return re.sub(r"(_may_go = ).*;", r"\g<1>1;", text)


def failure(folder, test):
    """The message and the waveform of a test of the bridge as it stands."""
    (ran,) = sim(
        folder / "bridge.toml", simulator="icarus", test=test, waves=True, output=folder / "build"
    ).tests
    return ran.outcome.failure, samples(ran.outcome.waves)


def debug(folder, drawn):
    """Steps 5 and 6: the answers come from the waveforms, and each fix changes one line."""
    bridge = folder / "bridge.v"
    channels = {channel: ("m00", "s00") if channel in "rb" else ("s00", "m00") for channel in drawn.payloads}

    message, cycles = failure(folder, drawn.read_fault.test)
    assert "VALID was waiting for READY" in message
    changed_signal = next(
        name
        for before, now in pairwise(cycles)
        for channel, (_, far) in channels.items()
        if (before[f"{far}_axi_{channel}valid"], before[f"{far}_axi_{channel}ready"]) == (1, 0)
        for name in (f"{channel}valid", *drawn.payloads[channel])
        if before[f"{far}_axi_{name}"] != now[f"{far}_axi_{name}"]
    )
    bridge.write_text(with_reads_fixed(bridge.read_text()))

    message, cycles = failure(folder, drawn.write_fault.test)
    assert "deadlock" in message
    held = {
        channel: len(handshakes(cycles, f"{near}_axi_{channel}"))
        - len(handshakes(cycles, f"{far}_axi_{channel}"))
        for channel, (near, far) in channels.items()
    }
    (withheld,) = (
        f"{channel}valid"
        for channel, (_, far) in channels.items()
        if held[channel] and not cycles[-1][f"{far}_axi_{channel}valid"]
    )
    bridge.write_text(with_writes_fixed(bridge.read_text()))
    return {"changed_signal": changed_signal, "withheld_signal": withheld, "beats_held": held["w"]}


def tuned(drawn):
    display = round(100 * drawn.needs[0]) + 1
    return changed("axi", "tuned.toml", "[3, 1]", f"[{display}, {100 - display}]")


def solve(folder, drawn):
    def accepted(**keywords):
        return measure(folder / "soc.toml", cycles=100_000, **keywords).points[0].accepted

    loop = {"pattern": "straight", "think_cycles": drawn.think_cycles}
    uniform = {"load": 1, "packet_flits": drawn.beats, "sink_ready": drawn.ready}
    single = accepted(outstanding=1, packet_flits=1, **loop)
    answer(
        folder,
        single_beats=f"{single:.3f}",
        bursts_of_16=f"{accepted(outstanding=1, packet_flits=16, **loop):.3f}",
        open_for_full_rate=next(
            count
            for count in range(round(1 / single) - 1, 64)
            if accepted(outstanding=count, packet_flits=1, **loop) > 0.999
        ),
        one_id=f"{accepted(overrides={'id_buckets': 1}, **uniform):.3f}",
        many_ids=f"{accepted(**uniform):.3f}",
    )
    (folder / "tuned.toml").write_text(tuned(drawn))
    (folder / "bridge.v").unlink()
    start_lab("axi", folder)
    answer(folder, **debug(folder, drawn))
