import json
import re
import sys
from collections import Counter
from functools import partial

import pytest
from axi_designs import random_design
from busloom.app import sim
from busloom.base.errors import InputError
from busloom.eda import process, tools
from busloom.rtl.kinds import KINDS, load_design
from busloom.tb.coverage.tally import Tally
from busloom.tb.kinds import harness_of
from busloom.tb.regression import run_bench
from support import mutated


def bins_of(result):
    (design,) = result.coverage.designs
    return design.tally.bins


def missed(result):
    assert result.failed == 0, result.reproducers
    return [
        (design["design"], each) for design in result["coverage"]["designs"] for each in design["missed_bins"]
    ]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return sim("bus_soc", coverage=True, output=tmp_path_factory.mktemp("whole"))


def test_the_regression_of_a_bus_hits_every_bin(whole):
    assert missed(whole) == []
    assert not whole.coverage.designs[0].tally.unplanned
    figures = whole["coverage"]
    assert figures["functional"]["hit"] == figures["functional"]["total"] == len(bins_of(whole))
    assert all(0.9 < figures[name]["hit"] / figures[name]["total"] < 1 for name in ("line", "toggle"))


def test_benches_are_merged_as_verilators_own_tool_merges_them(whole, tmp_path):
    files = sorted(whole.junit.parent.rglob("coverage.dat"))
    assert len(files) > 1
    merger = tools.require(tools.VERILATOR).path.with_name("verilator_coverage")
    process.run([merger, "--write", tmp_path / "merged.dat", *files])
    records = re.findall(
        r"\x01l\x02(\d+)\x01.*page\x02v_(\w+)/.*' (\d+)", (tmp_path / "merged.dat").read_text()
    )
    for name, pages in {"line": ("line", "branch"), "toggle": ("toggle",)}.items():
        counts = [int(count) for _, page, count in records if page in pages]
        assert whole["coverage"][name] == {"hit": sum(map(bool, counts)), "total": len(counts)}
    never = {int(line) for line, page, count in records if page != "toggle" and count == "0"}
    assert {each["line"] for each in whole["coverage"]["designs"][0]["missed_lines"]} == never


def test_the_report_shows_the_plan_and_what_never_ran_and_needs_no_network(whole):
    page = whole.coverage.report.read_text()
    assert "Each manager reads and writes each subordinate." in page
    assert "s02_wb, uart, write" in page
    lines = next(iter(whole.coverage.designs[0].tally.code)).file.text.splitlines()
    first = whole["coverage"]["designs"][0]["missed_lines"][0]["line"]
    assert re.search(
        rf'class="missed"><i> *{first}</i>.*{re.findall(r"[a-z_]{6,}", lines[first - 1])[0]}', page
    )
    assert not re.search(r"https?:|<script|<link|src=", page)


def test_a_result_is_printed_without_a_copy_of_the_verilog_for_each_point(whole):
    assert "endmodule" not in repr(next(iter(whole.coverage.designs[0].tally.code)))


def test_a_bin_stays_empty_when_its_stimulus_is_missing(tmp_path):
    command = ["sim", "bus_soc", "--coverage", "--simulator=icarus", "--test=locked_cycles", "-o", tmp_path]
    # As `make sim COVERAGE=1` sets it. cocotb has a variable of that name too.
    said = process.run([sys.executable, "-m", "busloom", *command], env={"COVERAGE": "1"}).stdout
    assert "Not hit: bus_soc, unmapped: s00_wb, read" in said
    assert "Icarus counts no lines or toggles" in said
    page = (tmp_path / "coverage.html").read_text()
    assert "functional coverage alone" in page
    never = re.findall(r'class="missed">(.*?) <i>', page)
    assert {"uart, never takes", "reply owed", "rom, just above"} <= set(never)
    assert "lock</td>\n<td><details>" in page, "a point that is whole is folded"


def test_both_simulators_see_the_same_and_monitors_change_nothing(tmp_path):
    design, fast, slow = load_design("bus_soc"), Tally(), Tally()
    run = partial(run_bench, design, harness_of(design).benches(design)[0], only="aborted")
    run(tmp_path / "fast", tally=fast)
    (watched,) = run(tmp_path / "watched", simulator="icarus", waves=True, tally=slow)
    (plain,) = run(tmp_path / "plain", simulator="icarus", waves=True)
    assert fast.bins == slow.bins
    assert fast.bins["abort", "s01_wb"] > 0 == fast.bins["lock", "s01_wb"]
    assert fast.code and not slow.code
    assert (
        watched.waves.read_text().partition("$version")[2] == plain.waves.read_text().partition("$version")[2]
    )


def test_seeds_add_up(tmp_path):
    result = sim("bus_soc", test="every_route", seed=4, seeds=2, coverage=True, output=tmp_path)
    assert [outcome.seed for outcome in result.outcomes] == [4, 5]
    first, second = (
        Counter({(point, name): count for point, name, count in json.loads(file.read_text())["hits"]})
        for file in tmp_path.rglob("hits.jsonl")
    )
    assert first != second
    assert bins_of(result) == first + second
    with pytest.raises(InputError, match="--seeds"):
        sim("bus_soc", seeds=0)


def test_a_failed_test_fills_no_bin(tmp_path):
    design, tally = load_design("bus_soc"), Tally()
    alter = mutated(tmp_path, r"assign m00_wb_lock = [^;]*;", "assign m00_wb_lock = 1'b0;")
    bench = harness_of(design).benches(design)[0]
    options = {"simulator": "icarus", "only": "locked_cycles", "alter": alter, "tally": tally}
    assert run_bench(design, bench, tmp_path / "run", **options)[0].failure
    assert json.loads((tmp_path / "run" / "hits.jsonl").read_text())["hits"]
    assert tally.bins and not any(tally.bins.values())


@pytest.mark.soak
@pytest.mark.parametrize("kind", KINDS)
def test_the_default_regression_hits_every_bin(kind, tmp_path):
    assert missed(sim(kind, coverage=True, output=tmp_path)) == []


@pytest.mark.soak
@pytest.mark.parametrize(
    ("design", "overrides"),
    [
        ("bus_4x4", ["managers=1", "data_width=8", "max_open=1", "timeout=4"]),
        ("bus_4x4", ["arbiter=fixed_priority", "max_burst=1", "max_open=2"]),
        ("crossbar_8x8", ["inputs=3", "outputs=5", "keep=true", "queue_depth=2", "arbiter=qos"]),
        ("crossbar_8x8_voq", ["inputs=5", "outputs=3", "queue_depth=3"]),
        ("mesh_4x4", ["columns=3", "rows=2", "virtual_channels=1", "buffer_depth=1"]),
        ("serdes_8b10b", ["elastic_buffer=true", "max_skew=1"]),
        ("link_x1", ["code=flit", "lanes=2", "credits=16", "max_payload=16"]),
    ],
    ids=str,
)
def test_other_designs_hit_every_bin(design, overrides, tmp_path):
    assert missed(sim(design, overrides=overrides, coverage=True, seed=7, output=tmp_path)) == []


@pytest.mark.soak
@pytest.mark.parametrize("seed", [8, 14, 20, 25])
def test_random_axi_designs_hit_every_bin(seed, tmp_path):
    assert missed(sim(random_design(seed), coverage=True, seed=seed, output=tmp_path)) == []
