"""The test plan of the packet switch."""

from itertools import product

from ..coverage.plan import Bins, point
from ..stream.plan import Inside, StreamMonitor
from ..stream.switching_plan import SwitchingPlan


class SwitchPlan(SwitchingPlan):
    @property
    def depth(self) -> int:
        return self.design.queue_depth

    @property
    def overtakes(self) -> bool:
        return super().overtakes and self.design.queues == "voq"

    def queue_of(self, source: str, dest: str) -> tuple[str, ...]:
        return (source, dest) if self.design.queues == "voq" else (source,)

    @point
    def qos(self) -> Bins:
        """With `qos` pins, each input meets a rival that is more urgent, one as urgent, and one less so."""
        has_rivals = len(self.inputs) > 1 and any(pin.name == "s00_qos" for pin in self.verilog.pins)
        return product(self.inputs * has_rivals, _RIVALS)

    def on_start(self, monitor: StreamMonitor, source: int, packet: Inside) -> None:
        super().on_start(monitor, source, packet)
        for rival, packets in enumerate(monitor.inside if self.width("s00_qos") else ()):
            if rival != source and any(each.dest == packet.dest for each in packets):
                own, other = (monitor.read(f"s{each:02}_qos") for each in (source, rival))
                self.hit("qos", self.inputs[source], _RIVALS[(own >= other) + (own > other)])
                self.hit("qos", self.inputs[rival], _RIVALS[(own <= other) + (own < other)])


_RIVALS = ("rival more urgent", "rival as urgent", "rival less urgent")
