"""Coverage: test plans, the monitors that fill their bins, and Verilator's counts of lines and toggles.

cocotb-coverage is not used. Its sampling scans every bin, and its crosses are whole products in one global
table, whereas these are tables of thousands that a design has thinned out.
"""
