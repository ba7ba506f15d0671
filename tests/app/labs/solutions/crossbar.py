"""Lab 2, for any student."""

from busloom.app import measure
from lab_support import answer, changed

PERSONAL = ["fifo_4", "fifo_8", "permutation", "model", "voq_4", "no_starving", "throughput"]

MODEL = """def throughput(ports, cycles, rng):
    heads = [rng.randrange(ports) for _ in range(ports)]
    buffered, sent = [0] * ports, 0
    for _ in range(cycles):
        wanted = {{}}
        for source, dest in enumerate(heads):
            if buffered[dest] < 2:
                wanted.setdefault(dest, []).append(source)
        buffered = [count - (count > 0 and rng.random() < {ready}) for count in buffered]
        for dest, rivals in wanted.items():
            heads[rng.choice(rivals)] = rng.randrange(ports)
            buffered[dest] += 1
        sent += len(wanted)
    return sent / cycles / ports
"""


def files(drawn):
    ports = (
        f"[i for i in {drawn.input_order} if i < inputs], [o for o in {drawn.output_order} if o < outputs]"
    )
    matcher = changed("crossbar", "matcher.py", "range(inputs), range(outputs)", ports)
    matcher = matcher.replace("for i in self.inputs:", "for seat, i in enumerate(self.inputs):")
    matcher = matcher.replace("grant[i]", "grant[seat]")
    matcher = matcher.replace("self.match[i].eq", "Cat(self.match[i][o] for o in self.outputs).eq")
    return {"model.py": MODEL.format(ready=drawn.ready), "matcher.py": matcher}


def solve(folder, drawn):
    def accepted(pattern="uniform", **keys):
        traffic = {"pattern": pattern, "packet_flits": 1, "sink_ready": drawn.ready, "cycles": 100_000}
        return f"{measure(folder / 'switch.toml', 1, overrides=keys, **traffic).points[0].accepted:.3f}"

    for name, text in files(drawn).items():
        (folder / name).write_text(text)
    answer(
        folder,
        fifo_4=accepted(),
        fifo_8=accepted(inputs=8, outputs=8),
        permutation=accepted("neighbor"),
        voq_4=accepted(queues="voq"),
    )
