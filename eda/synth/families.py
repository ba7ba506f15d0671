"""The FPGA families: how each is synthesised, how its cells are counted, and where it is routed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

Weights = Mapping[str, int]
"""What a cell counts for, by a regular expression for its type."""


@dataclass(frozen=True)
class Family:
    name: str
    synthesis: str
    luts: Weights
    ffs: Weights
    block_rams: Weights
    device: str = ""
    """The part that nextpnr routes for, in words; empty where it has none."""
    device_flags: tuple[str, ...] = ()
    device_luts: int = 0


FAMILIES = {
    "ecp5": Family(
        "ecp5",
        "synth_ecp5 -flatten",
        luts={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        ffs={"TRELLIS_FF": 1},
        block_rams={"P?DPW?16KD": 1},
        device="LFE5U-85F, speed grade 8",
        device_flags=("--85k", "--speed", "8", "--package", "CABGA381", "--lpf-allow-unconstrained"),
        device_luts=83_640,
    ),
    "ice40": Family(
        "ice40",
        "synth_ice40",
        luts={"SB_LUT4": 1},
        ffs={"SB_DFF.*": 1},
        block_rams={"SB_RAM40_4K.*": 1},
        device="iCE40HX8K",
        device_flags=("--hx8k", "--package", "ct256", "--pcf-allow-unconstrained"),
        device_luts=7_680,
    ),
    "xc7": Family(
        "xc7",
        "synth_xilinx -family xc7 -flatten -noiopad",
        luts={
            "LUT[1-6]|SRLC?(16|32)E|RAM(32|64)X1S": 1,
            "RAM(32|64)X1D|RAM128X1S": 2,
            "RAM(32|64)M|RAM128X1D|RAM256X1S": 4,
        },
        ffs={"FD[RSCP]E(_1)?": 1},
        block_rams={"RAMB18E1": 1, "RAMB36E1": 2},
    ),
}


def count(cells: Mapping[str, int], weights: Weights) -> int:
    return sum(
        weight * number
        for pattern, weight in weights.items()
        for cell, number in cells.items()
        if re.fullmatch(pattern, cell)
    )
