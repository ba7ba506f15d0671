"""Each option reaches its function, and one that would have no effect is refused."""

from inspect import signature

import pytest
from busloom import app
from busloom.app.cli import application
from busloom.base import InputError
from busloom.models.channel import Channel
from busloom.models.traffic import Traffic
from surface import each_command

COMMANDS = dict(each_command())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("synth bus_4x4 --no-clock --seeds 3", "--seeds: a seed is for routing"),
        ("synth bus_4x4 --ports 1 --seeds 3", "--seeds: --ports and --plot give the area alone"),
        ("synth bus_4x4 --ports 1 --clock", "--clock: --ports and --plot give the area alone"),
        ("synth bus_4x4 --ports 1 --set managers=3", "--set: --ports gives managers"),
        ("synth bus_4x4 --ports= --no-clock", "--ports: "),
        ("synth bus_4x4 --target= --no-clock", "--target: no FPGA family"),
        ("prove bus_4x4 --only arbiter --depth 5", "--depth: each of these proofs is for all time"),
    ],
)
def test_it_is_refused(command, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=words):
        application()(command.split(), standalone_mode=False)


def test_a_kind_with_no_proofs_does_not_stop_a_run_of_every_kind():
    with pytest.raises(InputError, match="none has 'unheard of' in its name"):
        app.prove(only="unheard of")


def test_a_design_with_no_proof_is_not_dropped_from_among_others(tmp_path):
    (tmp_path / "theirs.toml").write_text(
        'kind = "axi"\nname = "theirs"\nmanagers = 1\nsubordinates = [{name = "a", base = 0, size = 4096}]\n'
        'external = {files = ["theirs.v"]}\n'
    )
    with pytest.raises(InputError, match="no proof to run for theirs"):
        app.prove("bus_4x4", tmp_path / "theirs.toml", only="arbiter", output=tmp_path)


class CalledError(Exception):
    pass


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_changes_the_call_and_is_a_keyword_of_the_function(name, monkeypatch):
    def stand_in(function):
        def call(*arguments, **keywords):
            given = signature(function).bind(*arguments, **keywords).arguments
            assert given.get("traffic", {}).keys() <= Traffic.model_fields.keys()
            assert given.get("channel_keys", {}).keys() <= Channel.model_fields.keys()
            raise CalledError(function, given)

        return call

    for each in app.__all__:
        monkeypatch.setitem(vars(app), each, stand_in(getattr(app, each)))
    command = COMMANDS[name]

    def called_with(*more):
        places = [each for each in command.params if each.param_type_name == "argument"]
        needed = [f"{each.opts[-1]}=2" for each in command.params if each.required and each not in places]
        with pytest.raises(CalledError) as called:
            command.main(["2"] * len(places) + [*needed, *more], standalone_mode=False)
        return called.value.args

    usual = called_with()
    for each in command.params:
        if each.param_type_name == "option" and each.name != "as_json":
            assert called_with(each.opts[-1] + "=3" * (not each.is_flag)) != usual, each.name
