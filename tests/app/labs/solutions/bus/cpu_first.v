module cpu_first #(
    parameter COUNT = 4
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [COUNT-1:0] request,
    input  wire             accept,
    output wire [COUNT-1:0] grant
);
    reg  [1:0]       cpu_turns;     // since another was served
    reg  [COUNT-1:0] next_in_line;
    wire [COUNT-1:0] others = request & ~1;
    wire [COUNT-1:0] pool = |(others & next_in_line) ? others & next_in_line : others;
    wire             cpu_wins = request[0] && (cpu_turns != 3 || others == 0);

    assign grant = cpu_wins ? 1 : pool & -pool;

    always @(posedge clk)
        if (rst) begin
            cpu_turns    <= 0;
            next_in_line <= 0;
        end else if (accept && cpu_wins) begin
            if (cpu_turns != 3) cpu_turns <= cpu_turns + 1;
        end else if (accept && others != 0) begin
            cpu_turns    <= 0;
            next_in_line <= -(grant << 1);
        end
endmodule
