"""Lab 1, for any student."""

from busloom.app import measure
from lab_support import answer, changed

PERSONAL = [
    "share_of_4",
    "share_of_7",
    "latency_light",
    "latency_heavy",
    "last_at_030",
    "third_at_045",
    "fair",
    "stalls",
    "cpu_first",
    "cpu_share",
]

ARBITER = """from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Arbiter(wiring.Component):
    def __init__(self, count):
        self.seats = [each for each in {order} if each < count]
        super().__init__({{"request": In(count), "accept": In(1), "grant": Out(count)}})

    def elaborate(self, platform):
        m = Module()
        next_in_line = Signal.like(self.request)
        asking, winner = (Cat(pins[seat] for seat in self.seats) for pins in (self.request, self.grant))
        pool = Mux((asking & next_in_line).any(), asking & next_in_line, asking)
        m.d.comb += winner.eq(pool & -pool)
        with m.If(self.accept & asking.any()):
            m.d.sync += next_in_line.eq(-(winner << 1))
        return m
"""


def hardware(drawn):
    cpu_first = changed("bus", "cpu_first.v", "!= 3", f"!= {drawn.cpu_turns}")
    for old, new in {
        "[1:0]": "[3:0]",
        "~1": "~{bit}",
        "? 1": "? {bit}",
        "request[0]": "request[{cpu}]",
    }.items():
        cpu_first = cpu_first.replace(old, new.format(cpu=drawn.cpu, bit=1 << drawn.cpu))
    return {"arbiter.py": ARBITER.format(order=drawn.order), "cpu_first.v": cpu_first}


def solve(folder, drawn):
    """Shares are predicted, so the grader's runs are held to the closed forms too."""
    for name, text in hardware(drawn).items():
        (folder / name).write_text(text)
    traffic = {"sink_ready": drawn.ready, "packet_flits": drawn.packet, "cycles": 2_000_000}
    light, heavy = (
        measure(folder / "bus.toml", load, **traffic).points[0] for load in (drawn.light, drawn.heavy)
    )
    answer(
        folder,
        share_of_4=f"{drawn.ready / 4:.3f}",
        share_of_7=f"{drawn.ready / 7:.3f}",
        latency_light=f"{light.latency_mean:.1f}",
        latency_heavy=f"{heavy.latency_mean:.1f}",
        last_at_030=f"{1 - sum(drawn.offers_030[:3]):.2f}",
        third_at_045=f"{1 - sum(drawn.offers_045[:2]):.2f}",
    )
