"""The bus, crossbar and AXI labs: plausible mistakes."""

import pytest
from lab_support import changed, marks, solved, starter
from support import slow

SOAK = pytest.mark.soak


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("bus", ["grants", "fair"]),
        ("crossbar", ["legal", "no_starving", "full_match"]),
        ("axi", ["changed_signal", "withheld_signal", "beats_held", "writes_flow"]),
    ],
)
def test_the_solution_earns_the_marks_that_need_no_compiler(tmp_path, name, tasks):
    assert [task.message for task in marks(solved(name, tmp_path), tasks).values()] == [""] * len(tasks)


MISTAKES = {
    "fixed priority": (
        ("bus", "arbiter.py", "pool & -pool", "self.request & -self.request"),
        {"grants": 10, "fair": 0, "stalls": 0},
        "is passed over 4 times in a row",
    ),
    "a grant that comes a cycle late": (
        ("bus", "arbiter.py", "m.d.comb +=", "m.d.sync +="),
        {"grants": 0},
        "in cycle 1: nobody is granted",
    ),
    "only four requesters": (
        ("bus", "arbiter.py", "Signal.like(self.request)", "Signal(4)"),
        {"fair": 7.5},
        "with count = 5",
    ),
    "a CPU that never gives way": (
        ("bus", "cpu_first.v", "(cpu_turns != 3 || others == 0)", "1"),
        {"cpu_first": 0},
        "is passed over 12 times",
    ),
    "pointers that move with every grant": (
        ("crossbar", "matcher.py", "asking, accepted", "asking, asking.any()"),
        {"legal": 12, "full_match": 0},
        "only 1 of 4 go",
    ),
    "no accept stage": (
        ("crossbar", "matcher.py", "choose(m, offers, offers.any())", "offers"),
        {"legal": 0},
        "is matched to several outputs",
    ),
}
SLOW_MISTAKES = {
    "a register with no reset": (
        ("bus", "arbiter.py", "Signal.like(self.request)", "Signal(len(self.request), reset_less=True)"),
        {"fair": 15, "stalls": 0},
        "reset each register",
    ),
    "a CPU with two turns in three": (
        ("bus", "cpu_first.v", "cpu_turns != 3", "cpu_turns != 2"),
        {"cpu_first": 0, "cpu_share": 0},
        "after 2 of its 3 turns",
    ),
    "a model that drops the losers": (
        (
            "crossbar",
            "model.py",
            "        sent +=",
            "        heads = [rng.randrange(ports) for _ in heads]; sent +=",
        ),
        {"model": 0},
        "for 4 ports",
    ),
    "too many open": (
        ("axi", "tuned.toml", "max_open = 7", "max_open = 16"),
        {"tuned": 10},
        "max_open is more",
    ),
    "a starved CPU": (("axi", "tuned.toml", "[3, 1]", "[9, 1]"), {"tuned": 0}, "they need 0.7 and 0.2"),
}


@pytest.mark.parametrize("name", [*MISTAKES, *(slow(name) for name in SLOW_MISTAKES)])
def test_a_plausible_mistake_loses_marks_and_is_explained(tmp_path, name):
    mistake, scores, message = (MISTAKES | SLOW_MISTAKES)[name]
    lab, file = mistake[:2]
    found = marks(solved(lab, tmp_path, files={file: changed(*mistake)}), list(scores))
    assert {task.name: task.score for task in found.values()} == scores
    assert message in " ".join(task.message for task in found.values())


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


@SOAK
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


def test_wires_are_no_fix_for_the_bridge(tmp_path):
    text = changed("axi", "bridge.v", ".o_valid(m00_axi_wvalid),", ".o_valid(),")
    text = text.replace("// Reads", "assign m00_axi_wvalid = s00_axi_wvalid;")
    (mark,) = marks(solved("axi", tmp_path, files={"bridge.v": text}), ["writes_flow"]).values()
    assert "WVALID passes straight through" in mark.message


def test_each_injected_fault_fails_its_own_task(tmp_path):
    text = starter("axi", "bridge.v") + "// looked at"
    found = marks(solved("axi", tmp_path, files={"bridge.v": text}), ["reads_hold", "writes_flow"])
    assert "RVALID was waiting for READY" in found["reads_hold"].message
    assert "deadlock" in found["writes_flow"].message
    assert all(task.score == 0 and "m00_axi_wvalid" in task.waves.read_text() for task in found.values())


def test_a_folder_whose_bus_is_not_pipelined_keeps_its_marks_and_is_told_of_a_wrong_figure(tmp_path):
    folder = solved("bus", tmp_path, answers={"latency_light": "14"})
    (folder / "bus.toml").write_text((folder / "bus.toml").read_text().replace("pipelined = true", ""))
    found = marks(folder, ["share_of_4", "latency_light"])
    assert (found["share_of_4"].score, found["latency_light"].score) == (4, 0)
    assert "add `pipelined = true`" in found["latency_light"].message
