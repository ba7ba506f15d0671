"""The SerDes's and the link's figures: area and clock, the channel's speed, the model's error, and PCIe."""

import argparse
import time
from pathlib import Path

import numpy as np
from busloom.app.blocks.synth import synth
from busloom.app.links.price import price_link
from busloom.app.render.terminal import table_text
from busloom.app.render.views.parts import Table
from busloom.eda.synth import FAMILIES, Rtl, area
from busloom.models.channel import Channel, Lane, design_path
from busloom.models.links import AnalyticalModel
from busloom.rtl import Design, load_design
from busloom.rtl.link import LinkDesign
from busloom.rtl.serdes import SerdesDesign
from busloom.tb.link.goodput import goodput, shape_of
from busloom.tb.serdes.faults import Faults

from .parts import run_parts

DESIGNS = {
    "serdes, 64b66b": SerdesDesign.parse({"name": "phy", "code": "64b66b"}),
    "serdes, 128b130b": SerdesDesign.parse({"name": "phy"}),
    "serdes, 8b10b": SerdesDesign.parse({"name": "phy", "code": "8b10b"}),
    "serdes, flit, PAM4": SerdesDesign.parse({"name": "phy", "code": "flit", "modulation": "pam4"}),
}
WIDE = LinkDesign.parse({"name": "link", "code": "64b66b", "word_width": 64})
LINKS = {
    "link_x1": load_design("link_x1"),
    "link_x4": load_design("link_x4"),
    "64b66b, 64 bits": WIDE,
    "the same, with receive and user clocks": WIDE.replace(elastic_buffer=True, user_clock=True),
}


def _built(design: Design, options: argparse.Namespace) -> tuple[int, int, int, float | None]:
    """LUTs, flip-flops, block RAMs and MHz."""
    made = synth(design, "ecp5", clock=False)
    if options.seeds and made.luts <= options.route_up_to:
        made = synth(design, "ecp5", clock=True, seeds=options.seeds)
    return made.luts, made.ffs, made.area.block_rams, made.fmax_mhz


def fpga(options: argparse.Namespace) -> None:
    rows = [(title, *_built(design, options)) for title, design in DESIGNS.items()]
    if options.peer:
        peer = area(Rtl(options.peer, options.peer_top), FAMILIES["ecp5"])
        rows.append((options.peer_top, peer.luts, peer.ffs, peer.block_rams, None))
    print(table_text(Table(["ECP5", "LUT4", "FF", "Block RAM", "MHz"], rows)))


def link(options: argparse.Namespace) -> None:
    rows = []
    for title, design in LINKS.items():
        *size, mhz = _built(design, options)
        rows.append((title, *size, mhz, mhz and mhz * design.word_width / 1000))
    print(
        table_text(Table(["The whole link on ECP5", "LUT4", "FF", "Block RAM", "MHz", "Gb/s a lane"], rows))
    )


def channel(options: argparse.Namespace) -> None:
    rows, count = [], 4_000_000
    for symbol_bits, loss_db in ((1, 16), (2, 16), (2, 30), (2, 36)):
        lane = Lane(design_path(Channel(loss_db=loss_db), symbol_bits), 1)
        symbols = np.random.default_rng(1).integers(1 << symbol_bits, size=count)
        started = time.process_time()
        lane.carry(symbols)
        speed = count / (time.process_time() - started) / 1e6
        rows.append(
            (("NRZ", "PAM4")[symbol_bits - 1], loss_db, lane.errors.bit_errors / lane.errors.bits, speed)
        )
    print(
        table_text(
            Table(["Channel, 8-tap DFE", "Loss, dB", "Bit error rate", "Million symbols a CPU second"], rows)
        )
    )


def model(options: argparse.Namespace) -> None:
    rows = []
    for rate, cycles in ((0, 0), (1e-6, 1_000_000), (1e-5, 3_000_000), (1e-4, 12_000_000)):
        errors = []
        for credits in (1, 4, 32):
            for payload, delay in ((32, 16), (256, 16), (32, 300), (256, 300)):
                keys = {"name": "narrow", "credits": credits, "wire_delay": delay, "replay_timeout": 4096}
                design = LinkDesign.parse(keys)
                measured = goodput(design, payload, Faults(bit_error_rate=rate), cycles=cycles).shares.total
                errors.append(
                    100 * abs(AnalyticalModel(shape_of(design), payload).shares(rate).total / measured - 1)
                )
        rows.append((f"{rate:g}", len(errors), float(np.median(errors)), max(errors)))
    print(
        table_text(
            Table(["Model against RTL, at bit error rate", "Points", "Median error, %", "Worst, %"], rows)
        )
    )


def pcie(options: argparse.Namespace) -> None:
    rows = []
    for name in ("pcie3-x16", "pcie4-x16", "pcie5-x16"):
        result = price_link(name, 256)
        assert result.link.published
        ours, theirs = result.budget.effective_gbs, result.link.published.rate
        rows.append((name, ours, theirs, f"{ours / theirs - 1:+.1%}"))
    print(table_text(Table(["256-byte writes", "Ours, GB/s", "Published", "Difference"], rows)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.serdes", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="of place and route; 0 for area alone")
    parser.add_argument(
        "--peer", type=Path, action="append", metavar="FILE", help="a peer's Verilog; may repeat"
    )
    parser.add_argument(
        "--route-up-to", type=int, default=8000, metavar="LUTS", help="larger ones get no clock"
    )
    parser.add_argument("--peer-top", default="eth_phy_10g", metavar="MODULE", help="the peer's top module")
    run_parts(parser, fpga, link, channel, model, pcie)


if __name__ == "__main__":
    main()
