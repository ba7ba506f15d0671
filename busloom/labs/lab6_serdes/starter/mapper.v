// Step 2, in Verilog. Work on this file or on mapper.py, not both.
// bits[0] is the earlier bit, and level 0 the lowest voltage. It has no registers.
module mapper (
    input  [1:0] bits,
    output [1:0] level
);
  assign level = bits;
endmodule
