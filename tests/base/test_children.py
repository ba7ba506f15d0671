import os
import select
import signal
import subprocess
import sys
import threading
import time

import pytest
from busloom.base import children
from busloom.base.parallel import map_on_cores
from busloom.eda import process

RUN = """
from busloom.base.parallel import map_on_cores
from busloom.eda import process
map_on_cores(lambda job: process.run(["sh", "-c", "(echo started; exec sleep 600) > alive; true"]), range(8))
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_program_outlives_the_run(ending, tmp_path):
    """Each grandchild holds a pipe open, so the pipe's end shows that all of them are gone."""
    os.mkfifo(tmp_path / "alive")
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", setup + RUN], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as run:
        with (tmp_path / "alive").open("rb", buffering=0) as alive:
            assert alive.readline() == b"started\n"
            run.send_signal(ending)
            run.wait(timeout=60)
            while select.select([alive], [], [], 60)[0]:
                if not alive.read(100):
                    return
    pytest.fail("a program was still running")


def test_a_program_that_was_just_starting_is_stopped_too():
    """Its thread had the group before the stop, and joins it afterwards, while a dead member keeps it."""
    group = children.group()
    with subprocess.Popen(["sleep", "600"], process_group=group) as first, children.stopped():
        os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
        late = subprocess.Popen(["sleep", "600"], process_group=group)
        try:
            assert late.wait(timeout=60) == -signal.SIGKILL
        finally:
            late.kill()
    assert children.group() != group


def test_a_signal_that_reaches_another_thread_still_stops_the_run():
    def work(job):
        time.sleep(0.2)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        process.run(["sleep", "30"])
        finished.append(job)

    finished, before = [], signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(143))
    try:
        with pytest.raises(SystemExit):
            map_on_cores(work, [1])
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not finished
