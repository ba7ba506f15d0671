"""Formal proofs of the exported Verilog: the rules of each protocol, and the blocks that kinds share."""
