"""Benches: cocotb for protocols, and a compiled driver for long measurements."""
