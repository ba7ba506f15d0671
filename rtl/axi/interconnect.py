"""A whole design: its crossbars, and between them and each port the adapters that the port needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import DomainRenamer, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.hierarchy import own_module
from .crossbar import AxiCrossbar, CrossbarConfig
from .crossing import ClockCrossing
from .design import AxiDesign, port_widths
from .downsizer import Downsizer
from .id_remap import IdRemapper
from .lite import AxiToLite, LiteToAxi
from .ports import Manager, Subordinate, clock_named
from .signature import CHANNELS, REQUESTS, Adapter, Widths, forward
from .slices import RegisterSlice
from .timeout import Timeout
from .upsizer import Upsizer
from .wishbone import AxiToWishbone, WishboneToAxi

MAX_ADAPTER_SLOTS = 16


@dataclass
class _Path:
    """A chain of adapters that grows from the manager's end. ``end`` drives whatever comes next."""

    m: Module
    platform: object
    name: str
    slots: int
    end: Any
    widths: Widths
    domain: str

    def add(self, role: str, adapter: Adapter, *key: object, domains: dict[str, str] | None = None) -> None:
        domains = domains or {"sync": self.domain}
        kept = own_module(self.platform, adapter, role, key=(self.widths, *key), domains=tuple(domains))
        self.m.submodules[f"{self.name}_{role}"] = DomainRenamer(domains)(kept)
        wiring.connect(self.m, self.end, adapter.up)
        self.end = adapter.down

    def convert(self, widths: Widths, domain: str) -> None:
        """Bring IDs, data and clock to those given. Clocks are crossed on the wider side, which is faster."""
        if widths.id < self.widths.id:
            self.add("id_remapper", IdRemapper(self.widths, widths.id, slots=self.slots), widths.id)
            self.widths = self.widths.replace(id=widths.id)
        if widths.data > self.widths.data:
            self.add("upsizer", Upsizer(self.widths, widths.data, slots=self.slots), widths.data)
            self.widths = self.widths.replace(data=widths.data)
        if domain != self.domain:
            crossing = ClockCrossing(self.widths, "up", "down", slots=self.slots)
            self.add("crossing", crossing, domains={"up": self.domain, "down": domain})
            self.domain = domain
        if widths.data < self.widths.data:
            self.add("downsizer", Downsizer(self.widths, widths.data, slots=self.slots), widths.data)
            self.widths = self.widths.replace(data=widths.data)

    def join(self, port: Any) -> None:
        """End at an AXI4 port, whose IDs may be wider."""
        for name in CHANNELS:
            source, sink = (self.end, port) if name in REQUESTS else (port, self.end)
            self.m.d.comb += forward(getattr(source, name), getattr(sink, name))


