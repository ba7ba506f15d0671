"""Wishbone B4, pipelined, as an Amaranth signature."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class WishboneSignature(wiring.Signature):
    """Seen from the manager. ``adr`` is a byte address, and ``sel`` has a bit for each byte."""

    def __init__(self, addr_width: int, data_width: int, *, lock: bool = False) -> None:
        request = {
            "cyc": 1,
            "stb": 1,
            "we": 1,
            "adr": addr_width,
            "sel": data_width // 8,
            "dat_w": data_width,
        }
        request |= {"lock": 1} if lock else {}
        reply = {"stall": 1, "ack": 1, "err": 1, "dat_r": data_width}
        super().__init__(
            {name: Out(n) for name, n in request.items()} | {name: In(n) for name, n in reply.items()}
        )
