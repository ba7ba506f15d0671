// A memory behind each of three buses. BUG names one fault.

// APB3, with a wait state.
module apb_ram #(parameter [8*20:1] BUG = "") (
    input PCLK, PRESETn, PSEL, PENABLE, PWRITE, input [15:0] PADDR, input [31:0] PWDATA,
    output reg PREADY, output [31:0] PRDATA
);
    reg [31:0] words [0:16383];
    assign PRDATA = words[PADDR[15:2]];
    always @(posedge PCLK) begin
        PREADY <= PRESETn && PSEL && PENABLE && !PREADY;
        if ((PSEL || BUG == "ignores_psel") && PENABLE && PWRITE) words[PADDR[15:2]] <= PWDATA;
    end
endmodule

module ahb_ram #(parameter [8*20:1] BUG = "") (
    input HCLK, HRESETn, HSEL, HREADY, HWRITE, input [1:0] HTRANS, input [2:0] HSIZE, HBURST, input [5:0] HADDR,
    input [31:0] HWDATA, output HREADYOUT, HRESP, output [31:0] HRDATA
);
    reg [31:0] words [0:15];
    reg [3:0] at, strobes;
    integer i;
    wire selected = HSEL && (HTRANS[1] || BUG == "takes_idle");
    assign HREADYOUT = 1, HRESP = 0, HRDATA = words[at];
    always @(posedge HCLK) begin
        for (i = 0; i < 4; i = i + 1) if (strobes[i]) words[at][8*i +: 8] <= HWDATA[8*i +: 8];
        {at, strobes} <= {HADDR[5:2], 4'b0};
        if (HRESETn && HREADY && selected && HWRITE)
            strobes <= HSIZE[1] || BUG == "ignores_size" ? 4'hf : (HSIZE[0] ? 4'h3 : 4'h1) << HADDR[1:0];
    end
endmodule

// Classic Wishbone. SHIFT is 2 for addresses of bytes, and 0 for those of words.
module wb_ram #(parameter [8*20:1] BUG = "", parameter SHIFT = 0) (
    input wb_clk_i, wb_rst_i, wb_cyc_i, wb_stb_i, wb_we_i, input [15:0] wb_adr_i, input [3:0] wb_sel_i,
    input [31:0] wb_dat_i, output reg [31:0] wb_dat_o, output reg wb_ack_o
);
    reg [31:0] words [0:15];
    integer i;
    wire asked = wb_cyc_i && (wb_stb_i || BUG == "ignores_stb") && (!wb_ack_o || BUG == "acks_twice");
    always @(posedge wb_clk_i) begin
        {wb_ack_o, wb_dat_o} <= {asked && !wb_rst_i, words[wb_adr_i[SHIFT +: 4]]};
        for (i = 0; i < 4; i = i + 1)
            if (asked && wb_we_i && wb_sel_i[i]) words[wb_adr_i[SHIFT +: 4]][8*i +: 8] <= wb_dat_i[8*i +: 8];
    end
endmodule

// Wishbone to Wishbone. No trial can tell what its addresses count.
module wb_wires #(parameter BUG = "", BITS = 12) (
    input clk, rst, s_cyc, s_stb, s_we, input [BITS-1:0] s_adr, input [3:0] s_sel, input [31:0] s_dat_w,
    output s_ack, output [31:0] s_dat_r,
    output m_cyc, m_stb, m_we, output [11:0] m_adr, output [3:0] m_sel, output [31:0] m_dat_w,
    input m_ack, input [31:0] m_dat_r
);
    assign {m_cyc, m_stb, m_we, m_sel, m_dat_w} = {s_cyc, s_stb, s_we, s_sel, s_dat_w};
    assign {s_ack, s_dat_r} = {m_ack, m_dat_r};
    assign m_adr = BUG == "low_bits" ? s_adr & ~3 : s_adr;
endmodule
