"""Our way of starting cocotb, against what cocotb does by itself."""

import ast
from xml.etree import ElementTree

import pytest
from busloom.app import sim
from busloom.base.errors import ToolError
from busloom.rtl.kinds import load_design
from busloom.tb.kinds import harness_of
from busloom.tb.regression import run_bench
from manual import ROOT
from support import mutated, slow


def run(name, folder, simulator="icarus", **options):
    design = load_design(name)
    return run_bench(design, harness_of(design).benches(design)[0], folder, simulator=simulator, **options)


def test_a_filter_does_not_run_a_test_that_the_design_skips(tmp_path):
    assert run("bus_4x4", tmp_path, only="hung_subordinate") == []


def test_settings_for_other_cocotb_projects_hide_no_x_and_drop_no_test(tmp_path, monkeypatch):
    settings = {"COCOTB_RESOLVE_X": "zeros", "COCOTB_TESTCASE": "other", "COCOTB_LIST_TESTS": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    unknown = mutated(tmp_path, r"assign s00_wb_err = [^;]*;", "assign s00_wb_err = 1'bx;")
    (outcome,) = run("bus_soc", tmp_path / "run", only="locked_cycles", alter=unknown)
    assert "s00_wb_err is X" in outcome.failure


def test_tests_that_never_ran_are_not_reported_as_failures(tmp_path):
    mute = mutated(tmp_path, r"assign s00_wb_ack = [^;]*;", "assign s00_wb_ack = 1'b0;")
    assert [
        bool(each.failure) for each in run("bus_soc", tmp_path / "run", alter=mute, first_failure=True)
    ] == [True]


def test_a_test_that_runs_out_of_time_says_so_in_words(tmp_path):
    (tmp_path / "mute.v").write_text(
        "module mute (input [3:0] request, output [3:0] grant); assign grant = 0; endmodule"
    )
    overrides = {"arbiter": str(tmp_path / "mute.v")}
    result = sim("bus_4x4", simulator="icarus", test="third_party", overrides=overrides, output=tmp_path)
    assert "probably hung" in result.junit.read_text()


@pytest.mark.parametrize("simulator", ["icarus", slow("verilator")])
def test_an_error_that_the_verilog_raises_is_not_a_pass(simulator, tmp_path):
    raises = mutated(
        tmp_path, r"endmodule", 'always @(posedge clk) if (m00_wb_lock) $error("locked"); endmodule'
    )
    try:
        outcomes = run("bus_soc", tmp_path / "run", simulator, only="locked_cycles", alter=raises)
    except ToolError as error:
        assert "locked" in str(error)
    else:
        assert outcomes[0].failure


def test_every_bench_gives_a_reason_for_each_test_that_it_skips():
    calls = [
        (f"{path.name}:{node.lineno}", ast.unparse(node.func), {word.arg for word in node.keywords})
        for path in (ROOT / "tb").rglob("*.py")
        if path.name != "chosen_tests.py"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
    ]
    assert [where for where, called, words in calls if called == "cocotb.test" and "skip" in words] == []
    assert {"reason" in words for _, called, words in calls if called == "cocotb.skipif"} == {True}


def test_a_missing_simulator_is_an_error_in_junit_and_never_a_skip(tmp_path, monkeypatch):
    for name, value in {"PATH": tmp_path, "BUSLOOM_CACHE": tmp_path, "BUSLOOM_NO_DOWNLOAD": 1}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(ToolError, match="iverilog is not on PATH"):
        sim("bus_4x4", simulator="icarus", output=tmp_path)
    error = ElementTree.parse(tmp_path / "junit.xml").find(".//error")
    assert "iverilog is not on PATH" in error.text
    assert error.get("message") == error.text
