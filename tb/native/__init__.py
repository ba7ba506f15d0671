"""The compiled driver: the exported Verilog under Verilator, with traffic and scoreboard in C++."""
