"""The commands, with the keys that scripts rely on."""

import json

import pytest
from busloom.app.cli import application
from typer.testing import CliRunner

SLOW_LOG = """# Rank 15 Pid 1 on b device 7 [0x1] NVIDIA H100
1073741824 268435456 float sum -1 700000 1.53 2.88 0
"""
TABLE = """origin,gpu,nodes,collective,size_bytes,time_us
a,H100,1,all_reduce,1e9,4000
b,H100,2,all_reduce,1e9,4500
"""


@pytest.mark.parametrize(
    ("command", "status", "keys", "words"),
    [
        (
            "collective dgx-h100 all-reduce --size 256MiB",
            0,
            {"time_us", "busbw_gbs", "algorithm"},
            "on 128 GPUs",
        ),
        ("train nvl72 --set training.ep=32", 0, {"step_time_s"}, "EP 32"),
        ("serve pcie-only", 0, {"ttft_ms", "tpot_ms"}, "first token"),
        ("plan pcie-only --top 2 --keep zero", 0, {"plans"}, "fit in memory"),
        ("plan pcie-only --budget $300k", 0, {"plans"}, "US dollars"),
        ("libraries mi300x", 0, {"libraries"}, "does not drive MI300X"),
        ("predict table.csv -o out.csv", 0, {"errors_percent", "output"}, "Predicted 2 rows"),
        ("fit table.csv --leave-out origin -o ours.json", 0, {"constants"}, "each origin left out"),
        ("check slow.log", 1, {"tables", "healthy"}, "fell back to TCP"),
    ],
)
def test_each_command_prints_text_or_one_json_object(command, status, keys, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.log").write_text(SLOW_LOG)
    (tmp_path / "table.csv").write_text(TABLE)
    text, record = (
        CliRunner().invoke(application(), command.split() + flag, catch_exceptions=False)
        for flag in ([], ["--json"])
    )
    assert (text.exit_code, record.exit_code) == (status, status)
    assert words in text.stdout and keys <= set(json.loads(record.stdout))
