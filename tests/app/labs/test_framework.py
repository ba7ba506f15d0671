"""Starting a lab, and marking it whatever its code does."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from busloom.app import check_lab, start_lab
from busloom.app.labs import supervisor
from busloom.app.labs.answers import answer_to
from busloom.app.labs.assignment import Assignment
from busloom.app.labs.folders import lab_in
from busloom.base import InputError
from lab_support import SOLUTIONS, marks, solved
from support import slow

ARBITER = (SOLUTIONS / "bus" / "arbiter.py").read_text()


def busloom(*arguments, cwd, env=None):
    command = [sys.executable, "-P", "-m", "busloom", "lab", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)


@pytest.mark.parametrize("name", [1, "01", "Bus", "lab1", "lab1-bus"])
def test_start_takes_a_name_or_a_number(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert start_lab(name)["handout"] == str(tmp_path / "lab1-bus" / "README.md")


def test_start_again_keeps_work_and_brings_back_what_is_missing(tmp_path):
    start_lab("bus", tmp_path)
    (tmp_path / "arbiter.py").write_text("mine")
    (tmp_path / "bus.toml").unlink()
    assert start_lab("bus", tmp_path).written == [tmp_path / "bus.toml"]
    assert (tmp_path / "arbiter.py").read_text() == "mine"
    with pytest.raises(InputError, match="it holds the lab bus"):
        start_lab("axi", tmp_path)


def test_start_writes_nothing_among_other_files_of_the_same_name(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        start_lab("bus", tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("README.md", "mine")]


@pytest.mark.parametrize(
    ("marker", "options", "message"),
    [
        (None, {}, "not a lab's folder"),
        ('format = 3\nlab = "bus"', {}, "from a later busloom"),
        ('format = 1\nlab = "bsu"', {}, "lab.toml: no lab is called 'bsu'.*; did you mean 'bus'"),
        ('format = 1\nlab = "bus"', {"tasks": ["fare"]}, "did you mean 'fair'"),
        ('format = 1\nlab = "bus"', {"seed": -1}, "--seed"),
    ],
)
def test_bad_input(tmp_path, marker, options, message):
    if marker:
        (tmp_path / "lab.toml").write_text(marker)
    with pytest.raises(InputError, match=message):
        check_lab(tmp_path, **options)


def test_a_folder_of_the_first_format_still_opens():
    folder = Path(__file__).parents[2] / "stored" / "format-1" / "lab"
    names = [question.name for question in Assignment(lab_in(folder)).questions]
    assert answer_to("share_of_4", folder, names) == "0.25"
    assert re.findall(r"(?m)^(\w+) =", (folder / "answers.txt").read_text()) == names


def test_a_failure_exits_1_leaves_waves_and_junit_and_its_seed_repeats_it(tmp_path):
    folder = solved("bus", tmp_path, files={"arbiter.py": ARBITER.replace("self.accept & ", "")})
    first = busloom("check", "--task", "grants", "--task", "stalls", "--json", cwd=folder)
    result = json.loads(first.stdout)
    assert (first.returncode, result["score"], result["max_score"]) == (1, 10, 20)
    failed = result["tasks"][1]
    assert "in cycle" in failed["message"]
    assert " cycle " in (folder / failed["waves"]).read_text()
    assert ElementTree.parse(result["junit"]).find(".//failure").get("message") == failed["message"]
    again = busloom("check", folder, "--task", "stalls", "--seed", result["seed"], cwd=tmp_path)
    assert failed["message"] in again.stdout and "gtkwave" in again.stdout, result["seed"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import time\nwhile True: time.sleep(9)", "arbiter.py: line 2: it was still running after 1 s"),
        ("import os; os._exit(0)", "it ended the grader's process"),
        ("while True: print('x' * 999)", "it printed more than"),
        ("x = bytearray(1 << 33)", "arbiter.py: line 1: MemoryError"),
        *(
            slow(*case)
            for case in [
                ("import ctypes; ctypes.string_at(0)", "crashed (Segmentation fault)"),
                ("x = 9 ** 9 ** 9", "it was still computing after 5 s"),
                ("x = input()", "arbiter.py: line 1: EOFError"),
                ("raise KeyboardInterrupt", "it ended the grader's process"),
            ]
        ),
    ],
)
def test_code_that_runs_wild_costs_only_its_own_marks(tmp_path, monkeypatch, code, message):
    monkeypatch.setattr(supervisor, "LIMITS", supervisor.Limits(code_s=1, cpu_s=5))
    found = marks(solved("bus", tmp_path, files={"arbiter.py": code}), ["grants", "fair", "cpu_first"])
    assert [task.score for task in found.values()] == [0, 0, 15]
    assert message in found["grants"].message and "not tried" in found["fair"].message


def test_a_missing_tool_is_status_3(tmp_path):
    env = {"PATH": "", "BUSLOOM_CACHE": str(tmp_path / "cache"), "BUSLOOM_NO_DOWNLOAD": "1"}
    result = busloom("check", solved("bus", tmp_path), cwd=tmp_path, env=env)
    assert (result.returncode, result.stdout) == (3, "") and "is not on PATH" in result.stderr


def test_the_copied_files_cannot_change_the_grader(tmp_path):
    folder = solved("bus", tmp_path, answers={"share_of_4": "0.5"})
    (folder / "bus.toml").write_text(
        (folder / "bus.toml").read_text().replace("managers = 4", "managers = 2")
    )
    for name in ("numpy.py", "busloom.py", "sitecustomize.py"):
        (folder / name).write_text("raise SystemExit('shadowed')")
    result = busloom("check", "--task", "share_of_4", cwd=folder)
    assert result.returncode == 1 and "'0.5' is not what the grader measured" in result.stdout
    assert "0.25" not in result.stdout