class AxiInterconnect(wiring.Component):
    """An AXI4 crossbar, with whatever adapters its ports need. Addresses pass unchanged.

    Reads and writes share nothing, and every channel moves one beat a cycle. The crossbar adds one cycle to
    a round trip, or two if a grant must move; its queues, if it has any, add one more, and adapters their
    own. A subordinate sees the manager's number above the ID. Responses keep their order within an ID, and
    otherwise may overtake; read data of different IDs may interleave. An address that is unmapped, or
    barred to its manager, gets DECERR for the whole burst.

    Requests leave from registers. Responses and READY pass from port to port combinationally, unless one
    of the two has ``slice = true``. Resets are synchronous, and each clock's may be used alone.
    """

    def __init__(self, design: AxiDesign) -> None:
        self._design, self._ports = design, design.port_map()
        self._slots = min(max(design.tuning.max_open, 2), MAX_ADAPTER_SLOTS)
        members = {end.prefix: In(end.signature) for end in self._ports.managers}
        super().__init__(members | {end.prefix: Out(end.signature) for end in self._ports.subordinates})
        # A port with the clock "mem" is in the domain ``mem_domain``, and all else is in ``sync``.
        self.managers: list[Any] = [getattr(self, end.prefix) for end in self._ports.managers]
        self.subordinates: list[Any] = [getattr(self, end.prefix) for end in self._ports.subordinates]

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        pairs = [(i, j) for i in range(len(design.managers)) for j in range(len(design.subordinates))]
        no_reads, no_writes = (
            {(i, j) for i, j in pairs if i not in allowed[j]}
            for allowed in (
                [design.allowed(each, role) for each in design.subordinates]
                for role in ("readers", "writers")
            )
        )
        config = CrossbarConfig(
            design.widths,
            len(design.managers),
            design.subordinates,
            no_reads,
            no_writes,
            design.arbiter,
            design.weights,
            *design.tuning,
            design.target,
        )
        m.submodules.crossbar = crossbar = AxiCrossbar(config)
        for i, (keys, end) in enumerate(zip(design.managers, self._ports.managers, strict=True)):
            path = _Path(
                m,
                platform,
                f"from_{end.name}",
                self._slots,
                wiring.flipped(self.managers[i]),
                end.widths,
                end.clock.domain,
            )
            self._lead_in(path, keys)
            path.join(crossbar.managers[i])

        ports = iter(self.subordinates)
        for keys, port in zip(design.subordinates, crossbar.subordinates, strict=True):
            path = _Path(m, platform, f"to_{keys.name}", self._slots, port, config.subordinate_widths, "sync")
            self._lead_out(path, keys, ports)
        return m

    def _lead_in(self, path: _Path, keys: Manager) -> None:
        inside = self._design.widths
        path.widths = path.widths.replace(user=inside.user)
        if keys.protocol == "axi4-lite":
            path.add("from_lite", LiteToAxi(path.widths))
        elif keys.protocol == "wishbone":
            path.add("from_wishbone", WishboneToAxi(path.widths, slots=self._slots))
        if keys.slice:
            path.add("slice", RegisterSlice(path.widths))
        path.convert(inside, "sync")

    def _lead_out(self, path: _Path, keys: Subordinate, ports: Iterator[Any]) -> None:
        outside = port_widths(keys, path.widths)
        if keys.timeout:
            path.add("timeout", Timeout(path.widths, keys.timeout, slots=self._slots), keys.timeout)
        # A bridge keeps the IDs itself.
        wanted = outside if keys.protocol == "axi4" else path.widths.replace(data=outside.data)
        path.convert(wanted, clock_named(keys.clock).domain if keys.clock else path.domain)
        if keys.slice:
            path.add("slice", RegisterSlice(path.widths))

        if keys.subordinates:
            self._nest(path, outside, keys.subordinates, ports)
        elif keys.protocol == "axi4":
            path.join(next(ports))
        else:
            bridge, role = (
                (AxiToLite, "to_lite") if keys.protocol == "axi4-lite" else (AxiToWishbone, "to_wishbone")
            )
            path.add(role, bridge(path.widths, slots=self._slots))
            wiring.connect(path.m, path.end, wiring.flipped(next(ports)))

    def _nest(self, path: _Path, widths: Widths, level: Sequence[Subordinate], ports: Iterator[Any]) -> None:
        """A crossbar with one manager has no contention, so it needs no queues."""
        no_reads, no_writes = (
            {(0, j) for j, each in enumerate(level) if each.access == barred}
            for barred in ("write-only", "read-only")
        )
        tuning = self._design.tuning._replace(queue_depth=0)
        config = CrossbarConfig(
            widths, 1, level, no_reads, no_writes, "round_robin", (), *tuning, self._design.target
        )
        crossbar = AxiCrossbar(config)
        path.m.submodules[f"{path.name}_crossbar"] = DomainRenamer(path.domain)(crossbar)
        path.join(crossbar.managers[0])
        for keys, port in zip(level, crossbar.subordinates, strict=True):
            self._lead_out(
                _Path(path.m, path.platform, f"to_{keys.name}", self._slots, port, widths, path.domain),
                keys,
                ports,
            )
