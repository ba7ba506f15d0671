"""The faults that may be planted in the bridge. ``starter/bridge.v.jinja`` has the Verilog of each."""

from typing import Literal, NamedTuple


class ReadFault(NamedTuple):
    """A signal of AR or R that does not hold still while its channel is stalled."""

    signal: str
    how: Literal["eager", "gated", "pulse"]
    """It is loaded with no handshake; it is 0 but for a handshake; or it is high for one cycle only."""

    @property
    def channel(self) -> str:
        return "ar" if self.signal.startswith("ar") else "r"

    @property
    def test(self) -> str:
        """One that stalls its channel."""
        if self == COMMON_READ_FAULT:
            return "interleaved_read_data"
        return (
            "random_bursts/idle=0.0/stall=0.5" if self.channel == "ar" else "random_bursts/idle=0.5/stall=0.0"
        )


class WriteFault(NamedTuple):
    """A VALID of AW, W or B that waits for what it may not.

    Only its own tests hang, so the read fault can be found and fixed first.
    """

    channel: str
    waits_for: Literal["address", "data", "whole_burst", "awready", "wready", "reads"]

    @property
    def tests(self) -> str:
        return "one_direction_never_stalls" if self.waits_for == "reads" else "subordinate_waits"

    @property
    def test(self) -> str:
        if self.waits_for == "reads":
            return "one_direction_never_stalls_the_other/held=r"
        return "subordinate_waits_for_address_and_data/late=w"


COMMON_READ_FAULT, COMMON_WRITE_FAULT = ReadFault("rlast", "eager"), WriteFault("w", "address")

# RRESP, ARSIZE and ARBURST so seldom differ from one beat to the next that an eager one could go unseen.
# An RID or an ARLEN of 0 would break another rule first.
READ_FAULTS = [
    *(ReadFault(signal, "eager") for signal in ("rid", "rdata", "arid", "araddr", "arlen")),
    *(ReadFault(signal, "gated") for signal in ("rdata", "arid", "araddr", "arsize", "arburst")),
    *(ReadFault(signal, "pulse") for signal in ("rvalid", "arvalid")),
]
WRITE_FAULTS = [
    *(WriteFault("aw", cause) for cause in ("data", "whole_burst", "awready", "reads")),
    *(WriteFault("w", cause) for cause in ("awready", "wready")),
    WriteFault("b", "reads"),
]
