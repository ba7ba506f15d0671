// An AXI4 bridge that puts a register in each of the five channels. It has two faults: see steps 5 and 6.
`timescale 1ns / 1ps

module bridge (
    input  wire        clk,
    input  wire        rst,

    // The manager attaches here.
    input  wire [3:0]  s00_axi_awid,
    input  wire [19:0] s00_axi_awaddr,
    input  wire [7:0]  s00_axi_awlen,
    input  wire [2:0]  s00_axi_awsize,
    input  wire [1:0]  s00_axi_awburst,
    input  wire        s00_axi_awvalid,
    output wire        s00_axi_awready,
    input  wire [31:0] s00_axi_wdata,
    input  wire [3:0]  s00_axi_wstrb,
    input  wire        s00_axi_wlast,
    input  wire        s00_axi_wvalid,
    output wire        s00_axi_wready,
    output wire [3:0]  s00_axi_bid,
    output wire [1:0]  s00_axi_bresp,
    output wire        s00_axi_bvalid,
    input  wire        s00_axi_bready,
    input  wire [3:0]  s00_axi_arid,
    input  wire [19:0] s00_axi_araddr,
    input  wire [7:0]  s00_axi_arlen,
    input  wire [2:0]  s00_axi_arsize,
    input  wire [1:0]  s00_axi_arburst,
    input  wire        s00_axi_arvalid,
    output wire        s00_axi_arready,
    output reg  [3:0]  s00_axi_rid,
    output reg  [31:0] s00_axi_rdata,
    output reg  [1:0]  s00_axi_rresp,
    output reg         s00_axi_rlast,
    output reg         s00_axi_rvalid,
    input  wire        s00_axi_rready,

    // The subordinate attaches here.
    output wire [3:0]  m00_axi_awid,
    output wire [19:0] m00_axi_awaddr,
    output wire [7:0]  m00_axi_awlen,
    output wire [2:0]  m00_axi_awsize,
    output wire [1:0]  m00_axi_awburst,
    output wire        m00_axi_awvalid,
    input  wire        m00_axi_awready,
    output wire [31:0] m00_axi_wdata,
    output wire [3:0]  m00_axi_wstrb,
    output wire        m00_axi_wlast,
    output wire        m00_axi_wvalid,
    input  wire        m00_axi_wready,
    input  wire [3:0]  m00_axi_bid,
    input  wire [1:0]  m00_axi_bresp,
    input  wire        m00_axi_bvalid,
    output wire        m00_axi_bready,
    output wire [3:0]  m00_axi_arid,
    output wire [19:0] m00_axi_araddr,
    output wire [7:0]  m00_axi_arlen,
    output wire [2:0]  m00_axi_arsize,
    output wire [1:0]  m00_axi_arburst,
    output wire        m00_axi_arvalid,
    input  wire        m00_axi_arready,
    input  wire [3:0]  m00_axi_rid,
    input  wire [31:0] m00_axi_rdata,
    input  wire [1:0]  m00_axi_rresp,
    input  wire        m00_axi_rlast,
    input  wire        m00_axi_rvalid,
    output wire        m00_axi_rready
);
    // Writes
    stage #(.WIDTH(37)) aw_stage (
        .clk(clk), .rst(rst),
        .i_valid(s00_axi_awvalid), .i_ready(s00_axi_awready),
        .i_data({s00_axi_awid, s00_axi_awaddr, s00_axi_awlen, s00_axi_awsize, s00_axi_awburst}),
        .o_valid(m00_axi_awvalid), .o_ready(m00_axi_awready),
        .o_data({m00_axi_awid, m00_axi_awaddr, m00_axi_awlen, m00_axi_awsize, m00_axi_awburst})
    );

    wire       w_valid;
    reg  [7:0] bursts_announced;    // whose address has gone, and whose last beat has not
    wire       w_may_go = bursts_announced != 0;
    wire       aw_goes = m00_axi_awvalid && m00_axi_awready;
    wire       w_ends = m00_axi_wvalid && m00_axi_wready && m00_axi_wlast;

    always @(posedge clk)
        if (rst) bursts_announced <= 0;
        else bursts_announced <= bursts_announced + aw_goes - w_ends;

    assign m00_axi_wvalid = w_valid && w_may_go;

    stage #(.WIDTH(37)) w_stage (
        .clk(clk), .rst(rst),
        .i_valid(s00_axi_wvalid), .i_ready(s00_axi_wready),
        .i_data({s00_axi_wdata, s00_axi_wstrb, s00_axi_wlast}),
        .o_valid(w_valid), .o_ready(m00_axi_wready && w_may_go),
        .o_data({m00_axi_wdata, m00_axi_wstrb, m00_axi_wlast})
    );

    stage #(.WIDTH(6)) b_stage (
        .clk(clk), .rst(rst),
        .i_valid(m00_axi_bvalid), .i_ready(m00_axi_bready),
        .i_data({m00_axi_bid, m00_axi_bresp}),
        .o_valid(s00_axi_bvalid), .o_ready(s00_axi_bready),
        .o_data({s00_axi_bid, s00_axi_bresp})
    );

    // Reads
    stage #(.WIDTH(37)) ar_stage (
        .clk(clk), .rst(rst),
        .i_valid(s00_axi_arvalid), .i_ready(s00_axi_arready),
        .i_data({s00_axi_arid, s00_axi_araddr, s00_axi_arlen, s00_axi_arsize, s00_axi_arburst}),
        .o_valid(m00_axi_arvalid), .o_ready(m00_axi_arready),
        .o_data({m00_axi_arid, m00_axi_araddr, m00_axi_arlen, m00_axi_arsize, m00_axi_arburst})
    );

    assign m00_axi_rready = !s00_axi_rvalid || s00_axi_rready;

    always @(posedge clk) begin
        if (rst) s00_axi_rvalid <= 0;
        else if (m00_axi_rready) s00_axi_rvalid <= m00_axi_rvalid;

        if (m00_axi_rvalid && m00_axi_rready) begin
            s00_axi_rid   <= m00_axi_rid;
            s00_axi_rdata <= m00_axi_rdata;
            s00_axi_rresp <= m00_axi_rresp;
        end
        if (m00_axi_rvalid) s00_axi_rlast <= m00_axi_rlast;
    end
endmodule

// One register between two handshakes. It can move an item in every cycle.
module stage #(
    parameter WIDTH = 1
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             i_valid,
    output wire             i_ready,
    input  wire [WIDTH-1:0] i_data,
    output reg              o_valid,
    input  wire             o_ready,
    output reg  [WIDTH-1:0] o_data
);
    assign i_ready = !o_valid || o_ready;

    always @(posedge clk) begin
        if (rst) o_valid <= 0;
        else if (i_ready) o_valid <= i_valid;

        if (i_valid && i_ready) o_data <= i_data;
    end
endmodule
