"""The bus lab: plausible mistakes, and the arbiters of other students."""

import pytest
from lab_support import (
    STUDENTS,
    assert_full_marks,
    assert_marks,
    changed,
    drawn,
    marks,
    published,
    solved,
    solver,
)
from support import slow

ME, FRIEND = STUDENTS[:2]


def with_hardware(tmp_path, student, author):
    folder = published("bus", tmp_path, student)
    for name, text in solver("bus")["hardware"](drawn("bus", author)).items():
        (folder / name).write_text(text)
    return folder


def test_the_solution_earns_the_marks_that_need_no_compiler(tmp_path):
    assert_full_marks(with_hardware(tmp_path, ME, ME), ["fair"])


@pytest.mark.soak
def test_a_friends_arbiters_keep_another_order_and_favour_another_cpu(tmp_path):
    expected = {"grants": (10, ""), "fair": (0, "it is the turn of requester"), "cpu_first": (0, "count = 4")}
    assert_marks(with_hardware(tmp_path, ME, FRIEND), expected)


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (
            ("arbiter.py", "pool & -pool", "self.request & -self.request"),
            {"grants": (10, ""), "fair": (0, "is passed over 4 times in a row"), "stalls": (0, "not tried")},
        ),
        slow(("arbiter.py", "m.d.comb +=", "m.d.sync +="), {"grants": (0, "in cycle 1: nobody is granted")}),
        slow(("arbiter.py", "Signal.like(self.request)", "Signal(4)"), {"fair": (7.5, "with count = 5")}),
        slow(
            ("cpu_first.v", "(cpu_turns != 3 || others == 0)", "1"),
            {"cpu_first": (0, "is passed over 12 times")},
        ),
        slow(
            ("arbiter.py", "Signal.like(self.request)", "Signal(len(self.request), reset_less=True)"),
            {"fair": (15, ""), "stalls": (0, "reset each register")},
        ),
        slow(
            ("cpu_first.v", "cpu_turns != 3", "cpu_turns != 2"),
            {"cpu_first": (0, "after 2 of its 3 turns"), "cpu_share": (0, "not 0.750")},
        ),
    ],
    ids=["fixed priority", "a late grant", "only four", "a greedy CPU", "no reset", "two turns in three"],
)
def test_a_plausible_mistake_loses_marks_and_is_explained(tmp_path, mistake, expected):
    assert_marks(solved("bus", tmp_path, files={mistake[0]: changed("bus", *mistake)}), expected)


PADDED = """module arbiter #(parameter COUNT = 4) (
    input clk, rst, accept, input [COUNT-1:0] request, output [COUNT-1:0] grant);
    reg [7:0] next_in_line;
    wire [7:0] r = request, g, asking = {SEATS(r)};
    wire [7:0] pool = |(asking & next_in_line) ? asking & next_in_line : asking, winner = pool & -pool;
    assign {SEATS(g)} = winner, grant = g;
    always @(posedge clk)
        if (rst) next_in_line <= 0; else if (accept && asking) next_in_line <= -(winner << 1);
endmodule"""


@pytest.mark.soak
def test_the_handouts_way_to_shuffle_in_verilog_works(tmp_path):
    folder, text = published("bus", tmp_path, ME), PADDED
    for name in "rg":
        text = text.replace(f"SEATS({name})", ", ".join(f"{name}[{i}]" for i in drawn("bus", ME).order[::-1]))
    (folder / "arbiter.v").write_text(text)
    (folder / "arbiter.py").unlink()
    assert_full_marks(folder, ["stalls"])


LOOPS = """module arbiter #(parameter COUNT = 4) (
    input clk, rst, accept, input [COUNT-1:0] request, output reg [COUNT-1:0] grant);
    integer i, at, first, winner;
    always @* begin
        grant = 0; winner = 0;
        for (i = 0; i < COUNT; i = i + 1) begin
            at = (first + i) % COUNT;
            if (!grant && request[at]) begin grant[at] = 1; winner = at; end
        end
    end
    always @(posedge clk or posedge rst) if (rst) first <= 0; else if (accept && grant) first <= winner + 1;
endmodule"""


@pytest.mark.soak
def test_an_arbiter_of_integers_and_loops_is_marked_within_the_limits(tmp_path):
    folder = solved("bus", tmp_path, files={"arbiter.v": LOOPS})
    assert "both arbiter.py and arbiter.v" in marks(folder, ["stalls"])["stalls"].message
    (folder / "arbiter.py").unlink()
    assert marks(folder, ["stalls"])["stalls"].message == ""


def test_borrowing_busloom_s_arbiter_earns_nothing(tmp_path):
    text = "from busloom.rtl.common.arbiter import RoundRobinArbiter\nclass Mine(RoundRobinArbiter): pass"
    assert (
        "write yours" in marks(solved("bus", tmp_path, files={"arbiter.py": text}), ["fair"])["fair"].message
    )


def test_a_folder_whose_bus_is_not_pipelined_keeps_its_marks_and_is_told_of_a_wrong_figure(tmp_path):
    folder = solved("bus", tmp_path, answers={"latency_light": "14"})
    (folder / "bus.toml").write_text((folder / "bus.toml").read_text().replace("pipelined = true", ""))
    found = marks(folder, ["share_of_4", "latency_light"])
    assert (found["share_of_4"].score, found["latency_light"].score) == (4, 0)
    assert "add `pipelined = true`" in found["latency_light"].message
