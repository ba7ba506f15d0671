"""Any student's lab 7, done as its handout says."""

import runpy
from math import ceil

from busloom import app
from lab_support import answer, set_keys

PERSONAL = ["starved", "ample", "loop", "goodput", "noisy", "noisy_goodput", "buffers"]


def solve(folder, drawn):
    def goodput(payload=None, ber=0, **overrides):
        files = {"design": folder / "link.toml", "catalogues": [folder / "cable.toml"]}
        found = app.price_link("cable", payload, overrides=overrides, bit_error_rate=ber, **files)
        return float(f"{found['effective_gbs']:.4g}")

    loop = drawn.credits * drawn.small_write / goodput(drawn.small_write) * drawn.clock_ghz
    answer(folder, starved=goodput(), ample=goodput(credits=32), loop=f"{loop:.1f}")
    answer(folder, noisy=goodput(ber=drawn.ber, credits=32))
    write_files(folder, drawn)


def write_files(folder, drawn):
    """The model, and the buffer that it finds to be furthest above both targets. This needs no simulator."""
    set_keys(folder / "model.py", CLOCK_GHZ=drawn.clock_ghz, HEADER_BYTES=drawn.header_bytes)
    model = runpy.run_path(folder / "model.py")["goodput"]

    def margins(slot):
        credits = drawn.buffer_bytes // slot
        return sorted(
            model(credits, write / ceil(write / slot), drawn.wire_delay) / least
            for write, least in drawn.targets.items()
        )

    slot = max(range(64, 513, 4), key=margins)
    set_keys(folder / "buffers.toml", max_payload=slot, credits=drawn.buffer_bytes // slot)
    set_keys(folder / "buffers.toml", header_bytes=drawn.header_bytes, wire_delay=drawn.wire_delay)
