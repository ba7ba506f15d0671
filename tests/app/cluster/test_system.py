from pathlib import Path

import pytest
from busloom.app.cluster.claims import claims
from busloom.app.cluster.questions import collective, libraries, plan, serve, train
from busloom.app.system import is_system, load_system
from busloom.base import InputError
from busloom.base.sources import example_names, read_table

SYSTEMS = [name for name in example_names() if is_system(read_table(name))]


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_example_answers_without_a_simulator(name, monkeypatch):
    monkeypatch.setattr("busloom.eda.tools.require", None)
    assert 0.1 < train(name).estimate.utilisation < 0.7
    assert 0 < serve(name).tpot_ms < serve(name).ttft_ms
    assert collective(name, "All-Reduce", "1GiB").busbw_gbs > 10


def test_a_plan_is_no_slower_than_the_systems_own_layout():
    found = plan("dgx-h100", top=3)
    assert len(found.plans) == 3 and found.plans[0].step_time_s <= train("dgx-h100").step_time_s
    assert {each.layout.tp for each in plan("dgx-h100", keep=("TP",)).plans} == {8}


def test_set_reaches_inside_names_and_swaps_kinds():
    changes = [
        "model.layers=40",
        "cluster.gpu=h200",
        "cluster.gpu.memory=1 TB",
        "chip.fabric.kind=mesh",
        "chip.fabric.rows=2",
    ]
    system = load_system("dgx-h100", changes)
    assert (system.model.layers, system.model.hidden, system.cluster.gpu.memory) == (40, 8192, 10**12)
    assert (system.chip.fabric.kind, system.chip.fabric.rows) == ("mesh", 2)
    assert load_system(system, ["cluster.nodes=2"]).model == system.model
    assert load_system("nvl72", ["cluster.nodes=2"]).machine().gpus == 8
    assert load_system("mi300x", ["chip.fabric=bus_4x4"]).chip.fabric.name == "bus_4x4"


def test_paths_start_from_the_system_file(tmp_path):
    (tmp_path / "config.json").write_text('{"n_layer": 3, "n_embd": 64, "n_head": 4}')
    (tmp_path / "ours.toml").write_text('Model = "config.json"')
    system = load_system(tmp_path / "ours.toml")
    assert (system.name, system.model.layers) == ("ours", 3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("scale_up.link.credit=2", "scale_up.link.credit: unknown key; did you mean 'credits'"),
        ("scale_up.link.credits=1025", "scale_up.link.credits: must be less than or equal to 1024"),
        (
            "scale_up.switch.kind=mesh",
            "scale_up.switch.kind: a switch cannot be of kind 'mesh'; use crossbar",
        ),
        ("chip.fabric.kind=serdes", "use crossbar or mesh or bus or axi"),
        ("scale_out.nic_rate=400", "scale_out.nic_rate: 400 could be bits or bytes"),
        ("cluster.node=dgx-h10", "cluster.node: .* did you mean 'dgx-h100'"),
        ("cluster.gpus=100", "cluster.gpus: .* use 104"),
        ("cluster.nodes=1000000", "cluster.nodes: .* at most 1,048,576"),
        ("cluster.library=rccl", "cluster.library: RCCL cannot run here.* these would: NCCL"),
        ("model=lama3-70b", "model: .* did you mean 'llama3-70b'"),
        ("network.tiers=1", "network.tiers: .* use 2 tiers"),
        ("training.tp=6", "training.tp: 6 must divide"),
    ],
)
def test_a_wrong_system_names_the_file_the_key_and_the_mend(change, words):
    with pytest.raises(InputError, match=f"^dgx-h100: .*{words}"):
        train("dgx-h100", overrides=[change])


def test_on_windows_the_usual_library_is_refused_and_others_are_listed():
    windows = ["cluster.os=windows"]
    listed = libraries("dgx-h100", overrides=windows).to_json()["libraries"]
    assert [each["name"] for each in listed if each["runs"]] == ["Gloo", "UCX", "Libfabric", "MPI"]
    with pytest.raises(InputError, match=r"NCCL cannot run here.* these would: Gloo"):
        train("dgx-h100", overrides=windows)
    assert (
        train("dgx-h100", overrides=[*windows, "cluster.library=mpi"]).step_time_s
        > 2 * train("dgx-h100").step_time_s
    )


def test_a_design_is_not_a_system():
    with pytest.raises(InputError, match="this is a design, not a system"):
        load_system("crossbar_8x8")


def test_a_prediction_outside_the_validated_range_says_so():
    assert not train("dgx-h100").warnings
    assert "torus2d" in train("dgx-h100", overrides=["network.topology=torus2d"]).warnings[0]
    assert "2,160" in collective("llama-405b", "all_reduce", 1024).warnings[0]
    assert serve("dgx-h100", overrides=["serving.request_rate=1e6"]).tail is None


def test_the_claims_page_is_current():
    assert (Path(__file__).parents[3] / "docs/claims.md").read_text(
        encoding="utf-8"
    ) == claims().to_markdown()
