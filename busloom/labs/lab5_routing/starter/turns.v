// Step 3, in Verilog. Work on this file or on turns.py, not both.
// Raises each direction that a packet may take. It has no registers, and is ignored at the destination.
module route #(parameter WIDTH = 2) (
    input  [WIDTH-1:0] here_x, here_y, dest_x, dest_y,
    output east, west, north, south
);
  // Any shortest way, with every turn allowed. It can deadlock.
  assign east  = dest_x > here_x;
  assign west  = dest_x < here_x;
  assign north = dest_y > here_y;
  assign south = dest_y < here_y;
endmodule
