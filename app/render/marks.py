"""Marks, as JUnit XML, CSV and Gradescope's JSON."""

import json
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ...base.rows import inert, write_csv
from ..results.labs import ClassMarks, Mark, Marks, Submission
from .junit import case, junit_xml, suite
from .text import escaped

_LONGEST_MESSAGE = 1500


def printable(text: str) -> str:
    """A student's words, short, and with nothing that XML refuses or a terminal obeys."""
    return escaped(text[:_LONGEST_MESSAGE]) + " ..." * (len(text) > _LONGEST_MESSAGE)


def marks_xml(submissions: Sequence[Submission]) -> bytes:
    """A suite for each student, and a case for each task. Scores are properties."""
    return junit_xml("busloom lab", [_suite(each) for each in submissions])


def _suite(submission: Submission) -> Element:
    student, marks = printable(submission.student), submission.marks
    if marks is None:
        return suite(student, [case(student, "submission", status="error", cause=submission.error)])

    def scores(of: Mark | Marks) -> dict[str, object]:
        return {"score": f"{of.score:.10g}", "max_score": f"{of.max_score:.10g}"}

    cases = [
        case(
            f"{student}.{marks.lab}",
            task.name,
            task.seconds,
            "failure" if task.score < task.max_score else "passed",
            task.message,
            task.title,
            **scores(task),
        )
        for task in marks.tasks
    ]
    return suite(student, cases, **scores(marks), seed=marks.seed)


def marks_csv(marks: ClassMarks, tasks: Sequence[str]) -> str:
    """A row for each student. The byte order mark tells a spreadsheet that names are in UTF-8."""
    lines: list[list[object]] = [
        ["student", "lab", "score", "max_score", "seed", *tasks, "notes", "drawn_for", "flags"]
    ]
    for each in marks.submissions:
        own = each.marks.tasks if each.marks else []
        score = f"{each.marks.score:g}" if each.marks else ""
        scores = [f"{task.score:g}" for task in own] or [""] * len(tasks)
        lost = [f"{task.name}: {task.message.splitlines()[0]}" for task in own if task.message]
        texts = each.student, each.error or " | ".join(lost), each.drawn_for or "", " | ".join(each.flags)
        student, *rest = (inert(escaped(text)) for text in texts)
        lines.append([student, marks.lab, score, marks.max_score, marks.seed, *scores, *rest])
    return "\N{BYTE ORDER MARK}" + write_csv(lines)


def gradescope_json(submission: Submission) -> str:
    """Gradescope's ``results.json``. It reads the main output as HTML unless it is told not to."""
    marks = submission.marks
    tests = [
        {
            "name": f"{task.name}: {task.title}",
            "score": task.score,
            "max_score": task.max_score,
            "status": "failed" if task.score < task.max_score else "passed",
            "output": task.message,
        }
        for task in (marks.tasks if marks else ())
    ]
    output = "\n".join(closing_lines(marks)) if marks else submission.error
    results = {"score": submission.score or 0, "output": output, "output_format": "text", "tests": tests}
    return json.dumps(results, indent=1) + "\n"


def closing_lines(marks: Marks) -> list[str]:
    whose = f", in the version for {marks.student}" if marks.student else ""
    score = f"Score: {marks.score:g} of {marks.max_score}{whose}. To repeat this run, add --seed {marks.seed}"
    return [score, *([f"Note: {marks.note}."] if marks.note else [])]
