"""Links with AXI4 ports, for the tests."""

import random
from contextlib import suppress

from busloom.base import InputError
from busloom.rtl.link import LinkDesign
from busloom.tb.kinds import mutation_subjects

(SMALL,) = (each.replace(name="small_tunnel") for each in mutation_subjects("link") if each.axi)

TUNNEL_SEEDS = range(3)
_LINK_CHOICES = {
    "code": ["8b10b", "64b66b", "128b130b", "flit"],
    "credits": [2, 8, 32],
    "max_payload": [48, 128, 256],
    "wire_delay": [0, 1, 40],
    "elastic_buffer": [False, True],
}
_AXI_CHOICES = {
    "addr_width": [12, 40, 64],
    "id_width": [0, 1, 9],
    "max_open": [1, 2, 5],
    "buffer_depth": [8, 16, 32],
    "timeout": [6000, 12_000],
}
_WIDTHS = [(1, 128), (2, 8), (1, 32)]
"""Lanes, and bits of data: wider than the link, narrower, and the same."""


def random_tunnel(seed):
    """The first draw that is not refused."""
    rng, (lanes, data_width) = random.Random(f"tunnel {seed}"), _WIDTHS[seed % len(_WIDTHS)]
    while True:
        link, axi = (
            {key: rng.choice(each) for key, each in table.items()} for table in (_LINK_CHOICES, _AXI_CHOICES)
        )
        axi["user_width"] = {name: rng.choice([0, 1, 7, 40]) for name in ("aw", "w", "b", "ar", "r")}
        with suppress(InputError):
            return LinkDesign.parse(
                {
                    "name": f"random{seed}",
                    "lanes": lanes,
                    "user_clock": seed % 3 == 1,
                    **link,
                    "axi": axi | {"data_width": data_width},
                }
            )
