// Step 4: a round-robin arbiter. For Amaranth, leave this file as it is and edit arbiter.py.
module arbiter #(
    parameter COUNT = 4
) (
    input  wire             clk,
    input  wire             rst,      // synchronous, active high
    input  wire [COUNT-1:0] request,
    input  wire             accept,
    output wire [COUNT-1:0] grant
);
    // Your logic goes here.
    assign grant = 0;
endmodule
