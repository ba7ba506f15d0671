"""What is each student's own in lab 3."""

from dataclasses import dataclass

from busloom.labs import draw

from .faults import COMMON_READ_FAULT, COMMON_WRITE_FAULT, READ_FAULTS, WRITE_FAULTS, ReadFault, WriteFault

_NEEDS = [
    (percent / 100, (98 - percent) / 100)
    for percent in range(15, 88, 2)
    if not (46 < percent < 52 or 70 < percent < 78)
]
"""Each leaves a window of 0.02 for the display's share. None holds a half or three quarters."""


@dataclass(frozen=True)
class Drawn:
    is_own: bool = draw(False, [True])
    think_cycles: int = draw(0, range(2, 25))
    beats: int = draw(4, [2, 3])
    """In step 2's bursts."""
    ready: float = draw(1, [percent / 100 for percent in range(25, 91)])
    """The share of cycles in which a manager takes a beat, in step 2."""
    needs: tuple[float, float] = draw((0.7, 0.2), _NEEDS)
    """The beats a cycle that the display and the CPU must get."""
    addr_width: int = draw(20, range(21, 33))
    id_width: int = draw(4, range(3, 9))
    w_stages: int = draw(1, [2, 3, 4])
    """The registers in the bridge's W channel."""
    read_fault: ReadFault = draw(COMMON_READ_FAULT, READ_FAULTS)
    write_fault: WriteFault = draw(COMMON_WRITE_FAULT, WRITE_FAULTS)

    @property
    def payloads(self) -> dict[str, dict[str, int]]:
        """The signals of each of the bridge's channels, with their widths."""
        address = {"id": self.id_width, "addr": self.addr_width, "len": 8, "size": 3, "burst": 2}
        fields = {
            "aw": address,
            "w": {"data": 32, "strb": 4, "last": 1},
            "b": {"id": self.id_width, "resp": 2},
            "ar": address,
            "r": {"id": self.id_width, "data": 32, "resp": 2, "last": 1},
        }
        return {
            channel: {channel + name: bits for name, bits in own.items()} for channel, own in fields.items()
        }
