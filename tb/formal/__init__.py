"""Formal proofs of the exported Verilog: the properties of each protocol, and of the blocks that kinds share."""
