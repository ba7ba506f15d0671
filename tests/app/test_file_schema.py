"""The schema is judged by a third party's validator, as an editor would use it."""

import tomllib

import pytest
from busloom import app
from busloom.base import InputError
from busloom.base.sources import describe_examples, override
from busloom.rtl import load_design
from jsonschema import Draft7Validator

EXAMPLES = {example.name: example for example in describe_examples()}


def faults(table, kind=None):
    return [error.message for error in Draft7Validator(app.schema(kind).to_json()).iter_errors(table)]


def example(name, *overrides):
    return override(tomllib.loads(EXAMPLES[name].path.read_text()), overrides)


def test_every_example_is_valid_for_its_kind_and_for_any_file():
    schemas = {kind: app.schema(kind).to_json() for kind in {None, *(e.kind for e in EXAMPLES.values())}}
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)
    for name, each in EXAMPLES.items():
        for kind, schema in schemas.items():
            assert Draft7Validator(schema).is_valid(example(name)) == (kind in (None, each.kind)), (
                name,
                kind,
            )


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("axi_4x4", "user_width=4"),
        ("axi_4x4", "user_width={aw = 4}"),
        ("axi_4x4", "managers=[{clock = 'cpu'}]"),
        ("dgx-h100", "model={preset = 'llama3-70b', layers = 40}"),
        ("dgx-h100", "cluster.gpu=h200"),
        ("dgx-h100", "chip.fabric={kind = 'mesh'}"),
        ("dgx-h100", "scale_out.link={credits = 8}"),
        ("dgx-h100", "chip.fabric=mesh_4x4"),
    ],
)
def test_short_forms_are_valid(name, change):
    assert faults(example(name, change)) == []


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("crossbar_8x8", "queue_dept=4"),
        ("crossbar_8x8", "queues=vqo"),
        ("crossbar_8x8", "inputs=0"),
        ("axi_4x4", "subordinates.0.size=true"),
        ("dgx-h100", "scale_up.link.credits=5000"),
        ("dgx-h100", "scale_out.nic_rate=400"),
        ("dgx-h100", "chip.width=0"),
    ],
)
def test_what_busloom_refuses_is_marked(name, change):
    with pytest.raises(InputError):
        (app.load_system if name == "dgx-h100" else load_design)(name, [change])
    assert faults(example(name, change))


def test_every_key_has_help_for_the_editor():
    tables = app.schema().to_json()
    tables = [*tables["anyOf"], *tables["definitions"].values()]
    bare = [
        f"{table['title']}.{key}"
        for table in tables
        for key, about in table.get("properties", {}).items()
        if "description" not in about
    ]
    assert bare == []
