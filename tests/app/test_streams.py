"""A command whose output is closed, or whose reader has gone, says nothing of it and keeps its status."""

import os
import subprocess
import sys

import pytest

BUSLOOM = [sys.executable, "-m", "busloom"]


def run(arguments, redirection="", **options):
    command = ["/bin/sh", "-c", f'exec "$@" {redirection}', "sh", *BUSLOOM, *arguments.split()]
    return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


@pytest.fixture
def unread():
    """A pipe with no reader."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(("arguments", "redirection"), [("examples", ">&-"), ("--help", "<&- >&-")])
def test_closed_output(arguments, redirection):
    result = run(arguments, redirection)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("arguments", ["schema", "--help"])
def test_output_that_nobody_reads(arguments, unread):
    result = run(arguments, stdout=unread)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("redirection", ["", "2>&-", *["2>/dev/full"] * (sys.platform != "darwin")])
def test_an_error_that_cannot_be_shown_keeps_its_status_and_stays_out_of_the_output(redirection, unread):
    result = run("examples nowhere", redirection, stderr=unread)
    assert (result.returncode, result.stdout) == (2, b"")


def test_a_regression_with_every_stream_closed_leaves_its_results(tmp_path):
    result = run("sim bus_4x4 --simulator icarus --test locked_cycles", "<&- >&- 2>&-", cwd=tmp_path)
    assert result.returncode == 0
    assert 'name="locked_cycles"' in (tmp_path / "build/sim/junit.xml").read_text()
