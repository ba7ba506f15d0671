"""Signals, full disks, broken simulators and runs at once each end in a message or the right result."""

import errno
import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pytest
from busloom import app
from busloom.base import ToolError
from busloom.base.files import write_whole
from busloom.eda import cache, tools
from busloom.rtl import load_design
from busloom.tb.native import driver
from busloom.tb.native.program import Program
from busloom.tb.serdes import exchange

BUSLOOM = [sys.executable, "-m", "busloom"]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def simulator(tmp_path, monkeypatch):
    """Puts a shell script in the place of Icarus's ``vvp``."""
    (tmp_path / "iverilog").symlink_to(tools.require(tools.ICARUS).path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("BUSLOOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return lambda text: script(tmp_path / "vvp", text)


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_leaves_no_simulator_and_no_traceback(number, status, simulator, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    simulator(f'exec >"{pipe}"; echo started; exec sleep 300')
    with subprocess.Popen(
        [*BUSLOOM, "sim", "bus_4x4", "--simulator=icarus"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as held:
            assert select.select([held], [], [], 100)[0]
            run.send_signal(number)
            while held.read() != b"":  # the pipe ends when the simulator dies
                assert select.select([held], [], [], 100)[0]
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == status


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kill -s SEGV $$", r"crashed \(Segmentation"),
        ("exec sleep 100", "BUSLOOM_TIMEOUT"),
        ("exit 0", "left no results"),
    ],
)
def test_a_simulator_that_crashes_or_hangs_is_named(text, words, simulator, monkeypatch):
    simulator("exit 0")
    with pytest.raises(ToolError):  # builds the design, under the usual limit
        app.sim("bus_4x4", simulator="icarus")
    program = simulator(f"ulimit -c 0; {text}")
    monkeypatch.setenv("BUSLOOM_TIMEOUT", "0.3" if "sleep" in text else "100")
    with pytest.raises(ToolError, match=words):
        app.sim("bus_4x4", simulator="icarus")
    with pytest.raises(ToolError, match=words):
        driver.run(Program(program, {}), {}, lambda rows: None)


def test_two_regressions_in_one_folder_each_get_their_own_results(simulator):
    simulator(
        """echo "<a><testcase name='$COCOTB_RANDOM_SEED'/></a>" > results.xml; sleep 0.4""",
    )
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda seed: app.sim("bus_4x4", simulator="icarus", seed=seed), (1, 2)))
    assert [{outcome.test for outcome in run.outcomes} for run in runs] == [{"1"}, {"2"}]


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def full(path, content):
        path.write_text("ha")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_whole(tmp_path / "a.v", "old")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(ToolError, match="free some space"):
        write_whole(tmp_path / "a.v", "half")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no /dev/full")
def test_output_to_a_full_disk_is_a_message():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*BUSLOOM, "examples"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (3, 1)
    assert "No space left" in run.stderr


def test_a_terminal_with_only_ascii_gets_the_figures():
    command = [*BUSLOOM, "collective", "dgx-h100", "all_reduce", "--size", "1MiB"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    assert b"GB/s" in run.stdout


def test_a_file_in_the_place_of_a_cache_entry_is_built_over(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSLOOM_CACHE", str(tmp_path))
    entry = cache.entry("tests", "key", lambda folder: None)
    entry.rename(tmp_path / "away")
    entry.write_text("damage")
    assert cache.entry("tests", "key", lambda folder: None).is_dir()


def test_a_home_that_cannot_be_written_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("BUSLOOM_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ToolError, match="set BUSLOOM_CACHE"):
        app.gen("bus_4x4", tmp_path / "out")


def test_paths_with_spaces_and_quotes(tmp_path, monkeypatch):
    """Icarus seems to be installed there too, as it is when the cache is."""
    here, real = tmp_path / "my work's", tools.require(tools.ICARUS).path
    for folder in ("bin", "lib"):
        (here / folder).mkdir(parents=True)
    prefix = real.resolve().parent.parent
    (here / "lib/ivl").symlink_to(next(chain(prefix.glob("lib*/ivl"), prefix.glob("lib*/*/ivl"))))
    (here / "bin/vvp").symlink_to(real.with_name("vvp"))
    script(here / "bin/iverilog", f'exec "{real}" -B "{here}/lib/ivl" "$@"')
    monkeypatch.setenv("PATH", f"{here / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(here)
    monkeypatch.setenv("BUSLOOM_CACHE", "a cache")
    result = app.sim("bus_4x4", simulator="icarus", test="locked", waves=True, output="out put")
    assert (result.passed, result.failed) == (1, 0)
    assert result.outcomes[0].waves.is_relative_to(here / "out put")


@pytest.mark.parametrize(
    ("text", "mode", "words"),
    [
        ("exec sleep 300", 0o755, "had not finished after 0.2 s"),
        ("kill -SEGV $$", 0o755, "crashed"),
        ("true", 0o644, "set BUSLOOM_CACHE"),
    ],
)
def test_a_broken_simulation_behind_a_channel_is_a_message(text, mode, words, tmp_path, monkeypatch):
    script(tmp_path / "ends", text).chmod(mode)
    monkeypatch.setattr(exchange, "build", lambda design, source: tmp_path / "ends")
    monkeypatch.setenv("BUSLOOM_TIMEOUT", "0.2" if "sleep" in text else "60")
    with pytest.raises(ToolError, match=words):
        exchange.exchange(load_design("serdes_64b66b"), [], 1)
