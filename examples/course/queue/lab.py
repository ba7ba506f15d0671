"""A teacher's lab: the queue that forms at one output of a switch."""

from dataclasses import dataclass

from busloom.app import measure
from busloom.labs import CheckError, Lab, Number, Task, Work, draw, number_from


@dataclass(frozen=True)
class Drawn:
    inputs: int = draw(2, among=range(3, 9))
    flits: int = draw(2, among=range(4, 24))


def latency(work: Work[Drawn], load: float, flits: int) -> float:
    switch = work.given("switch.toml")
    result = measure(switch, load, packet_flits=flits, cycles=1_000_000, seed=work.seed)
    return result.points[0].latency_mean or 0


def predicts(work: Work[Drawn]) -> None:
    model = work.function("model.py", "latency")
    for _ in range(3):
        load, flits = work.rng.randint(40, 70) / 100 / work.drawn.inputs, work.rng.randint(2, 16)
        call = f"latency({load:.3f}, {flits})"
        predicted, measured = number_from(model(load, flits), call), latency(work, load, flits)
        if not abs(predicted / measured - 1) <= 0.1:
            raise CheckError(f"{call} gives {predicted:.1f}, and the RTL took {measured:.1f} cycles")


def tasks(drawn: Drawn) -> list[Number | Task]:
    title = f"The mean latency of packets of {drawn.flits} flits, at load 0.05"
    return [
        Number(
            "mean", 30, title, lambda work: latency(work, 0.05, drawn.flits), relative=0.02, unit="cycles"
        ),
        Task("model", 70, "model.py is within 10% of the RTL", predicts),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++"])
