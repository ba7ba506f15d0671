"""Each limit in the manual is the one that the command line keeps, and is kept with no tool at hand."""

import re
import runpy
from pathlib import Path

import pytest
import typer
from busloom.app.cli import application
from busloom.base import InputError

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parent.parent)
    BENCH = runpy.run_module("bench.limits")
LIMITS = BENCH["documented"]()


@pytest.fixture(scope="module")
def program():
    return typer.main.get_command(application())


def test_the_page_lists_every_limit_that_is_tried():
    assert list(LIMITS) == list(BENCH["COMMANDS"])


@pytest.mark.parametrize("what", LIMITS)
def test_one_more_is_refused_and_the_message_gives_the_same_limit(what, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"PATH": "", "BUSLOOM_CACHE": "cache", "BUSLOOM_NO_DOWNLOAD": "1"}.items():
        monkeypatch.setenv(name, value)
    written, limit = LIMITS[what]
    with pytest.raises(InputError) as refusal:
        program.main(BENCH["COMMANDS"][what](limit + 1).split(), standalone_mode=False)
    assert re.search(rf"(?<![\d,])({written}|{limit})(?!,?\d)", refusal.value.problem)
