// Step 4: a matcher for virtual output queues. For Amaranth, leave this file as it is and edit matcher.py.
// Bit i * OUTPUTS + o of request: input i has a packet for output o. Of match: it goes in this cycle.
module matcher #(
    parameter INPUTS  = 4,
    parameter OUTPUTS = 4
) (
    input  wire                      clk,
    input  wire                      rst,      // synchronous, active high
    input  wire [INPUTS*OUTPUTS-1:0] request,
    output wire [INPUTS*OUTPUTS-1:0] match
);
    // Your logic goes here. Other modules, such as an arbiter, may follow this one in the file.
    assign match = 0;
endmodule
