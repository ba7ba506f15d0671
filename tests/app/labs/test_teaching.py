"""A teacher's own lab, each student's version of it, and the files for Gradescope and GitHub Classroom."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from busloom.app import check_lab, examples, grade_labs, list_labs, measure, start_lab
from busloom.app.labs import supervisor
from busloom.app.labs.draws import drawn_for
from busloom.base import InputError, ToolError
from busloom.labs import draw
from lab_support import answer, marks, teachers_lab
from support import slow


@dataclass(frozen=True)
class Sizes:
    rows: int = draw(4, range(10))
    columns: int = draw(4, range(10))


def test_draws_are_even_independent_and_never_change():
    drawn = Counter(drawn_for(Sizes, f"student {number}") for number in range(10_000))
    assert len(drawn) == 100 and min(drawn.values()) > 60
    assert drawn_for(Sizes, None) == Sizes(4, 4)
    # The SHA-256 of "ada\nrows" and of "ada\ncolumns", modulo 10. Folders that are stored rest on these.
    assert drawn_for(Sizes, "ada") == Sizes(3, 9)


def test_a_students_text_may_be_typed_again_in_another_way_and_stays_text(tmp_path):
    lab = teachers_lab(tmp_path)
    texts = [
        'Zoë "{{ 7 * 7 }}" \\ 🙂',
        '\N{ZERO WIDTH SPACE} ZOE\N{COMBINING DIAERESIS}  "{{ 7 * 7 }}"\N{NO-BREAK SPACE}\\ 🙂\n',
        "Zoe",
    ]
    folders = [start_lab(lab, tmp_path / str(n), student=text).folder for n, text in enumerate(texts)]
    first, again, other = ((folder / "README.md").read_text() for folder in folders)
    assert first == again != other
    assert check_lab(folders[1], tasks=["size"]).student == 'zoë "{{ 7 * 7 }}" \\ 🙂'
    for text in (" ", "a\x1b", "a" * 201):
        with pytest.raises(InputError, match="--student: must be 1 to 200 printable"):
            start_lab(lab, tmp_path / "bad", student=text)
    assert not (tmp_path / "bad").exists()


def test_a_folder_stays_one_students(tmp_path):
    lab = teachers_lab(tmp_path)
    folder = start_lab(lab, tmp_path / "mine", student="ada").folder
    handout = (folder / "README.md").read_text()
    (folder / "README.md").unlink()
    assert start_lab(lab, folder).handout.read_text() == handout
    with pytest.raises(InputError, match="it holds the version for 'ada'"):
        start_lab(lab, folder, student="bob")
    (folder / "lab.toml").write_text((folder / "lab.toml").read_text().replace('student = "ada"', ""))
    with pytest.raises(InputError, match="its files are not the common version"):
        check_lab(folder)


def test_a_teachers_lab_that_has_moved_is_named_again(tmp_path):
    folder = start_lab(teachers_lab(tmp_path), tmp_path / "mine").folder
    assert sorted(file.name for file in folder.iterdir()) == [
        "README.md",
        "answers.txt",
        "lab.toml",
        "model.py",
    ]
    answer(folder, size=4)
    moved = (tmp_path / "sums").rename(tmp_path / "source")
    with pytest.raises(InputError, match="name its folder with --lab"):
        check_lab(folder)
    assert check_lab(folder, lab=moved).score == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LAB =", "lab =", "lab.py: it defines no lab"),
        ("def doubles(work):", "def doubles(work)", "lab.py: line 9"),
        ("@dataclass(frozen=True)", "", "must be a dataclass"),
        ("range(5, 1000)", "{5, 6}", "lab.py: line 7: .*a range or a list"),
        ('Task("model"', 'Task("size"', "lab.py: .*a name of its own"),
        ('"size", 4', '"size", drawn.size', "names or marks depend on what was drawn"),
        ("doubles)]", 'doubles, needs=["sise"])]', "names of earlier tasks"),
        ("Drawn)\n", 'Drawn, tools=["gcc"])\n', "lab.py: tools: give a list of some of: verilator"),
        ("drawn.size)", "drawn.size, relative=5)", "lab.py: line 14: .*relative is a share"),
        ("    size: int", "    sise: int", "README.md.jinja: line 3: .*no attribute 'size'"),
    ],
)
def test_a_teachers_mistake_is_named_and_nothing_is_written(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        start_lab(teachers_lab(tmp_path, old, new), tmp_path / "mine", student="ada")
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("drawn.size)", "drawn.sise)", "at fault in size; .*lab.py: line 14: AttributeError"),
        slow("raise CheckError", "return CheckError", "at fault in model; .*raise CheckError"),
        slow(
            "raise CheckError(", "from busloom.labs import Partial; raise Partial(50, ", "from 0 to 1, not 50"
        ),
    ],
)
def test_a_fault_of_the_lab_gives_no_marks_at_all(tmp_path, old, new, message):
    folder = start_lab(teachers_lab(tmp_path, old, new), tmp_path / "mine").folder
    answer(folder, size=4)
    (folder / "model.py").write_text("def double(value): return 0")
    with pytest.raises(ToolError, match=message):
        check_lab(folder, gradescope=tmp_path / "results.json")
    assert not (tmp_path / "results.json").exists()


def test_a_task_that_trips_is_flagged(tmp_path):
    folder = start_lab(teachers_lab(tmp_path, "!= 42", "< 42"), tmp_path / "class" / "ada").folder
    (folder / "model.py").write_text("def double(value): return 'twice'")
    (ada,) = grade_labs(folder.parent, output=tmp_path / "out").submissions
    assert re.match(r"model: it could not be marked: .*lab.py: line 10: TypeError", ada.flags[0])


def test_changed_draws_and_a_template_without_its_ending_are_refused(tmp_path):
    lab = teachers_lab(tmp_path)
    folder = start_lab(lab, tmp_path / "mine", student="ada").folder
    (lab / "lab.py").write_text((lab / "lab.py").read_text().replace("5, 1000", "2000, 3000"))
    with pytest.raises(InputError, match="has changed since"):
        check_lab(folder, lab=lab, student="ada")
    (lab / "starter" / "README.md.jinja").rename(lab / "starter" / "README.md")
    with pytest.raises(InputError, match=r"README\.md: it uses drawn values"):
        start_lab(lab, tmp_path / "again")


@pytest.mark.parametrize("entry", list_labs().labs, ids=lambda entry: entry.name)
def test_a_copy_of_one_of_our_labs_is_a_teachers_lab(entry, tmp_path):
    copy = shutil.copytree(entry.folder, tmp_path / "copy")
    ours, theirs = (
        start_lab(lab, tmp_path / name, student="ada") for lab, name in ((entry.name, "a"), (copy, "b"))
    )
    assert ours.handout.read_text() == theirs.handout.read_text()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import numpy; print('hello'); return numpy.int64(2) * value", ""),
        (
            "import busloom.models.traffic",
            "model.py: line 2: PermissionError: this function may not use busloom",
        ),
        *(
            slow(*case)
            for case in [
                ("from busloom import app; app.measure", "may not use busloom"),
                ("import os; os.system('busloom --help')", "may start no program"),
                ("import subprocess; subprocess.run(['true'])", "may start no program"),
                ("import sys; open(sys.argv[-1] + '/lab.py')", "may not use busloom"),
                ("return {(1, 2): {3}}", "it gives {(1, 2): (3,)}"),
                ("return object()", "model.py: TypeError"),
                ("pass", "double in model.py returns nothing"),
                ("input()", "model.py: line 2: EOFError"),
                ("import os; os._exit(0)", "double in model.py ended its process"),
                ("while True: pass", "model.py: line 2: it was still running after 5 s"),
            ]
        ),
    ],
)
def test_a_students_function_runs_without_busloom(tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(supervisor, "LIMITS", supervisor.Limits(code_s=5))
    folder = start_lab(teachers_lab(tmp_path), tmp_path / "mine").folder
    (folder / "model.py").write_text(f"def double(value):\n    {body}\n")
    found = marks(folder, ["model"])["model"]
    assert message in found.message and found.score == (0 if message else 6)


def test_gradescope_gets_a_result_for_any_submission_and_none_for_a_broken_lab(tmp_path):
    lab, file = teachers_lab(tmp_path), tmp_path / "results" / "results.json"
    folder = start_lab(lab, tmp_path / "submission" / "unzipped", student="<b>ada").folder
    answer(folder, size=(folder / "README.md").read_text().split()[-1])
    check_lab(folder.parent, lab=lab, student="<B>Ada", gradescope=file, seed=3)
    assert json.loads(file.read_text()) == {
        "score": 4,
        "output": "Score: 4 of 10, in the version for <b>ada. To repeat this run, add --seed 3",
        "output_format": "text",
        "tests": [
            {"name": "size: The size", "score": 4, "max_score": 4, "status": "passed", "output": ""},
            {
                "name": "model: The model",
                "score": 0,
                "max_score": 6,
                "status": "failed",
                "output": "model.py is still the starter",
            },
        ],
    }
    with pytest.raises(InputError, match="this is also an input"):
        check_lab(folder, gradescope=folder / "answers.txt")
    shutil.copytree(folder, folder.with_name("again"))
    with pytest.raises(InputError, match="keep one"):
        check_lab(folder.parent, lab=lab, gradescope=file)
    assert json.loads(file.read_text())["score"] == 0 and "keep one" in file.read_text()
    file.unlink()
    redrawn = re.sub(r"range\(.*?\)", "range(5000, 5009)", (lab / "lab.py").read_text())
    for definition, message in ((redrawn, "the lab itself, has changed"), ("", "it defines no lab")):
        (lab / "lab.py").write_text(definition)
        for named in (lab, None):
            with pytest.raises(InputError, match=message):
                check_lab(folder, lab=named, gradescope=file)
            assert not file.exists()


def run_script(script, folder, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.soak
@pytest.mark.parametrize("student", ["ada@example.edu", "grace@example.edu"])
def test_the_example_is_solved_and_marked_as_gradescope_would(tmp_path, student):
    examples("course", output=tmp_path / "source")
    folder = start_lab(tmp_path / "source" / "queue", tmp_path / "submission", student=student).folder
    assert check_lab(folder).score == 0
    flits = int(re.search(r"--packet-flits (\d+)", (folder / "README.md").read_text())[1])
    point = measure(folder / "switch.toml", 0.05, packet_flits=flits, cycles=1_000_000).points[0]
    answer(folder, mean=point.latency_mean)
    (folder / "model.py").write_text(
        "def latency(load, flits):\n"
        f"    busy = load * {point.design['inputs']}\n"
        f"    return flits + {point.latency_min - flits} + busy * flits / (2 * (1 - busy))\n"
    )
    (tmp_path / "submission_metadata.json").write_text(json.dumps({"users": [{"email": student}]}))
    run_script("bash source/gradescope/run_autograder", tmp_path)
    results = json.loads((tmp_path / "results" / "results.json").read_text())
    assert results["score"] == 100, results


def test_the_classroom_workflow_gives_its_reporter_the_marks(tmp_path):
    examples("course", output=tmp_path / "course")
    step = re.search(
        r"run: \|\n(.*?END\n)      - ", (tmp_path / "course/classroom.yml").read_text(), re.DOTALL
    )
    folder = start_lab(teachers_lab(tmp_path), tmp_path / "repository" / "lab", student="lab1-ada").folder
    answer(folder, size=(folder / "README.md").read_text().split()[-1])
    variables = {"LAB": tmp_path / "sums", "RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "output"}
    script = f"set -e\n{textwrap.dedent(step[1])}"
    run_script(script, folder.parent, GITHUB_REPOSITORY="school/lab1-ada", **variables)
    result = json.loads(base64.b64decode((tmp_path / "output").read_text().removeprefix("result=")))
    assert (result["status"], result["max_score"]) == ("fail", 10)
    assert [(test["score"], test["status"]) for test in result["tests"]] == [(4, "pass"), (0, "fail")]
