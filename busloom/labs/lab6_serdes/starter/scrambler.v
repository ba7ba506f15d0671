// Step 1, in Verilog. Work on this file or on scrambler.py, not both.
// 32 bits a cycle, bit 0 first. o follows i at once; the state moves only with advance.
module scrambler (
    input         clk,
    input         rst,      // synchronous, active high
    input         advance,
    input  [31:0] i,
    output [31:0] o
);
  assign o = i;
endmodule
