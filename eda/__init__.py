"""Outside tools and what they are fed: finding and installing them, Verilog export, the build cache."""
